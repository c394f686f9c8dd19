"""LELB (locality-enhanced load balance), as in the paper."""

from __future__ import annotations

import heapq
from typing import NamedTuple

from mrjob_lelb._planning.problem import Problem

_TRACE_LENGTH = 1000


class Visit(NamedTuple):
    """One cell that LELB tried."""

    unit: int
    node: int
    locality: float | None  # None for a unit that no node accepted
    load: float  # the node's, before
    excess: float  # load + total - average, which the test compares with LTV
    taken: bool


def lelb(problem: Problem, LTV: float) -> tuple[list[int], list[Visit]]:
    """Each unit's owner, and the first visits that led there."""
    c, total, capacity = problem.held, problem.loads, problem.capacities
    nodes = [n for n in range(len(capacity)) if capacity[n]]
    mean = sum(total) / len(nodes)
    average = [mean * share for share in capacity]
    load = [0.0] * len(capacity)
    owner = [-1] * len(c)
    trace: list[Visit] = []

    def visit(k: int, n: int, locality: float | None) -> None:
        excess = load[n] + total[k] - average[n]
        taken = locality is None or excess < LTV
        if len(trace) < _TRACE_LENGTH:
            trace.append(Visit(k, n, locality, load[n], excess, taken))
        if taken:
            owner[k] = n
            load[n] += total[k]

    for locality, k, n in _by_falling_locality(problem):
        if owner[k] < 0:
            visit(k, n, locality)
    lightest = sorted((load[n] / capacity[n], n) for n in nodes)
    for k in sorted((k for k in range(len(c)) if owner[k] < 0), key=lambda k: -total[k]):
        _, n = lightest[0]
        visit(k, n, None)
        heapq.heapreplace(lightest, (load[n] / capacity[n], n))
    return owner, trace


def _by_falling_locality(problem: Problem) -> list[tuple[float, int, int]]:
    """locality[n][k] = c[n][k]² / (all records on n * all records of k). Ties go by key, then by node."""
    on_node = [0.0] * len(problem.capacities)
    for held in problem.held:
        for n, count in held.items():
            on_node[n] += count
    cells = []
    for k, held in enumerate(problem.held):
        of_key = sum(held.values())
        for n in sorted(held):
            if held[n] and problem.capacities[n]:
                cells.append((held[n] * held[n] / (on_node[n] * of_key), k, n))
    cells.sort(key=lambda cell: cell[0], reverse=True)
    return cells
