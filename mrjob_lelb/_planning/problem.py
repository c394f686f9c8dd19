"""The question that every algorithm answers: which node owns which unit?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence


@dataclass(frozen=True)
class Problem:
    """The paper's table of counts. What it calls a key is here a unit: any lot that moves as a whole."""

    held: Sequence[dict[int, float]]  # by unit, then by node: the records that will be sent from there
    loads: Sequence[float]  # by unit
    capacities: Sequence[float]  # by node; 0 if it may own nothing, and the others average 1

    def local(self, owners: Sequence[int]) -> float:
        return sum(held.get(owner, 0) for held, owner in zip(self.held, owners))

    def heaviest(self, owners: Sequence[int]) -> float:
        return heaviest(self.loads, owners, self.capacities)


def totals(
    loads: Sequence[float], owners: Sequence[int], count: int, base: Sequence[float] = ()
) -> list[float]:
    """The load of each of `count` owners, on top of their `base` loads if they have any."""
    summed = list(base) or [0] * count
    for load, owner in zip(loads, owners):
        summed[owner] += load
    return summed


def heaviest(loads: Sequence[float], owners: Sequence[int], capacities: Sequence[float]) -> float:
    """The highest load per capacity."""
    summed = totals(loads, owners, len(capacities))
    return max(load / capacity for load, capacity in zip(summed, capacities) if capacity)
