"""The sort's partitioner: ranges of whole keys, and identical rows dealt over the units that share them."""

from __future__ import annotations

from collections import Counter
from itertools import groupby
from typing import Iterator

from mrjob_lelb._core.plan import Plan


class Routing:
    def __init__(self, plan: Plan) -> None:
        starts: list[bytes] = []
        self._units: list[list[int]] = []
        for start, sharing in groupby(range(len(plan.units)), lambda unit: plan.units[unit].start):
            starts.append(start)
            self._units.append(list(sharing))
            if len(self._units[-1]) > 1:  # only the key itself is shared; what follows it is the last unit's
                starts.append(start + b"\0")
                self._units.append(self._units[-1][-1:])
        self.cuts = starts[1:]
        self._dealt: Counter[int] = Counter()

    def route(
        self, number: int, data: bytes | memoryview, rows: int
    ) -> Iterator[tuple[int, bytes | memoryview, int]]:
        """Give the rows of one range to units. Dealing in turn makes this independent of the batches."""
        units = self._units[number]
        if len(units) == 1:
            yield units[0], data, rows
            return
        width = len(data) // rows
        for turn in range(min(rows, len(units))):
            share = len(range(turn, rows, len(units)))
            unit = units[(self._dealt[number] + turn) % len(units)]
            yield unit, data[: share * width], share
        self._dealt[number] += rows
