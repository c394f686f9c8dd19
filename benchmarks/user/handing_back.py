"""Handing back on one machine: python -m benchmarks.user.handing_back [waits] [computing] [quick-jobs]

For `waits`, the variables INPUTS, SEEDS and CONTENDERS each name a part, as in INPUTS="squares short-list".
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Sequence

from benchmarks import inputs
from benchmarks.measuring import Run, chosen, in_turn, require_same, row, spelled, table, timed, verdict
from benchmarks.user.make_waits import NAMES, answer_for, waits_input
from benchmarks.user.users_jobs import RUN, WORD_COUNT, cpu_seconds

HERE = Path(__file__).parent
WORKERS, WORK_SECONDS = 8, 160
TARGETS = {
    "short-list": 1.25,
    "few-slow-keys": 1.25,
    "slow-stretch": 1.35,
    "hidden-costs": 1.6,
    "squares": 1.6,
}
CONTENDERS = ("ours", "mrjob", "pyspark", "dask")
# A peer mostly sleeps, so its runs overlap. They start far apart, since a start does use the cores.
RUNS_AT_ONCE = 5
SECONDS_BETWEEN_STARTS = {"mrjob": 8, "pyspark": 20, "dask": 10}


def picked(variable: str, default: Sequence[str]) -> Sequence[str]:
    return os.environ.get(variable, "").split() or default


def waits() -> None:
    names, contenders = picked("INPUTS", NAMES), picked("CONTENDERS", CONTENDERS)
    seeds = [int(seed) for seed in picked("SEEDS", ["1", "2", "3", "4", "5"])]
    files = {(name, seed): waits_input(name, seed, WORK_SECONDS) for name, seed in product(names, seeds)}
    ratios_of = {who: dict(zip(files, ratios_on(list(files.values()), who))) for who in contenders}
    table(f"time over the least possible, {WORKERS} workers", *contenders, "target")
    medians: dict[str, list[float]] = {who: [] for who in contenders}
    for name in names:
        cells = []
        for who in contenders:
            ratios = [ratios_of[who][name, seed] for seed in seeds]
            medians[who].append(statistics.median(ratios))
            cells.append(f"{medians[who][-1]:.2f} ({min(ratios):.2f}-{max(ratios):.2f})")
        row(name, *cells, verdict(medians["ours"][-1], TARGETS[name]) if "ours" in medians else "")
    means = {who: statistics.geometric_mean(each) for who, each in medians.items()}
    target = verdict(means["ours"], 1.3) if "ours" in means else ""
    row("geometric mean", *(f"{mean:.2f}" for mean in means.values()), target)


def ratios_on(files: Sequence[Path], contender: str) -> list[float]:
    if contender == "ours":
        return [over_the_least(contender, file) for file in files]
    starting = threading.Lock()

    def staggered(file: Path) -> float:
        with starting:
            time.sleep(SECONDS_BETWEEN_STARTS[contender])
        return over_the_least(contender, file)

    with ThreadPoolExecutor(RUNS_AT_ONCE) as overlapping:
        return list(overlapping.map(staggered, files))


def over_the_least(contender: str, file: Path) -> float:
    """One run's time, over that of workers that are never idle."""
    whole_commands = {
        "ours": (*RUN, HERE / "waits.py", file, "--workers", WORKERS),
        "mrjob": (sys.executable, HERE / "waits.py", file, "-r", "local", "--num-cores", WORKERS),
    }
    timing_itself = (sys.executable, "-m", "benchmarks.user.waits_peers", contender, file, WORKERS)
    began = time.perf_counter()
    done = subprocess.run(list(map(str, whole_commands.get(contender, timing_itself))), capture_output=True)
    seconds = time.perf_counter() - began
    if done.returncode:
        sys.exit(f"{contender} failed on {file}:\n{done.stderr.decode(errors='replace')[-3000:]}")
    rows = done.stdout.splitlines()
    if contender not in whole_commands:
        seconds = float(rows.pop())
    require_same(f"{contender} on {file}", sorted(rows), answer_for(file))
    print(f"{seconds:.1f} s: {contender} on {file.name}", file=sys.stderr)
    return seconds / (WORK_SECONDS / WORKERS)


