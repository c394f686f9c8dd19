"""A million cells over 1,000 nodes, beside plain Python: python -m benchmarks.planning.cells

Each side is a whole process. Ours reads the table, plans and writes the partition file. The peer reads
the table and sorts its rows by count.
"""

from __future__ import annotations

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from mrjob_lelb._core.plan_files import load_plans

NODES = 1000
ROUNDS = 3
# The nodes that hold each key, and whether neighbouring keys share a home.
SHAPES = [(NODES, False), (100, False), (10, False), (1, True)]
PEER = """
import sys
with open(sys.argv[1]) as lines:
    next(lines)
    rows = [(int(count), key, node) for node, key, count in (line.split("\\t") for line in lines)]
rows.sort(reverse=True)
"""
OURS = """
import sys
from mrjob_lelb._core.plan_files import save_plans
from mrjob_lelb._planning.counts import read_counts
from mrjob_lelb._planning.planner import Goal, make_plan
save_plans(sys.argv[1] + ".plan", [make_plan(read_counts(sys.argv[1]), Goal())])
"""


def write_table(path: Path, cells: int, holders: int, clustered: bool) -> None:
    """Keys of skewed sizes. Each has a home that holds much of it."""
    chance = random.Random(cells + holders)
    keys = cells // holders
    with path.open("w") as table:
        table.write("node\tkey\tcount\n")
        for key in chance.sample(range(keys), keys):
            size = min(chance.paretovariate(1.5), 100)
            home = key * NODES // keys if clustered else chance.randrange(NODES)
            for place, step in enumerate([0, *chance.sample(range(1, NODES), holders - 1)]):
                count = 1 + int(size * chance.expovariate(0.1) * (holders if place == 0 else 1))
                table.write(f"node{(home + step) % NODES}\tkey{key:07}\t{count}\n")


def measure(program: str, path: Path) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-c", program, str(path)])
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"a run on {path} failed")
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    print("Targets: under 10 times the peer, under 1,000 MB, and at most 15 times a tenth of the cells.")
    print("nodes a key      peer s  ours s  ratio    MB  growth  load/bound  local/bound")
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.tsv"), Path(folder, "small.tsv")
        for holders, clustered in SHAPES:
            shape = f"{holders} {'clustered' if clustered else 'scattered'}"
            write_table(large, 1_000_000, holders, clustered)
            write_table(small, 100_000, holders, clustered)
            runs = [(measure(PEER, large), measure(OURS, large), measure(OURS, small)) for _ in range(ROUNDS)]
            peer, ours, tenth = (median(seconds for seconds, _ in side) for side in zip(*runs))
            facts = load_plans(f"{large}.plan")[0].facts
            print(
                f"{shape:15}  {peer:6.2f}  {ours:6.2f}  {ours / peer:5.1f}  {max(r[1][1] for r in runs):4.0f}"
                f"  {ours / tenth:6.1f}  {facts['heaviest'] / facts['lower_bound']:10.3f}"
                f"  {facts['local'] / facts['local_bound']:11.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
