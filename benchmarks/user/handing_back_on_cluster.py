"""waits.py with 120 s of work for each container or core, with default options, on the test cluster.

INPUTS names some of the inputs, or `slow-host`, which is the short list with worker2 four times slower.
"""

from __future__ import annotations

import functools
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from benchmarks import inputs
from benchmarks.backends.cluster import LELB, Cluster, running
from benchmarks.backends.spark_cluster import MASTER, spark_on
from benchmarks.measuring import require_same, row, table, verdict
from benchmarks.user.handing_back import HERE, picked
from benchmarks.user.make_waits import NAMES, SHORT, answer_for, waits_input

LEAST_SECONDS = 120
TARGETS = dict.fromkeys(NAMES[:3], 1.6)
CASES = (*NAMES, "slow-host")
LONG = set(NAMES).difference(SHORT)
# By then the run before has started its slices and sleeps, so the two hardly compete for the cores.
SECONDS_BETWEEN_STARTS = 115


class Runner(NamedTuple):
    name: str
    cluster: Cluster
    workers: int
    args: Sequence[str]


def on_yarn_and_spark() -> None:
    """Their runs overlap: Spark's workers are not YARN's, and most of the time is spent asleep."""
    with running("3.4.2") as hadoop, spark_on(hadoop) as spark:
        measure(
            picked("INPUTS", CASES),
            Runner("Hadoop 3.4.2", hadoop, 8, ("-r", "hadoop")),
            Runner("Spark", spark, 3, ("-r", "spark", "--spark-master", MASTER)),
        )


def on_0_20() -> None:
    with running("0.20.2") as hadoop:
        measure(picked("INPUTS", ["short-list"]), Runner("Hadoop 0.20.2", hadoop, 6, ("-r", "hadoop")))


def measure(cases: Sequence[str], *runners: Runner) -> None:
    delays = [SECONDS_BETWEEN_STARTS * number for number in range(len(runners))]
    runs = {}
    with ThreadPoolExecutor() as overlapping:
        for case in cases:
            started = [overlapping.submit(run_case, *each, case) for each in zip(delays, runners)]
            runs.update({(runner, case): run for runner, run in zip(runners, started)})
            started[0].result()
    table("runner", "input", "time", "without waiting", "the rest over 120 s", "rounds", "slices", "target")
    for runner, case in product(runners, cases):
        seconds, step = runs[runner, case].result()
        without = seconds_without_waiting(runner, "slow-stretch" if case in LONG else "short-list")
        ratio = (seconds - without) / LEAST_SECONDS
        times = (f"{seconds:.0f} s", f"{without:.0f} s", f"{ratio:.2f}")
        row(runner.name, case, *times, step["rounds"], len(step["slices"]), verdict(ratio, TARGETS.get(case)))


def run_case(delay: float, runner: Runner, case: str) -> tuple[float, dict[str, Any]]:
    """Its seconds, and its step in the report."""
    time.sleep(delay)
    name, args = ("short-list", ("--cmdenv", "SLOW_HOST=worker2")) if case == "slow-host" else (case, ())
    report = inputs.DATA / "waits" / f"{case} on {runner.name}.json"
    seconds = seconds_for(runner, waits_input(name, 1, LEAST_SECONDS * runner.workers), report, *args)
    [step] = json.loads(report.read_text())["steps"]
    return seconds, step


@functools.cache
def seconds_without_waiting(runner: Runner, name: str) -> float:
    """One run stands for the short inputs, and one for the long ones.

    It runs last and alone: on a cold or busy cluster it would take longer, and flatter the ratio.
    """
    return seconds_for(runner, waits_input(name, 1, 0), inputs.DATA / "waits" / f"{runner.name}.json")


def seconds_for(runner: Runner, file: Path, report: Path, *args: str) -> float:
    stored = runner.cluster.put([file], f"/waits-{time.time_ns()}")
    began = time.perf_counter()
    done = runner.cluster.run(
        *(LELB, "run", HERE / "waits.py", stored, *runner.args, *args),
        *("--python-bin", sys.executable, "--report", report),
    )
    seconds = time.perf_counter() - began
    require_same(f"{file.name} on {runner.name}", sorted(done.stdout.splitlines()), answer_for(file))
    print(f"{seconds:.0f} s: {file.name} on {runner.name}\n{done.stderr.decode()}", file=sys.stderr)
    return seconds
