"""A program written against the first release (139bf66). It uses every public name and flag that it had."""

import dataclasses
import io
import json
import subprocess
import sys
from shlex import split

import pytest

from mrjob_lelb import (
    LELBError,
    LELBJob,
    Options,
    Result,
    UsageError,
    explain,
    plan,
    run,
    sample,
    sort,
    wordcount,
)
from mrjob_lelb.jobs.mergesort import MergeSort
from mrjob_lelb.jobs.sampling import Sampling
from mrjob_lelb.jobs.wordcount import WordCount
from tests.support import ROOT, lelb, parts, write

TABLE = "title\nname;price\nb;1,5\na;10\nc;2\n"
SORTED = b"name;price\na;10\nc;2\nb;1,5\n"
SORT_FLAGS = split("--separator=; --key=price --numeric --reverse --header --csv --skip=1 --decimal-mark=,")
PLANNING = split("--reducers=2 --algorithm=lelb --ltv=5 --tolerance=0.1 --combine=paper --complexity=n^2")
PLANNING += split("--balance=records --capacities=1,2")
SAMPLING = split("--maps=2 --nodes=2 --workers=1 --memory=64M --seed=3 --sample-bytes=1K --sample-on=driver")
RUNNING = split("--overwrite --limit=2 --offset=1 --no-overlap --compress --kernel=stdlib")


class Lengths(LELBJob):
    REDUCER_ROWS = "per_key"

    def configure_args(self):
        super().configure_args()
        self.add_passthru_arg("--times", type=int, default=1)

    def mapper(self, _, line):
        for word in line.split():
            yield word, len(word) * self.options.times

    def reducer(self, word, lengths):
        yield word, sum(lengths)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    write(tmp_path / "text", "b a B\nc a a\nd\n")
    write(tmp_path / "table", TABLE)
    write(tmp_path / "conf", "{}")


def printed(function, *args, **keywords):
    stdout = io.BytesIO()
    assert isinstance(function(*args, **keywords, stdout=stdout), Result)
    return stdout.getvalue()


def output_of(job):
    with job.make_runner() as runner:
        runner.run()
        return b"".join(runner.cat_output())


def test_the_functions():
    assert printed(wordcount, inputs=["text"], lower=True, pattern="[ab]", top=1, options=None) == b"a\t3\n"
    table = {"separator": ";", "header": True, "csv": True, "skip": 1, "decimal_mark": ","}
    assert printed(sort, inputs="table", keys=["price"], numeric=True, reverse=True, **table) == SORTED
    assert printed(sort, "table", keys="2:nr", **table) == SORTED
    first = Options(limit=1)
    assert printed(run, job=Lengths, inputs="text", args=["--times", "2"], options=first) == b'"B"\t2\n'
    sampled = sample(
        job="wordcount", inputs="text", counts="counts", args=["--lower"], options=Options(nodes=2)
    )
    assert (sampled.report["status"], type(sampled.summary)) == ("succeeded", str)
    assert plan(counts="counts", output="plan", options=Options(reducers=2)) is None
    assert all(explain(path="plan", form=form) for form in ("text", "json", "trace", "html"))
    assert printed(wordcount, "text", lower=True, options=Options(plan="plan")) == b"a\t3\nb\t2\nc\t1\nd\t1\n"
    assert Result(report={}, summary="") == Result({}, "")
    with pytest.raises(LELBError):
        wordcount("missing")
    with pytest.raises(UsageError):
        wordcount("text", top=-1)
    assert issubclass(UsageError, LELBError)