def computing() -> None:
    """The job's CPU is that of a run with fixed tasks, so whatever dividing adds counts against it.

    That run has one task, so a second runs beside it: a virtual core is slower when the other is busy too.
    """
    limits = inputs.kept("limits.txt", lambda: [b"%d\n" % limit for limit in range(150, 60_000, 150)])
    command = (*RUN, HERE / "primes.py", limits, "--workers", 2)
    with tempfile.TemporaryDirectory() as directory:
        divided, fixed = Path(directory, "divided"), Path(directory, "fixed")
        undivided = (*command, "--fixed-tasks")

        def cpu_of_one_of_two() -> Run:
            with subprocess.Popen(list(map(str, (*undivided, "-q"))), stdout=subprocess.DEVNULL):
                return Run(cpu_seconds(undivided, fixed), 0)

        runs = in_turn({"ours": partial(timed, command, divided), "cpu": cpu_of_one_of_two})
        require_same("primes.py", divided.read_bytes(), fixed.read_bytes())
    ratios = [ours.seconds / (cpu.seconds / 2) for ours, cpu in zip(runs["ours"], runs["cpu"])]
    median = statistics.median(ratios)
    own = statistics.median(ours.seconds / (ours.cpu / 2) for ours in runs["ours"])  # needs no steady machine
    columns = ("over half its own CPU", "CPU under `--fixed-tasks`", "over half of that")
    table("on 2 cores", "ours", *columns, "target")
    spread = f"{median:.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
    row("primes.py", spelled(runs["ours"]), f"{own:.2f}", spelled(runs["cpu"]), spread, verdict(median, 1.15))


def quick_jobs() -> None:
    table("job", "tasks", "under `--fixed-tasks`", "CPU", "under `--fixed-tasks`", "ratio", "target")
    jobs = {HERE.parent / "workloads" / f"{name}.py": inputs.of_workload(name) for name in inputs.WORKLOADS}
    jobs[WORD_COUNT] = [inputs.wordnet()]
    mean = statistics.geometric_mean([beside_fixed_tasks(job, files) for job, files in jobs.items()])
    row("geometric mean", *[""] * 4, f"{mean:.2f}", verdict(mean, 1.05))


def beside_fixed_tasks(job: Path, files: Sequence[Path]) -> float:
    ways = {"ours": (), "fixed": ("--fixed-tasks",)}
    tasks: dict[str, set[int]] = {way: set() for way in ways}
    with tempfile.TemporaryDirectory() as directory:
        report = Path(directory, "report.json")

        def run(way: str) -> Run:
            seconds = cpu_seconds((*RUN, job, *files, *ways[way], "--report", report), Path(directory, way))
            tasks[way].add(tasks_in(json.loads(report.read_text())))
            return Run(seconds, 0)

        runs = in_turn({way: partial(run, way) for way in ways}, rounds=5)
        require_same(job.name, *(Path(directory, way).read_bytes() for way in ways))
    ratio = statistics.median(ours.seconds / fixed.seconds for ours, fixed in zip(*runs.values()))
    counts = (" or ".join(map(str, sorted(each))) for each in tasks.values())
    row(job.name, *counts, *map(spelled, runs.values()), f"{ratio:.2f}", verdict(ratio, 1.05))
    return ratio


def tasks_in(report: dict[str, Any]) -> int:
    return sum(len(step[kind]) for step in report["steps"] for kind in ("maps", "reducers", "slices"))


GROUPS = {"waits": waits, "computing": computing, "quick-jobs": quick_jobs}

if __name__ == "__main__":
    chosen(GROUPS)
