"""Seeded inputs that mislead a planner, and how its plans fare on them beside hashing.

python -m benchmarks.planning.hostile [SEEDS]
"""

from __future__ import annotations

import random
import sys
from collections import Counter
from statistics import median
from typing import Callable, NamedTuple

from mrjob_lelb._core.plan import Plan
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._planning.counts import Cell, Counts
from mrjob_lelb._planning.planner import Goal, make_plan
from mrjob_lelb._planning.staleness import bets_on_its_sample, checked

REDUCERS = 8
GROUPING = Traits(shrinks=False)
Records = Counter[bytes]


class Case(NamedTuple):
    sampled: Records  # the input as far as the sample could tell
    real: Records
    stored: bool = False  # the plan was made for `sampled` as another input, and is given with --plan


def numbered(spelling: str, count: int, records: int) -> Records:
    return Counter({(spelling % number).encode(): records for number in range(count)})


def zipf(chance: random.Random, prefix: bytes, count: int, total: int) -> Records:
    exponent = chance.uniform(0.5, 1.3)
    weights = [rank**-exponent for rank in range(1, count + 1)]
    scale = total / sum(weights)
    return Counter({prefix + b"%x" % chance.getrandbits(40): round(w * scale) + 1 for w in weights})


def skew_in_one_range(chance: random.Random) -> Case:
    seen = numbered('"k%05d"', 4000, 50)
    return Case(seen, seen + numbered(f'"k{chance.randrange(4000):05d}-%d"', 5000, 100))


def unseen_keys(chance: random.Random) -> Case:
    seen = zipf(chance, b"a", 3000, 200_000)
    return Case(seen, seen + numbered(chance.choice(["z%d", "%06d", "b/%x/index"]), 6000, 30))


def salted_key(chance: random.Random) -> Case:
    records = numbered('["u%d", 0]', 4000, 30) + numbered('["bot", %d]', 8, chance.randint(5000, 30_000))
    return Case(records, records)


def few_keys(chance: random.Random) -> Case:
    records = zipf(chance, b"", chance.randint(10, 300), 200_000)
    return Case(records, records)


def long_keys(chance: random.Random) -> Case:
    records = zipf(chance, b"/a/long/path" * 100, 1500, 200_000)
    return Case(records, records)


def hot_keys_gone(chance: random.Random) -> Case:
    light = numbered("u%d", 5000, 30)
    return Case(light + numbered("hot%d", chance.randint(1, 6), 40_000), light, stored=True)


def weights_changed(chance: random.Random) -> Case:
    before = zipf(chance, b"", 3000, 200_000)
    return Case(before, Counter(dict.fromkeys(before, 70)), stored=True)


def other_keys(chance: random.Random) -> Case:
    return Case(zipf(chance, b"2023-", 3000, 200_000), numbered("2024-%d", 5000, 40), stored=True)


CASES: list[Callable[[random.Random], Case]] = [
    skew_in_one_range,
    unseen_keys,
    salted_key,
    few_keys,
    long_keys,
    hot_keys_gone,
    weights_changed,
    other_keys,
]


def sample_of(records: Records, nodes: int, chance: random.Random, traits: Traits = GROUPING) -> Counts:
    """30,000 of the records, which lie evenly mixed on the nodes."""
    drawn = chance.choices(list(records), list(records.values()), k=30_000)
    scale = sum(records.values()) / len(drawn)
    cells: dict[bytes, dict[int, Cell]] = {}
    for node in range(nodes):
        for key, seen in Counter(drawn[node::nodes]).items():
            cells.setdefault(key, {})[node] = Cell(seen * scale, seen * scale * 20, seen * scale)
    return Counts({"job": "grouping"}, [f"node{node}" for node in range(nodes)], cells, 1 / scale, traits)


def heaviest(plan: Plan, records: Records) -> float:
    loads = [0.0] * len(plan.reducers)
    for key, count in records.items():
        units = plan.pieces[key].units if key in plan.pieces else [plan.unit_of(key)]
        for unit in units:
            loads[plan.units[unit].reducer] += count / len(units)
    return max(loads)


def heaviest_under_hadoop(records: Records) -> float:
    """HashPartitioner on Text, written out here so that the baseline shares no code with the plans."""
    loads = [0] * REDUCERS
    for key, count in records.items():
        code = 1
        for byte in key:  # all are ASCII, so none is negative in Java
            code = (31 * code + byte) % 2**32
        loads[code % 2**31 % REDUCERS] += count
    return max(loads)


def over_hashing(make_case: Callable[[random.Random], Case], nodes: int, seed: int) -> float:
    """The heaviest reducer under the plan that a run would use, over the heaviest under hashing."""
    chance, goal = random.Random(seed), Goal(reducers=REDUCERS)
    case = make_case(chance)
    plan = make_plan(sample_of(case.sampled, nodes, chance), goal)
    if case.stored and bets_on_its_sample(plan):
        plan, _ = checked(plan, sample_of(case.real, nodes, chance), goal)
    return heaviest(plan, case.real) / heaviest_under_hadoop(case.real)


def main(seeds: int) -> None:
    print(f"The heaviest of {REDUCERS} reducers over hashing's, for {seeds} seeds: least, median, most")
    for make_case in CASES:
        for nodes in (1, 4):
            ratios = [over_hashing(make_case, nodes, seed) for seed in range(seeds)]
            figures = f"{min(ratios):.2f} {median(ratios):.2f} {max(ratios):.2f}"
            print(f"{make_case.__name__:20} {nodes} nodes  {figures}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
