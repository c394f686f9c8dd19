"""Seeded skewed tables of counts, and their best plans by exhaustive search. The tests use them too."""

from __future__ import annotations

import random
from typing import NamedTuple, Sequence

import numpy

from mrjob_lelb._core.plan import PLAIN_WORDS, Plan
from mrjob_lelb._planning.counts import Cell, Counts

Table = Sequence[Sequence[int]]  # by key, then by node


class Score(NamedTuple):
    heaviest: float
    local: float


def skewed_table(seed: int, nodes: int, keys: int) -> list[list[int]]:
    """Keys of Zipf's sizes, each spread unevenly over nodes that themselves differ in size."""
    chance = random.Random(seed)
    exponent, clustering = chance.uniform(0.3, 1.2), chance.choice([0.2, 0.5, 1, 4])
    sizes = [chance.uniform(0.3, 1) for _ in range(nodes)]
    table = []
    for rank in chance.sample(range(1, keys + 1), keys):
        total = 100 * keys * chance.uniform(0.7, 1.3) / rank**exponent
        weights = [size * chance.gammavariate(clustering, 1) for size in sizes]
        table.append([round(total * weight / sum(weights)) for weight in weights])
    return table


def small_table(seed: int) -> list[list[int]]:
    """One that exhaustive search can do."""
    return skewed_table(seed, *[(2, 14), (3, 7), (3, 10), (4, 8), (5, 7)][seed % 5])


def as_counts(table: Table, fraction: float | None = None) -> Counts:
    cells = {
        b"key%06d" % key: {node: Cell(count, 0, count) for node, count in enumerate(row) if count}
        for key, row in enumerate(table)
    }
    return Counts(dict(PLAIN_WORDS), [f"node{node}" for node in range(len(table[0]))], cells, fraction)


def score(table: Table, plan: Plan, capacities: Sequence[float] | None = None) -> Score:
    """What routing every key by the plan gives, whatever the plan says of itself."""
    loads, local = [0] * len(table[0]), 0
    for key, row in enumerate(table):
        owner = plan.owner(plan.unit_of(b"key%06d" % key))
        loads[owner] += sum(row)
        local += row[owner]
    return Score(max(load / share for load, share in zip(loads, capacities or [1] * len(loads))), local)


class Exhaustive:
    """Every assignment of keys to nodes. It shares no code with the planner."""

    def __init__(self, table: Table, capacities: Sequence[float] | None = None) -> None:
        nodes = len(table[0])
        loads, local = numpy.zeros((1, nodes)), numpy.zeros(1)
        for row in table:
            loads = (loads[:, None, :] + numpy.eye(nodes) * sum(row)).reshape(-1, nodes)
            local = (local[:, None] + numpy.array(row)).reshape(-1)
        self._heaviest = (loads / numpy.array(capacities or [1] * nodes)).max(axis=1)
        self._local = local
        self.lowest = float(self._heaviest.min())

    def most_local(self, limit: float) -> float:
        return float(self._local[self._heaviest <= limit * (1 + 1e-12)].max())
