"""Two runs of one job, on different input, are given the same checkpoint at the same time."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.driver.test_resume_within_a_step import OFTEN
from tests.support import wait_until, write

pytestmark = pytest.mark.slow
ROWS = 40
# A run waits at the row that HOLD names, until its file is removed. Both runs' parts have the same sizes.
WORK = """
def work(self, place):
    import time
    time.sleep(0.01)
    if os.environ.get("HOLD") == place:
        open(os.environ["NAME"] + "-held", "w").close()
        while os.path.exists(os.environ["NAME"] + "-held"):
            time.sleep(0.02)
        if os.environ.get("FAIL"):
            raise ValueError("a bad day")
def first(self, _, line):
    row, number = line.split()
    self.work(f"first {row}")
    yield row, int(number)
def second(self, row, number):
    self.work(f"second {row}")
    yield "sum", number
def add(self, key, numbers):
    yield key, sum(numbers)
"""
ONE_STEP = "def steps(self): return [MRStep(mapper=self.first)]"
TWO_STEPS = """
def steps(self):
    return [MRStep(mapper=self.first, reducer=self.add), MRStep(mapper=self.second, reducer=self.add)]
"""


@pytest.fixture
def start(tmp_path):
    """Starts a run whose rows all have `number`, and returns the function that lets it finish."""
    processes = []

    def started(script, number, hold="", fail=""):
        name = tmp_path / f"run{number}"
        if not name.exists():
            write(name, "".join(f"{row:02d} {number}\n" for row in range(ROWS)))
        options = ["--checkpoint", tmp_path / "kept", "--workers=1", "--reducers=4"]
        process = subprocess.Popen(
            [sys.executable, "-c", OFTEN, "run", script, name, *options],
            env={**os.environ, "NAME": str(name), "HOLD": hold, "FAIL": fail},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        processes.append(process)
        held = Path(f"{name}-held")
        wait_until(lambda: not hold or held.exists())

        def finish():
            held.unlink(missing_ok=True)
            return *process.communicate(), process.returncode

        return finish

    yield started
    for process in processes:
        process.kill()


@pytest.mark.parametrize("place", ["first 20", "second 00"])
def test_the_earlier_run_fails_and_leaves_the_later_ones_steps_alone(job, start, place):
    script = job(WORK + TWO_STEPS)
    finish_earlier = start(script, 1, hold=place)
    finish_later = start(script, 2, hold="second 00")
    rows, said, code = finish_earlier()
    assert (rows, code) == ("", 1)
    assert "kept: a later run has taken over" in said
    assert finish_later()[0] == f'"sum"\t{2 * ROWS}\n'


def test_a_run_never_keeps_the_rows_of_anothers_tasks(job, start):
    script = job(WORK + ONE_STEP)
    finish_earlier = start(script, 1, hold="first 00")
    fail_later = start(script, 2, hold="first 30", fail="yes")
    assert finish_earlier()[0] == "".join(f'"{row:02d}"\t1\n' for row in range(ROWS))
    assert "a bad day" in fail_later()[1]
    rows, said, _ = start(script, 2)()
    assert rows == "".join(f'"{row:02d}"\t2\n' for row in range(ROWS))
    assert "came from the checkpoint" in said
