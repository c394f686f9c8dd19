"""What `@splittable` does for a hot key: python -m benchmarks.user.hot_key [wall] [balance]"""

from __future__ import annotations

import json
import random
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Iterator

from benchmarks.inputs import kept, workload
from benchmarks.measuring import (
    chosen,
    in_turn,
    ratio_row,
    ratio_table,
    require_same,
    row,
    table,
    timed,
    verdict,
)

RUN = (Path(sys.executable).with_name("mrjob-lelb"), "run")
JOBS, WORKLOADS = Path(__file__).parents[1] / "jobs", Path(__file__).parents[1] / "workloads"


def searches() -> Iterator[bytes]:
    """One customer has 80% of 80,000 searches."""
    chance = random.Random(0)
    for _ in range(80_000):
        customer = "crawler" if chance.random() < 0.8 else f"c{chance.randrange(2000)}"
        yield f"{customer}\t{''.join(chance.choices('abcdefghijklmnopqrstuvwxyz ', k=24))}\n".encode()


def wall() -> None:
    """Two reducers on two cores. The same job and command, but for the plan."""
    command = (*RUN, JOBS / "distances.py", kept("searches.tsv", searches), "--reducers", 2, "--workers", 2)
    with tempfile.TemporaryDirectory() as directory:
        ours, hashed = Path(directory, "ours"), Path(directory, "hashed")
        runs = in_turn(
            {
                "ours": partial(timed, command, ours),
                "--algorithm hash": partial(timed, (*command, "--algorithm", "hash"), hashed),
            }
        )
        require_same("the hot key", ours.read_bytes(), hashed.read_bytes())
    ratio_table()
    ratio_row("a hot key with an expensive reducer", runs, "--algorithm hash", 0.65)


def balance() -> None:
    """Eight reducers. The rows must be those that stock mrjob gives for the job with no declaration."""
    table("job", "nodes", "heaviest reducer over the mean, undeclared", "with @splittable", "target")
    cases = {
        "join_split.py": ("join.py", workload("visits.tsv"), workload("users.tsv")),
        "visits_split.py": ("visits_per_user.py", workload("clicks.jsonl")),
    }
    with tempfile.TemporaryDirectory() as directory:
        output, report = Path(directory, "output"), Path(directory, "report")
        for split, (plain, *inputs) in cases.items():
            timed((sys.executable, WORKLOADS / plain, *inputs), output)
            stock = sorted(output.read_bytes().splitlines())
            for nodes in (1, 4):
                skews = []
                for job in (WORKLOADS / plain, JOBS / split):
                    timed((*RUN, job, *inputs, "--reducers", 8, "--nodes", nodes, "--report", report), output)
                    require_same(job.name, stock, sorted(output.read_bytes().splitlines()))
                    loads = [reducer["records"] for reducer in json.loads(report.read_text())["reducers"]]
                    skews.append(max(loads) * len(loads) / sum(loads))
                row(plain, nodes, *(f"{skew:.2f}" for skew in skews), verdict(skews[1], 1.15))


if __name__ == "__main__":
    chosen({"wall": wall, "balance": balance})
