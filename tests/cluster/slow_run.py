"""A run that is slow enough to hand work back, and the processes that do its work."""

import contextlib
import json
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.backends.spark_cluster import MASTER
from tests.support import LELB, wait_until, write

JOB = Path(__file__).parent / "jobs" / "slow_rows.py"
ROWS, KEYS = 900, 300
ON_HADOOP, ON_SPARK = ("-r", "hadoop"), ("-r", "spark", "--spark-master", MASTER)
_JVMS = (b"org.apache.hadoop.mapred.YarnChild", b"ExecutorBackend")


class Instance(NamedTuple):
    """A process that runs the job's code."""

    host: str
    process: int
    jvm: int  # Hadoop's task, or Spark's executor

    def wait_for_its_end(self):
        wait_until(lambda: not _command_of(self.process), 300)


class SlowRun:
    """`report` is there once the run has ended."""

    def __init__(self, marks, driver):
        self._marks, self._driver = marks, driver
        self._seen = set()
        self.report = None

    def next_instance(self, phase):
        """One that is at work in this phase, and was not there at the last call."""

        def arrived():
            assert self._driver.poll() is None, (self._marks / "log").read_text()[-5000:]
            new = set(self._marks.glob(f"{phase}@*")) - self._seen
            self._seen |= new
            for _, host, process in (mark.name.split("@") for mark in new):
                with contextlib.suppress(OSError):  # it has ended
                    return Instance(host, int(process), _jvm_above(int(process)))
            return None

        return wait_until(arrived, 400)

    def sliced_phases(self):
        return {task["phase"] for task in self.report["slices"]}


@contextlib.contextmanager
def slow_run(cluster, folder, *args, map_seconds=0, reduce_seconds=0):
    """Run the job meanwhile, and check that each row and key counts once, with values in their order."""
    in_map = [0] * KEYS + [map_seconds / (ROWS - KEYS)] * (ROWS - KEYS)  # so one of three maps is quick
    lines = (f"k{row % KEYS} {row} {in_map[row]:.4f} {reduce_seconds / ROWS:.4f}\n" for row in range(ROWS))
    rows = write(folder / "rows", "".join(lines))
    command = cluster.command(LELB, "run", JOB, rows, "--marks", folder, "--report", folder / "report", *args)
    with open(folder / "log", "wb") as log, subprocess.Popen(
        [*command, "-v"], stdout=subprocess.PIPE, stderr=log
    ) as driver:
        run = SlowRun(folder, driver)
        try:
            yield run
            printed = driver.communicate(timeout=600)[0]
        finally:
            driver.terminate()
            driver.stdout.close()
    assert driver.returncode == 0, (folder / "log").read_text()[-5000:]
    run.report = json.loads((folder / "report").read_text())
    found = [[json.loads(field) for field in row.split(b"\t")] for row in printed.splitlines()]
    if len(run.report["maps"]) > 1:  # a cluster's maps are in the order of their hosts
        found = [[key, sorted(values)] for key, values in found]
    assert sorted(found) == sorted([f"k{key}", list(range(key, ROWS, KEYS))] for key in range(KEYS))
    assert run.report["counters"] == [{"done": {"rows": ROWS, "keys": KEYS}}]


def _command_of(process):
    """Empty once it has ended."""
    try:
        return Path(f"/proc/{process}/cmdline").read_bytes()
    except OSError:
        return b""


def _jvm_above(process):
    while not any(name in _command_of(process) for name in _JVMS):
        process = int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])
    return process