@pytest.mark.slow
def test_every_field_of_options(tmp_path):
    options = Options(
        **{"runner": "local", "output": "out", "overwrite": True, "reducers": 2, "maps": 2, "nodes": 2},
        **{
            "workers": 1,
            "memory": 1 << 26,
            "plan": None,
            "save_plan": "plan",
            "algorithm": "refined",
            "ltv": 1,
        },
        **{
            "tolerance": 0.1,
            "combine": "always",
            "complexity": "n",
            "balance": "bytes",
            "capacities": [1, 1],
        },
        **{"limit": 2, "offset": 1, "shuffle": tmp_path.as_uri(), "no_overlap": True, "compress": True},
        **{"kernel": "auto", "report": "report", "seed": 1, "sample_bytes": 999, "sample_on": "driver"},
        **{"dry_run": False, "mrjob_args": ["--python-bin", sys.executable]},
    )
    wordcount("text", options=options)
    assert parts("out") == b"a\t3\nb\t1\n"
    assert b"node1" in printed(wordcount, "text", options=dataclasses.replace(options, dry_run=True))


@pytest.mark.slow
def test_every_flag_of_the_commands(tmp_path):
    shared = [*PLANNING, *SAMPLING, *RUNNING, f"--shuffle={tmp_path.as_uri()}", "--save-plan=p", "--report=r"]
    lelb("wordcount", "text", "--lower", "--pattern=.", "--top=4", *shared, "-o", "out", "-r", "inline", "-q")
    assert parts("out") == b"a\t3\nb\t2\n"
    of_mrjob = ["--runner=inline", "--jobconf=a=b", "--conf-path=conf", "--verbose", "--quiet"]
    lelb("sort", "table", *SORT_FLAGS, *of_mrjob, "--output-dir=sorted")
    assert parts("sorted") == SORTED
    short = ["-t;", "-k1", "-D", "a=b", "-c", "conf", "-v"]
    assert lelb("sort", "-n", *short, "--", "-", stdin=b"10;\n9;\n").stdout == b"9;\n10;\n"
    assert lelb("run", __file__, "text", *shared, "--", "--times", 2).stdout == b'"a"\t6\n"b"\t2\n'
    lelb(
        "sample", "sort", "table", "-o", "counts", *SORT_FLAGS, *SAMPLING, *PLANNING[:1], *PLANNING[3:5], "-q"
    )
    lelb("plan", "counts", "-o", "plan", *PLANNING, "--quiet")
    assert b"node2" in lelb("sort", "table", *SORT_FLAGS, "--plan=plan", "--dry-run").stdout
    lelb("sample", "wordcount", "text", "-o", "counts", "--lower", "--pattern=.")
    assert json.loads(lelb("explain", "r", "--json").stdout)
    assert lelb("explain", "p", "--trace").stdout
    lelb("explain", "p", "--html", "page")
    assert "<html" in (tmp_path / "page").read_text()
    assert b"version" in lelb("--version").stdout
    assert b"wordcount" in lelb("-h").stdout


def test_the_job_classes():
    flags = [*PLANNING, *SAMPLING, *RUNNING]
    for spelled in (flags, [flag.replace("--", "--lelb-") for flag in flags]):
        assert output_of(Lengths(["text", *spelled])) == b'"a"\t3\n"b"\t1\n'
    assert output_of(WordCount(["text", "--lower", "--pattern=[ab]", "--top=1"])) == b"a\t3\n"
    assert output_of(MergeSort(["table", *SORT_FLAGS])) == SORTED
    assert b"\ta\t3\t" in output_of(Sampling(["text", "--lower"]))

    counting = WordCount([])
    counting.mapper_init()
    assert list(counting.mapper(None, b"a b")) == [("a", 1), ("b", 1)]
    assert list(counting.combiner("a", [1, 2])) == [("a", 3)]
    assert list(counting.reducer("a", [1, 2])) == [(None, b"a\t3")]
    sorting = MergeSort(["-k", "1"])
    sorting.mapper_init()
    ((key, row),) = sorting.mapper(None, b"x")
    assert (list(sorting.reducer(key, [row])), sorting.options.key) == ([(None, b"x")], ["1"])


def test_the_package_as_a_module():
    command = [sys.executable, "-m", "mrjob_lelb", "sort", "-q"]
    assert subprocess.run(command, input=b"b\na\n", capture_output=True).stdout == b"a\nb\n"
