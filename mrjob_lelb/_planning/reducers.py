"""Reducers onto nodes, and each node's units onto its reducers."""

from __future__ import annotations

import heapq
from typing import Sequence

from mrjob_lelb._planning.balance import stretches


def deal_reducers(count: int, capacities: Sequence[float], holdings: Sequence[float]) -> list[int]:
    """Each reducer's node: one for every node, then in proportion to capacity.

    If there are too few to go round, the strongest nodes get them, and of those the ones that hold most.
    """
    able = [node for node, capacity in enumerate(capacities) if capacity]
    dealt = sorted(sorted(able, key=lambda node: (-capacities[node], -holdings[node]))[:count])
    claims = sorted((1.5 / capacities[node], node, 1) for node in dealt)  # Sainte-Laguë's divisors
    while len(dealt) < count:
        _, node, has = claims[0]
        dealt.append(node)
        heapq.heapreplace(claims, ((has + 1.5) / capacities[node], node, has + 1))
    return dealt


def node_capacities(reducers: Sequence[int], stated: Sequence[float] | None, nodes: int) -> list[float]:
    """Capacities that average 1 over the nodes that have a reducer, and are 0 on the others."""
    capacities = [0.0] * nodes
    for node in reducers:
        capacities[node] = stated[node] / max(stated) if stated else capacities[node] + 1
    mean = sum(capacities) / len(set(reducers))
    return [capacity / mean for capacity in capacities]


def share_out(loads: Sequence[float], owners: Sequence[int], reducers: Sequence[int]) -> list[int]:
    """Each unit's reducer, one of its owner's. They take its units in stretches, so that parts are few."""
    reducers_on: dict[int, list[int]] = {}
    units_on: dict[int, list[int]] = {}
    for reducer, node in enumerate(reducers):
        reducers_on.setdefault(node, []).append(reducer)
    for unit, node in enumerate(owners):
        units_on.setdefault(node, []).append(unit)
    chosen = [0] * len(loads)
    for node, units in units_on.items():
        places = stretches([loads[unit] for unit in units], [1.0] * len(reducers_on[node]))
        for unit, place in zip(units, places):
            chosen[unit] = reducers_on[node][place]
    return chosen
