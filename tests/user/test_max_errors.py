"""--max-errors: the answer is that of the same job on the input without those rows and keys."""

import json
from collections import Counter

import pytest

from tests.support import lelb, parts
from tests.user_support import error_of, ran, rows_of, script, text_file

SUMS = """
class J(MRJob):
    def mapper(self, _, line):
        name, number = line.split()
        shared = [0]
        yield name, shared
        self.stdout.write(b'"%b"\\t[100]\\n' % name.encode())
        shared[0] = int(number)
        yield name, shared
    def combiner(self, name, values):
        values = list(values)
        total = [sum(number for number, in values)]
        yield name, total
        if name == "poison":
            values[0][0] = "spoilt"
            raise KeyError
    def reducer(self, name, values):
        total = sum(number for number, in values)
        yield name, total
        if name == "zero":
            1 / 0
"""
LINES = ["a 1", "a x", "zero 1", "poison 2", "poison 3", "b 5", "a y", "a 7"]
SLOW = """
import time
class J(MRJob):
    def mapper(self, _, line):
        time.sleep(0.03 * (int(line) < 100))
        open(os.environ["CALLS"], "a").write(".")
        yield int(line) % 7, 1
        assert int(line) % 10
    def reducer(self, key, ones):
        yield key, sum(ones)
"""


def kept_in(directory):
    return list(map(json.loads, (directory / "_bad_records.jsonl").read_text().splitlines()))


@pytest.mark.parametrize(("runner", "combine"), [("inline", "always"), ("local", "never")])
def test_a_row_or_key_is_skipped_with_all_it_gave(tmp_path, runner, combine):
    job, lines = script(tmp_path / "job.py", SUMS), text_file(tmp_path / "in", LINES)
    _, result = ran(job, lines, max_errors=3, output=tmp_path / "out", runner=runner, combine=combine)
    assert sorted(parts(tmp_path / "out").splitlines()) == [b'"a"\t208', b'"b"\t105', b'"poison"\t205']
    first, second, key = kept_in(tmp_path / "out")
    cause = "ValueError: invalid literal for int() with base 10: 'x'"
    about = {"step": 1, "in": "mapper", "at": "job.py:12", "cause": cause}
    assert first == {"file": str(lines), "line": 2, "row": "a x", **about} and second["line"] == 7
    assert (key["key"], key["cause"]) == ('"zero"', "ZeroDivisionError: division by zero")
    assert f"2 rows at job.py:12, such as {lines}:2: {cause}" in result.summary


def test_past_the_limit_the_run_fails_and_other_commands_refuse_the_flag(tmp_path):
    job, lines = script(tmp_path / "job.py", SUMS), text_file(tmp_path / "in", LINES)
    assert f"{lines}:7: the mapper failed, at job.py:12: ValueError" in error_of(
        job, lines, max_errors=1, maps=1
    )
    assert "--max-errors 2 allows" in error_of(job, lines, max_errors=2)
    assert b"is for your own code" in lelb("sort", lines, "--max-errors", 1, code=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "reducer", ["", "def reducer(self, key, values): yield from ((key, v) for v in values)"]
)
def test_a_call_that_gives_more_than_is_held_in_memory(tmp_path, reducer):
    source = f"""
    class J(MRJob):
        def mapper(self, _, line):
            yield from ((line, number) for number in range(40_000))
            assert line != "b"
        {reducer}
    """
    rows = rows_of(
        script(tmp_path / "job.py", source), text_file(tmp_path / "in", "abc"), max_errors=1, maps=1
    )
    assert rows == [f'"{key}"\t{number}' for key in "ac" for number in range(40_000)]


def test_a_pair_that_raises_takes_its_whole_key(tmp_path):
    source = """
    from mrjob_lelb import pairwise
    class J(MRJob):
        def mapper(self, _, line):
            yield int(line) % 2, int(line)
        @pairwise
        def reducer(self, key, left, right):
            assert {left, right} != {97, 99}
            yield key, 1
    """
    job, lines = script(tmp_path / "job.py", source), text_file(tmp_path / "in", range(100))
    assert rows_of(job, lines, max_errors=1, algorithm="refined", reducers=3) == ["0\t1"] * (50 * 49 // 2)


@pytest.mark.slow
def test_slices_count_once_and_tasks_count_together(tmp_path, monkeypatch):
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    job, lines = (
        script(tmp_path / "job.py", SLOW),
        text_file(tmp_path / "in", [f"{n:03}" for n in range(400)]),
    )
    _, result = ran(job, lines, max_errors=40, workers=4, output=tmp_path / "out")
    wanted = Counter(number % 7 for number in range(400) if number % 10)
    assert sorted(parts(tmp_path / "out").decode().splitlines()) == [
        f"{k}\t{n}" for k, n in sorted(wanted.items())
    ]
    assert sorted(each["line"] for each in kept_in(tmp_path / "out")) == list(range(1, 400, 10))
    assert result.report["rounds"] > 1

    (tmp_path / "calls").unlink()
    quick = text_file(tmp_path / "quick", range(100, 900))
    assert "--max-errors 15 allows" in error_of(
        job, quick, max_errors=15, maps=8, workers=1, algorithm="hash"
    )
    assert len((tmp_path / "calls").read_text()) <= 200  # no one map has more than 10 errors


def test_steps_share_the_limit_and_a_higher_one_keeps_the_checkpoint(tmp_path):
    source = """
    class J(MRJob):
        def steps(self):
            return [MRStep(mapper=self.parse), MRStep(reducer=self.invert)]
        def parse(self, _, line):
            yield int(line), None
        def invert(self, number, _):
            yield None, 1 / number
    """
    job, lines = script(tmp_path / "job.py", source), text_file(tmp_path / "in", ["x", 0, 2])
    assert "ZeroDivisionError" in error_of(job, lines, max_errors=1, checkpoint=tmp_path / "kept")
    assert "ValueError" in error_of(job, lines, checkpoint=tmp_path / "kept")
    _, result = ran(job, lines, max_errors=2, checkpoint=tmp_path / "kept", output=tmp_path / "out")
    assert result.report["steps"][0]["resumed"] and parts(tmp_path / "out") == b"null\t0.5\n"
    assert [each["step"] for each in kept_in(tmp_path / "out")] == [1, 2]


@pytest.mark.slow
def test_a_higher_limit_keeps_the_work_of_a_step_and_its_errors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # tasks have other directories, and must find the checkpoint all the same
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    job = script(tmp_path / "job.py", SLOW.replace("0.03", "0.05"))
    lines = text_file(tmp_path / "in", [*range(1, 90), *["1"] * 5, 1000])
    assert "--max-errors 8 allows" in error_of(
        job, lines, max_errors=8, maps=1, checkpoint="kept", output="out"
    )
    (tmp_path / "calls").unlink()
    ran(job, lines, max_errors=9, maps=1, checkpoint="kept", output="out")
    assert len((tmp_path / "calls").read_text()) < 95
    assert [each["line"] for each in kept_in(tmp_path / "out")] == [*range(10, 90, 10), 95]
