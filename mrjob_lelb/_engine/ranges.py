"""Routing by a plan that is in key order: each range of keys has one unit, or several that take turns."""

from __future__ import annotations

from collections import Counter
from itertools import groupby
from typing import Callable, Iterator

from mrjob_lelb._core.plan import Plan


class RangeRouter:
    """A key that is too frequent for one reducer has several units, over which its rows are dealt.

    A key's range is the number of `cuts` that are not above it.
    """

    def __init__(
        self, plan: Plan, deals: bool = True, first_turn: int = 0, moved: Callable[[bytes], bytes] = bytes
    ) -> None:
        """Without `deals`, equal keys stay together. `moved` may change where a range starts."""
        starts: list[bytes] = []
        self._units: list[list[int]] = []
        for start, sharing in groupby(range(len(plan.units)), lambda unit: plan.units[unit].start):
            starts.append(moved(start))
            units = list(sharing)
            self._units.append(units if deals else units[-1:])
            if len(self._units[-1]) > 1:  # only the key itself is shared; what follows it is the last unit's
                starts.append(start + b"\0")
                self._units.append(units[-1:])
        self.cuts = starts[1:]
        self._first_turn = first_turn
        self._dealt: Counter[int] = Counter()

    def shares(self, number: int, rows: int) -> Iterator[tuple[int, int]]:
        """The units of a range, each with its share of these rows, dealt in turn across batches."""
        units, turn = self._units[number], self._first_turn + self._dealt[number]
        for place in range(min(rows, len(units))):
            yield units[(turn + place) % len(units)], len(range(place, rows, len(units)))
        self._dealt[number] += rows
