"""Cutting the sorted keys into lots. In a sort, each becomes a unit."""

from __future__ import annotations

import math
from bisect import bisect_left
from itertools import accumulate, groupby
from typing import Iterable, Iterator, Sequence

from mrjob_lelb._core.ceilings import MAX_UNITS
from mrjob_lelb._core.plan import Unit
from mrjob_lelb._planning.balance import nearest
from mrjob_lelb._planning.counts import Counts
from mrjob_lelb._planning.goal import Goal
from mrjob_lelb._planning.lots import Columns, Lot

_COARSEST, _FINEST = 16, 32  # units per reducer
LITERAL_KEYS, _LITERAL_KEYS_PER_REDUCER = 10_000, 64  # up to here, each key of a table is a unit
_OVERSIZE = 1.3  # a range this far over its size is cut again


class Ranges:
    """The lots of a plan, in key order, and the units that they become once they have reducers."""

    def __init__(self, counts: Counts, goal: Goal, reducers: int) -> None:
        self.columns = Columns(counts, goal, sorted(counts.cells))
        self._reducers = reducers
        keys = len(counts.cells)
        most_literal = min(max(LITERAL_KEYS, _LITERAL_KEYS_PER_REDUCER * reducers), MAX_UNITS)
        self._literal = counts.fraction is None and keys <= most_literal
        if self._literal or not keys:
            self.lots = [self.columns.lot(key, key + 1) for key in range(keys)]
            return

        # One node's stretches end exactly on cuts. Over several, each node rounds to whole units.
        fine = len(counts.nodes) > 1 and goal.tolerance < 0.1
        per_reducer = 1 if reducers == 1 else _FINEST if fine else _COARSEST
        if counts.fraction is None:  # a table has no noise, so finer ranges find real locality
            per_reducer = max(per_reducer, most_literal // reducers if reducers > 1 else 1)
        size = sum(self.columns.sizes(0, keys, self.columns.shrinks))
        per_reducer = max(per_reducer, math.ceil(size / goal.unit_bytes / reducers))
        room = MAX_UNITS - reducers
        count = reducers * min(per_reducer, (room - 1) // reducers)
        largest = float(goal.unit_bytes)
        while True:
            largest = max(largest, size / count)
            self.lots = self._cut(count, largest)
            heavy = {lot.first for lot in self.lots if self._is_alone(lot)}  # each may add a unit
            if len(self.lots) + len(heavy) < room:
                break
            count = count * 2 // 3
            largest *= 1.5

    def units(self, reducer_of: Sequence[int]) -> list[Unit]:
        """Give the lots starts that cover every key, with empty units around a heavy one."""
        keys = self.columns.keys
        units: list[Unit] = []
        previous = None
        gap: bytes | None = b""  # where the keys begin that no unit has yet
        for lot, reducer in zip(self.lots, reducer_of):
            start = keys[lot.first]
            if self._is_alone(lot):
                if gap is not None and gap < start:
                    units.append(Unit(gap, units[-1].reducer if units else reducer))
                gap = start + b"\0"
            elif gap is not None:
                start, gap = gap, None
            elif previous and not self._literal:
                start = shortest_cut(keys[previous.end - 1], start)
            units.append(lot.unit._replace(start=start, reducer=reducer))
            previous = lot
        if gap is not None:
            units.append(Unit(gap, units[-1].reducer if units else 0))
        if self.columns.traits.ordered:  # every reducer writes a part, if only an empty one
            last = keys[-1] if keys else b""
            beyond = b"\xff" if last < b"\xff" else last + b"\0\0"
            idle = set(range(self._reducers)).difference(unit.reducer for unit in units)
            units += [Unit(beyond, reducer) for reducer in sorted(idle)]
        return units

    def is_heavy(self, lot: Lot) -> bool:
        """Whether a lot is one key, to be placed by name. A rare key is alone only as the sample is small."""
        return lot.end - lot.first == 1 and self.columns.is_known(lot.first)

    def _is_alone(self, lot: Lot) -> bool:
        """Whether a lot's key needs a range that holds no other key."""
        return not self._literal and lot.end - lot.first == 1 and self.columns.sightings(lot.first) > 1

    def _cut(self, count: int, largest: float) -> list[Lot]:
        """About `count` lots of equal load, of at most about `largest` bytes.

        Whether a range is reduced locally is known only once it is cut. So the first cut assumes that
        all are, and ranges that turn out too large are cut again.
        """
        columns, keys = self.columns, len(self.columns.keys)
        loads = columns.loads(0, keys, columns.shrinks)
        lots = list(self._split(0, loads if any(loads) else [1] * keys, count))
        if not all(lot.combined == columns.shrinks for lot in lots):
            fair = sum(lot.load for lot in lots) / count
            lots = [finer for lot in lots for finer in self._split_heavier(lot, fair)]
        # The pieces of a split key are alike, and are looked at together.
        alike = (list(pieces) for _, pieces in groupby(lots, key=lambda lot: lot.first))
        return [finer for pieces in alike for finer in self._split_larger(pieces, largest)]

    def _split_heavier(self, lot: Lot, fair: float) -> Iterable[Lot]:
        if lot.load <= _OVERSIZE * fair or lot.end - lot.first == 1:
            return [lot]
        loads = self.columns.loads(lot.first, lot.end, lot.combined)
        return self._split(lot.first, loads, math.ceil(lot.load / fair))

    def _split_larger(self, pieces: list[Lot], largest: float) -> Iterable[Lot]:
        lot = pieces[0]
        if lot.size <= _OVERSIZE * largest:
            return pieces
        sizes = self.columns.sizes(lot.first, lot.end, lot.combined)
        return self._split(lot.first, sizes, math.ceil(lot.size * len(pieces) / largest))

    def _split(self, offset: int, weights: Sequence[float], count: int) -> Iterator[Lot]:
        """Cut the keys from `offset` at the quantiles of their weights, and on both sides of a heavy key."""
        before = [0.0, *accumulate(weights)]
        fair = before[-1] / count
        cuts = {0, len(weights)}
        for quantile in range(1, count):
            cuts.add(nearest(before, quantile * fair))
            key = min(bisect_left(before, quantile * fair), len(weights)) - 1
            if weights[key] >= fair:
                cuts.update((key, key + 1))
        edges = sorted(cuts)
        for first, end in zip(edges, edges[1:]):
            pieces = 1
            if self.columns.traits.ordered and end - first == 1:
                pieces = max(min(round(weights[first] / fair), self.columns.sightings(offset + first)), 1)
            yield from [self.columns.lot(offset + first, offset + end, pieces)] * pieces


def shortest_cut(below: bytes, key: bytes) -> bytes:
    """The shortest prefix of `key` that is above `below`."""
    differences = (place for place, (low, high) in enumerate(zip(below, key)) if low != high)
    shared = next(differences, len(below))
    return key[: shared + 1]
