"""Bytes between the workers, by their interfaces' counters. Arguments name groups; the default is all.

Every run's answer is checked. Nothing here is timed, so the cluster has quick JVMs. RUNS sets the runs.
"""

from __future__ import annotations

import functools
import json
import os
import statistics
import zlib
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Sequence

from benchmarks import inputs
from benchmarks.backends.cluster import Cluster, running
from benchmarks.backends.cluster_jobs import Job, hashing_cat, ours, stored_lines
from benchmarks.measuring import chosen, digest, require_same, row, table, verdict
from benchmarks.text.one_machine import SORT, digest_of

RUNS = int(os.environ.get("RUNS", "5"))
PREFIX_GROUPS = Path(__file__).with_name("cluster_prefix_groups.py")


def sort(version: str, *traits: str, args: Sequence[object] = (), target: float | None = None) -> None:
    with running(version, traits=("quick", *traits)) as cluster:
        job = ours(cluster, "sort", stored_lines(cluster), *args)
        _repeat(job, _sorted_digest(300), ordered=True)
    _heading()
    _row(" ".join(map(str, ["sort,", version, *traits, *args])), job, target)


def hashed_cat() -> None:
    with running("3.4.2", traits=("quick",)) as cluster:
        job = hashing_cat(cluster, stored_lines(cluster))
        job()
    _heading()
    _row("`cat` and `cat`, hashed, 3.4.2", job)


def users_job(*algorithms: str) -> None:
    with running("3.4.2", traits=("quick",)) as cluster:
        lines = stored_lines(cluster)
        jobs = [ours(cluster, "run", PREFIX_GROUPS, lines, "--algorithm", name) for name in algorithms]
        for job in jobs:
            _repeat(job, _groups_digest(), ordered=False)
    _heading()
    for name, job in zip(algorithms, jobs):
        _row(f"groups by 4 bytes, 3.4.2, {name}", job)
    if len(jobs) == 2:
        ratio = statistics.median(jobs[0].sent) / statistics.median(jobs[1].sent)
        print(f"\nThe ratio is {ratio:.2f}; {verdict(ratio, 0.45)}.")


def large_sort() -> None:
    """With default containers, under YARN's checks of physical and virtual memory."""
    with running("3.4.2") as cluster:
        job = ours(cluster, "sort", stored_lines(cluster, 3000))
        _repeat(job, _sorted_digest(3000), ordered=True, runs=1)
        killed = _killed_for_memory(cluster)
    _heading()
    _row("sort of clustered-3000, 3.4.2", job)
    print(f"\nYARN killed {killed} containers for their memory.")


def _repeat(job: Job, expected: str, ordered: bool, runs: int = RUNS) -> None:
    for _ in range(runs):
        job()
        require_same(" ".join(map(str, job.command)), job.answer(ordered), expected)


def _killed_for_memory(cluster: Cluster) -> int:
    logs = cluster.home.glob("worker*/logs/NodeManager.log")
    return sum(log.read_text(errors="replace").count("running over") for log in logs)


def _sorted_digest(megabytes: int) -> str:
    def by_gnu_sort() -> list[bytes]:
        return [digest_of([*SORT, *inputs.random_lines(megabytes, clustered=True)]).encode()]

    return inputs.kept(f"clustered-{megabytes}.sorted.md5", by_gnu_sort).read_text()


@functools.cache
def _groups_digest() -> str:
    sums: Counter[bytes] = Counter()
    for file in inputs.random_lines(300, clustered=True):
        for line in file.read_bytes().splitlines():
            sums[line[:4]] += zlib.crc32(line)
    return digest(sorted(f"{json.dumps(key.decode())}\t{total}\n".encode() for key, total in sums.items()))


def _heading() -> None:
    table("work", "MB sent in each run", "median", "target", "tasks off their hosts")


def _row(work: str, job: Job, target: float | None = None) -> None:
    median = statistics.median(job.sent) / 1e6
    astray = [
        sum(task["host"] != task["planned_host"] for task in report["maps"] + report["reducers"])
        for report in job.reports
    ]
    runs = ", ".join(f"{sent / 1e6:.0f}" for sent in job.sent)
    row(work, runs, f"{median:.0f}", verdict(median, target), ", ".join(map(str, astray)))


if __name__ == "__main__":
    chosen(
        {
            "defaults": partial(sort, "3.4.2", target=75),
            "24-maps": partial(sort, "3.4.2", args=("--maps", 24), target=90),
            "12-reducers": partial(sort, "3.4.2", args=("--reducers", 12), target=90),
            "users-job": partial(users_job, "refined", "hash"),
            "fair": partial(sort, "3.4.2", "fair"),
            "capped": partial(sort, "3.4.2", "capped"),
            "0.20.2": partial(sort, "0.20.2"),
            "2.10.2": partial(sort, "2.10.2"),
            "hashed-cat": hashed_cat,
            "3-gb": large_sort,
        }
    )
