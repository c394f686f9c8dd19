"""A checkpoint keeps the finished rows and keys of a step that did not finish."""

import json
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support import lelb, wait_until, write

ROWS = 120
# The command, with tasks that keep their work often. They are forked from it.
OFTEN = """
from mrjob_lelb._cli import main
from mrjob_lelb._driver.checkpoint import slices
from mrjob_lelb._user.slicing import journal
journal._LEAST_SECONDS = slices._LISTING_SECONDS = 0.05
main()
"""
WORK = """
import time
def work(self, phase, name):
    if os.environ.get("STOP") == f"{phase} {name}":
        open(os.environ["LOG"] + "-stopped", "w").close()
        self.time.sleep(float(os.environ["WAIT"]))
        raise ValueError("a bad day")
    self.time.sleep(0.01 * (phase in os.environ.get("STOP", "")))
    self.increment_counter("work", phase)
    with open(os.environ["LOG"], "a") as log:
        print(phase, name, file=log)
"""
MAPPER = """
def mapper(self, _, line):
    self.work("map", line)
    yield from ((f"{int(line) // size:03d}", int(line)) for size in (1, 7))
"""
REDUCER = """
def reducer(self, key, values):
    self.work("reduce", key)
    yield key, list(values)
"""
PAIRS = """
from mrjob_lelb import pairwise
def mapper(self, _, line):
    if int(line) < 16:
        yield "k", int(line)
@pairwise
def reducer(self, key, left, right):
    self.work("reduce", f"{left}-{right}")
    yield left, right
"""


class Runs:
    """One command, run again and again."""

    def __init__(self, tmp_path, script, monkeypatch, *options):
        self.log, self.kept, self.monkeypatch = tmp_path / "log", tmp_path / "kept", monkeypatch
        rows = [write(tmp_path / f"in{n}", "".join(f"{row}\n" for row in own)) for n, own in self.files()]
        self.plain = ["run", script, *rows, "--workers", 2, "--report", tmp_path / "report", *options]
        self.report = tmp_path / "report"
        monkeypatch.setenv("LOG", str(self.log))
        self.expected = lelb(*self.plain).stdout
        self.counters, self.all_work = json.loads(self.report.read_text())["counters"], self.work()

    @staticmethod
    def files():
        return enumerate([range(20), range(0), range(20, ROWS)])

    def work(self):
        """Since the last call."""
        done = Counter(self.log.read_text().splitlines()) if self.log.exists() else Counter()
        self.log.unlink(missing_ok=True)
        return done

    def stop_at(self, place, how="fail"):
        command = list(map(str, [sys.executable, "-c", OFTEN, *self.plain, "--checkpoint", self.kept]))
        with self.monkeypatch.context() as patch:
            patch.setenv("STOP", place)
            patch.setenv("WAIT", "60" if how == "kill" else "0")
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if how == "kill":
            wait_until(Path(f"{self.log}-stopped").exists)
            wait_until(self.has_listed_all)
            process.send_signal(signal.SIGKILL)
        said = process.communicate()[1]
        assert b"a bad day" in said or how == "kill", said
        self.work()

    def has_listed_all(self):
        indexes = {file.name for file in self.kept.glob("*/journals/*.index")}
        try:
            return any(
                indexes == set(json.loads(file.read_text())["indexes"])
                for file in self.kept.glob("*/_slices-*")
            )
        except (OSError, ValueError):  # it is being replaced
            return False

    def finish(self, *options):
        """Return what the summary said, and the share of the work that was done."""
        done = lelb(*self.plain, "--checkpoint", self.kept, *options)
        assert done.stdout == self.expected
        assert json.loads(self.report.read_text())["counters"] == self.counters
        self.last_work = self.work()
        return done.stderr.decode(), self.last_work.total() / self.all_work.total()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "place", "how", "most"),
    [
        (MAPPER, "map 110", "kill", 0.5),
        (MAPPER + REDUCER, "map 110", "fail", 0.75),
        (MAPPER + REDUCER, "reduce 110", "kill", 0.25),
        (PAIRS, "reduce 12-15", "fail", 0.5),
    ],
    ids=["map only", "maps", "reducers", "pairs"],
)
def test_a_step_goes_on_where_it_stopped(tmp_path, job, monkeypatch, body, place, how, most):
    runs = Runs(tmp_path, job(WORK + body), monkeypatch)
    runs.stop_at(place, how)
    said, share = runs.finish("--memory", "64M")
    assert share <= most
    assert "came from the checkpoint" in said
    assert list(runs.kept.iterdir()) == []


@pytest.mark.slow
def test_a_job_with_state_keeps_only_whole_files(tmp_path, job, monkeypatch):
    numbering = "seen = 0\ndef mapper(self, _, line):\n    self.work('map', line)\n    self.seen += 1\n"
    runs = Runs(tmp_path, job(WORK + numbering + "    yield line, self.seen\n"), monkeypatch)
    runs.stop_at("map 110")
    runs.finish()
    assert set(runs.last_work) == {f"map {row}" for row in range(20, ROWS)}


@pytest.mark.slow
def test_rows_that_wrote_files_of_their_own_run_again(tmp_path, job, monkeypatch):
    body = """
def mapper(self, _, line):
    self.work("map", line)
    with open(jobconf_from_env("mapreduce.task.output.dir") + f"/row-{line}", "w") as own:
        print(line, file=own)
"""
    runs = Runs(tmp_path, job(WORK + body), monkeypatch)
    runs.stop_at("map 60")
    assert runs.finish()[1] == 1


@pytest.mark.slow
@pytest.mark.parametrize("change", ["journal", "index", "manifest", "job", "data"])
def test_what_is_damaged_or_stale_is_done_again(tmp_path, job, monkeypatch, change):
    data = write(tmp_path / "data", "read by the job")
    script = job(WORK + MAPPER + f"def mapper_init(self): open({str(data)!r}).close()")
    runs = Runs(tmp_path, script, monkeypatch, "--maps", 1)
    runs.stop_at("map 60")
    patterns = {"journal": "*/journals/*[0-9a-f]", "index": "*/journals/*.index", "manifest": "*/_slices-*"}
    for file in list(runs.kept.glob(patterns[change])) if change in patterns else ():
        content = file.read_bytes()
        file.write_bytes(content.replace(b"00", b"11") if change == "journal" else content[:-5])
    for file in {"job": [script], "data": [data]}.get(change, ()):
        file.write_text(file.read_text() + "\n# changed")
    said, share = runs.finish()
    assert share == 1
    assert {"job": "job.py changed", "data": "data changed", "manifest": ""}.get(change, "not whole") in said
