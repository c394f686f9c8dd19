"""WordCount and Sampling, record by record under stock mrjob, give what their kernels give."""

import io
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mrjob_lelb
from mrjob_lelb.jobs.sampling import Sampling
from mrjob_lelb.jobs.wordcount import WordCount
from tests.support import EXAMPLES, FLIGHTS, write

# isort: split
from mrjob.job import MRJob

BITS = [b"\n", b"\r\n", b" ", b"\t", b"a", b"B", b"ab", "É".encode(), b"\xff", b"\0", b"'"]


def by_its_own_steps(job):
    with MRJob.make_runner(job) as runner:
        runner.run()
        return b"".join(runner.cat_output())


@pytest.mark.slow
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(BITS), min_size=10, max_size=80),
    st.booleans(),
    st.sampled_from([None, r"[\w']+", r"(a)b?"]),
    st.none() | st.integers(0, 4),
    st.sampled_from(["arrow", "stdlib"]),
)
def test_the_kernels_of_wordcount(bits, lower, pattern, top, kernel):
    args = ["--lower"] * lower + [
        f"--{name}={v}" for name, v in (("pattern", pattern), ("top", top)) if v is not None
    ]
    with tempfile.TemporaryDirectory() as directory:
        file = write(Path(directory, "in"), b"a " + b"".join(bits))
        defined = by_its_own_steps(WordCount([str(file), *args])).split(b"\n")
        stdout = io.BytesIO()
        options = mrjob_lelb.Options(kernel=kernel)
        mrjob_lelb.wordcount(file, lower=lower, pattern=pattern, top=top, options=options, stdout=stdout)
    found = stdout.getvalue().split(b"\n")
    assert found == defined if top is not None else sorted(found) == sorted(defined)


def counts_in(table):
    counts = Counter()
    for line in table.decode().splitlines():
        if not line.startswith(("#", "node\t")):
            _, key, count = line.split("\t")[:3]
            counts[key] += float(count)
    return counts


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "args"),
    [("wordcount", "--pattern [A-Z]+"), ("sort", "--csv -k 10 -k 6:n"), (EXAMPLES / "mean_delay.py", "")],
)
def test_the_sampling_kernel_of_each_kind(tmp_path, job, args):
    file = write(tmp_path / "in", b"".join(FLIGHTS.read_bytes().splitlines(keepends=True)[1:200]))
    command_line = [str(file), f"--job={job}", f"--job-args={args}", "--share=1"]
    mrjob_lelb.sample(job, file, tmp_path / "counts", args=args.split())
    with Sampling(command_line).make_runner() as runner:
        runner.run()
        assert b"".join(runner.cat_output()) == (tmp_path / "counts").read_bytes()
    defined = counts_in(by_its_own_steps(Sampling(command_line)))
    assert counts_in((tmp_path / "counts").read_bytes()) == defined != {}


def test_no_kernel_stands_in_for_a_changed_definition(tmp_path, monkeypatch):
    def mapper(self, _, line):
        raise RuntimeError("the mapper ran")

    monkeypatch.setattr(WordCount, "mapper", mapper)
    with pytest.raises(Exception, match="the mapper ran"):
        mrjob_lelb.wordcount(write(tmp_path / "in", "a\n"), options=mrjob_lelb.Options(in_process=True))
