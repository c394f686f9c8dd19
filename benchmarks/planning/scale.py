"""A simulated plan for sorting 100 TB on 1,000 nodes: python -m benchmarks.planning.scale

No data is read or moved. The planner gets a made-up sample, and a second sample from the same source
shows how the plan would treat rows that it has not seen.
"""

from __future__ import annotations

import random
import resource
import tempfile
import time
from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import Iterator

from mrjob_lelb._core.plan_files import load_plans, save_plans
from mrjob_lelb._planning.counts import Cell, Counts
from mrjob_lelb._planning.planner import Goal, make_plan

NODES, REDUCERS = 1000, 2000
ROW_BYTES, ROWS = 100, 10**12
SAMPLE, UNSEEN = 1_000_000, 2_000_000  # rows
SOURCES = {"clustered": 0.8, "mixed": 0.0}  # the share of a node's rows that lie in its own key range


def rows(seed: int, count: int, clustering: float) -> Iterator[tuple[bytes, int]]:
    """Keys of ten bytes, each with its node. Which range is a node's own does not follow its number."""
    homes = random.Random(0).sample(range(NODES), NODES)
    chance, width = random.Random(seed), 256**10 // NODES
    for row in range(count):
        node = row % NODES
        place = homes[node] if chance.random() < clustering else chance.randrange(NODES)
        yield (place * width + chance.randrange(width)).to_bytes(10, "big"), node


def simulate(source: str, path: Path) -> None:
    weight = ROWS / SAMPLE
    cell = Cell(weight, weight * ROW_BYTES, weight)
    cells = {key: {node: cell} for key, node in rows(1, SAMPLE, SOURCES[source])}
    counts = Counts({"job": "sort"}, [f"node{node}" for node in range(NODES)], cells, SAMPLE / ROWS)
    began = time.perf_counter()
    save_plans(str(path), [make_plan(counts, Goal(reducers=REDUCERS))])
    planned = time.perf_counter()
    [plan] = load_plans(str(path))
    loaded = time.perf_counter()

    arrived: Counter[int] = Counter()
    local = 0
    for key, node in rows(2, UNSEEN, SOURCES[source]):
        unit = plan.unit_of(key)
        arrived[plan.units[unit].reducer] += 1
        local += plan.owner(unit) == node
    parts = sum(1 for _ in groupby(unit.reducer for unit in plan.units))
    facts, largest = plan.facts, max(unit.records for unit in plan.units) * ROW_BYTES
    print(f"\n{source}: planned and saved in {planned - began:.1f} s, read back in {loaded - planned:.1f} s")
    print(f"  partition file {path.stat().st_size / 1e6:.1f} MB, {len(plan.units):,} units, {parts:,} parts")
    print(f"  largest unit {largest / 1e9:.2f} GB")
    print(f"  local: {facts['local'] / facts['total']:.1%} predicted, {local / UNSEEN:.1%} of unseen rows")
    print(
        f"  heaviest reducer over the mean: {max(facts['reducer_loads']) * REDUCERS / ROWS:.2f} predicted, "
        f"{max(arrived.values()) * REDUCERS / UNSEEN:.2f} of unseen rows, which add noise of their own"
    )


def main() -> None:
    print(f"Simulated: {ROWS * ROW_BYTES / 1e12:.0f} TB, {NODES:,} nodes, {REDUCERS:,} reducers,", end=" ")
    print(f"a sample of {SAMPLE:,} rows")
    with tempfile.TemporaryDirectory() as folder:
        for source in SOURCES:
            simulate(source, Path(folder, "plan.json"))
    print(f"\npeak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
