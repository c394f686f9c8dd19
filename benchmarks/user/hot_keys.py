"""A hot key on its first run: python -m benchmarks.user.hot_keys [one-key] [similar-words]"""

from __future__ import annotations

import json
import math
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.backends.cluster import LELB, Cluster, running
from benchmarks.backends.spark_cluster import MASTER, spark_on
from benchmarks.measuring import Run, chosen, in_turn, require_same, row, spelled, table, timed, verdict
from benchmarks.user.users_jobs import RUN, cpu_seconds

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
SPLIT, WHOLE = EXAMPLES / "similar_words.py", HERE / "similar_words_whole.py"
WORDNET = EXAMPLES / "data" / "wordnet-excerpt.txt"

WORKERS, WORK_SECONDS = 8, 120
SECONDS_BETWEEN_STARTS = 5  # the runs mostly sleep, so they overlap, but a start does use the cores
SIZES = {"pairwise": (12, 60, 400), "splittable": (16, 100, 12_000)}
TARGETS = {"pairwise": 1.35, "splittable": 1.6}


def one_key() -> None:
    cases = [(declared, values) for declared, sizes in SIZES.items() for values in sizes]
    with ThreadPoolExecutor(len(cases)) as overlapping:
        runs = []
        for case in cases:
            runs.append(overlapping.submit(one_key_seconds, *case))
            time.sleep(SECONDS_BETWEEN_STARTS)
    table("declared", "values", "time", "over the least possible", "target")
    for (declared, values), run in zip(cases, runs):
        ratio = run.result() / (WORK_SECONDS / WORKERS)
        figures = f"{values:,}", f"{run.result():.1f} s", f"{ratio:.2f}"
        row(f"`@{declared}`", *figures, verdict(ratio, TARGETS[declared]))


def one_key_seconds(declared: str, values: int) -> float:
    """Of the whole command."""
    calls = math.comb(values, 2) if declared == "pairwise" else values
    each = WORK_SECONDS / calls
    if declared == "pairwise":
        expected = [b"%d\t1" % number for number in range(values - 1)]
    else:
        expected = [b'"hot"\t%d' % sum(range(values))]
    with tempfile.TemporaryDirectory() as directory:
        lines, output = Path(directory, "input"), Path(directory, "output")
        lines.write_text("".join(f"{each:.6f}\t{number}\n" for number in range(values)))
        run = timed((*RUN, HERE / "one_key.py", lines, "--declared", declared, "--workers", WORKERS), output)
        require_same(declared, sorted(output.read_bytes().splitlines()), sorted(expected))
    return run.seconds


def similar_words() -> None:
    """The CPU of all processes. Both jobs run under mrjob-lelb, with default options."""
    with tempfile.TemporaryDirectory() as directory:

        def run(job: Path) -> Run:
            return Run(cpu_seconds((*RUN, job, WORDNET), Path(directory, job.name)), 0)

        runs = in_turn({"split": partial(run, SPLIT), "whole": partial(run, WHOLE)})
        rows = (sorted(Path(directory, job.name).read_bytes().splitlines()) for job in (SPLIT, WHOLE))
        require_same(SPLIT.name, *rows)
    ratio = statistics.median(split.seconds / whole.seconds for split, whole in zip(*runs.values()))
    table("job", "CPU under `@pairwise`", "with a plain reducer", "ratio", "target")
    row(SPLIT.name, *map(spelled, runs.values()), f"{ratio:.2f}", verdict(ratio, 1.1))


def on_clusters() -> None:
    """With default options, and with a reducer for each of the three workers."""
    table("runner", "reducers", "slices", "time", "slowest reducer over the mean", "in CPU", "target")
    with running("3.4.2", traits=("quick",)) as hadoop, spark_on(hadoop, quick=True) as spark:
        stored = hadoop.put([WORDNET], "/similar-words")
        answers = []
        for args in ((), ("--reducers", 3)):
            answers.append(on_cluster("Spark", spark, stored, "-r", "spark", "--spark-master", MASTER, *args))
            answers.append(on_cluster("Hadoop 3.4.2", hadoop, stored, "-r", "hadoop", *args))
            require_same(SPLIT.name, *answers)


def on_cluster(runner: str, cluster: Cluster, *args: object) -> list[bytes]:
    """Print the run's figures, and return its rows."""
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "report.json")
        done = cluster.run(LELB, "run", SPLIT, *args, "--python-bin", sys.executable, "--report", file)
        report = json.loads(file.read_text())
    print(done.stderr.decode(), file=sys.stderr)
    reducers = report["reducers"]
    wall, cpu = ([task[clock] for task in reducers] for clock in ("seconds", "cpu_seconds"))
    ratios = [max(times) / statistics.mean(times) for times in (wall, cpu)]
    tasks = len(reducers), len(report["slices"]), f"{report['seconds']['total']:.0f} s"
    row(runner, *tasks, *(f"{ratio:.2f}" for ratio in ratios), verdict(ratios[0], 1.3))
    return sorted(done.stdout.splitlines())


GROUPS = {"one-key": one_key, "similar-words": similar_words}

if __name__ == "__main__":
    chosen(GROUPS)
