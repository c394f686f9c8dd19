"""The sort's partitioner: ranges of whole keys, and identical rows dealt over the units that share them."""

from __future__ import annotations

from collections import Counter
from itertools import groupby
from typing import Iterator

from mrjob_lelb._core.plan import Plan


class Routing:
    """Without `deals`, identical rows stay together, in the last of their units."""

    def __init__(self, plan: Plan, deals: bool) -> None:
        starts: list[bytes] = []
        self._units: list[list[int]] = []
        for start, sharing in groupby(range(len(plan.units)), lambda unit: plan.units[unit].start):
            starts.append(start)
            units = list(sharing)
            self._units.append(units if deals else units[-1:])
            if len(self._units[-1]) > 1:  # only the key itself is shared; what follows it is the last unit's
                starts.append(start + b"\0")
                self._units.append(self._units[-1][-1:])
        self.cuts = starts[1:]
        self._dealt: Counter[int] = Counter()

    def route(
        self, number: int, data: bytes | memoryview, rows: int
    ) -> Iterator[tuple[int, bytes | memoryview, int]]:
        """Give the lines of one range to units."""
        if len(self._units[number]) == 1:
            yield self._units[number][0], data, rows
            return
        width = len(data) // rows
        for unit, share in self.shares(number, rows):
            yield unit, data[: share * width], share

    def shares(self, number: int, rows: int) -> Iterator[tuple[int, int]]:
        """How many of a range's rows each unit gets. Dealing in turn makes the batches no matter."""
        units = self._units[number]
        for turn in range(min(rows, len(units))):
            yield units[(self._dealt[number] + turn) % len(units)], len(range(turn, rows, len(units)))
        self._dealt[number] += rows
