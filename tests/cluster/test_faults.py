"""Tasks and application masters that die or dawdle after they have claimed their work."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import LELB, clustered_files, wait_until

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

JOB = Path(__file__).parent / "jobs" / "stalling.py"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Large enough for spare tasks."""
    return clustered_files(tmp_path_factory.mktemp("clustered"), 60_000)


@pytest.fixture(scope="module")
def stored(cluster, files):
    return cluster.put(files, "/for-faults")


@contextlib.contextmanager
def counted_rightly(cluster, stored, files, marks, *args):
    """Run the stalling job meanwhile, and check its answer. Yields what will hold its report and its log."""
    job = ("run", JOB, stored, "--marks", marks, *args)
    command = cluster.command(LELB, *job, "-r", "hadoop", "-v", "--report", marks / "report")
    ending = {}
    with open(marks / "log", "wb") as log, subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=log
    ) as driver:
        try:
            yield ending
            rows = driver.communicate(timeout=600)[0]
        finally:
            (marks / "go").touch()
    assert driver.returncode == 0, (marks / "log").read_text()[-5000:]
    lines = [line for file in files for line in file.read_bytes().splitlines()]
    assert sorted(rows.splitlines()) == sorted(b'"%b"\t1' % line for line in lines)
    ending.update(json.loads((marks / "report").read_text()), log=(marks / "log").read_text())
    assert ending["bound"]


def stalled_task(marks):
    """Its host and its process."""
    mark = wait_until(lambda: next(marks.glob("task@*"), None), 300)
    _, host, process = mark.name.split("@")
    return host, int(process)


def attempts_of(tasks):
    return sorted(int(task["task_id"].rpartition("_")[2]) for task in tasks)


def test_a_reducer_is_killed_after_its_claim(cluster, stored, files, tmp_path):
    with counted_rightly(cluster, stored, files, tmp_path, "--stall-in", "reduce", "--only-first") as report:
        os.kill(stalled_task(tmp_path)[1], signal.SIGKILL)
    assert attempts_of(report["reducers"]) == [0, 0, 1]


@pytest.mark.parametrize("phase", ["map", "reduce"])
def test_a_speculative_twin_does_the_same_work(cluster, stored, files, tmp_path, phase):
    """The first attempt never ends, so only its twin can finish the job."""
    if not cluster.yarn:
        pytest.skip("0.20.2 starts a twin only for a task whose progress lags; test_stress.py has one")
    twins = ("-D", f"mapreduce.{phase}.speculative=true")
    with counted_rightly(
        cluster, stored, files, tmp_path, "--stall-in", phase, "--only-first", *twins
    ) as report:
        stalled_task(tmp_path)
    assert max(attempts_of(report["maps" if phase == "map" else "reducers"])) == 1


def test_the_application_master_is_killed(cluster, stored, files, tmp_path):
    """By then the maps and some reducers have finished, and one reducer holds a claim."""
    if not cluster.yarn:
        pytest.skip("0.20.2 has none")
    with counted_rightly(cluster, stored, files, tmp_path, "--stall-in", "reduce", "--only-first") as report:
        stalled_task(tmp_path)
        wait_until(lambda: "/parts/part-" in "".join(committed(cluster)), 300)
        cluster.kill_application_master()
    assert max(attempts_of(report["reducers"])) >= 1000  # as a second master numbers them


def committed(cluster):
    return (line for line in cluster.listing("/user").splitlines() if "attempt_" not in line)
