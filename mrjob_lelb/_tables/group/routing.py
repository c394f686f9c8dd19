"""Which unit gets which cells, and which groups are cut between reducers."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from itertools import groupby
from typing import Iterator

from mrjob_lelb._core.plan import Plan
from mrjob_lelb._tables.keyed.keys import KEY_END


def group_of(key: bytes) -> bytes:
    """The group that a cell's key or a cut lies in. Empty for a cut between two groups."""
    return key[: key.find(KEY_END) + 1]


class Routing:
    """The plan cuts wherever the load says. That stands in a hot group, which is one with several cuts.

    In any other group the cut moves to its start, which shifts less than one unit and keeps the group whole.
    """

    def __init__(self, plan: Plan, turn: int = 0) -> None:
        cuts_in = Counter(group_of(unit.start) for unit in plan.units)
        hot = {group for group, cuts in cuts_in.items() if group and cuts > 1}
        #: The groups that several reducers share, each with the last unit of the part before its row.
        self.shared: dict[bytes, int] = {}
        for before, (earlier, later) in enumerate(zip(plan.units, plan.units[1:])):
            if earlier.reducer != later.reducer and group_of(later.start) in hot:
                self.shared.setdefault(group_of(later.start), before)

        starts: list[bytes] = []
        self._units: list[list[int]] = []  # of each range
        for start, sharing in groupby(range(len(plan.units)), lambda unit: plan.units[unit].start):
            starts.append(start if group_of(start) in hot else group_of(start) or start)
            self._units.append(list(sharing))
            if len(self._units[-1]) > 1:  # only the key itself is shared; what follows it is the last unit's
                starts.append(start + b"\0")
                self._units.append(self._units[-1][-1:])
        self.cuts = starts[1:]
        self._turn = turn

    def range_of(self, key: bytes) -> int:
        return bisect_right(self.cuts, key)

    def deal(self, number: int, cells: int) -> Iterator[tuple[int, int, int]]:
        """The units of a range, each with the start and end of its share of that range's cells."""
        units = self._units[number]
        self._turn += len(units) > 1
        for place in range(len(units)):
            start, end = cells * place // len(units), cells * (place + 1) // len(units)
            if start < end:
                yield units[(place + self._turn) % len(units)], start, end
