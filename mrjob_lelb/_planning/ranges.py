"""Cutting the sorted keys into the ranges that become units."""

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
from mrjob_lelb._planning.pieces import Columns, Piece

_COARSEST, _FINEST = 16, 32  # units per reducer
LITERAL_KEYS, _LITERAL_KEYS_PER_REDUCER = 10_000, 64  # up to here, each key of a table is a unit
_OVERSIZE = 1.3  # a range this far over its size is cut again


class Ranges:
    """The pieces of a plan, in key order, and the units that they become once they have reducers."""

    def __init__(self, counts: Counts, goal: Goal, reducers: int) -> None:
        self.columns = Columns(counts, goal, sorted(counts.cells))
        self._fraction = counts.fraction or 1
        self._reducers = reducers
        keys = len(counts.cells)
        most_literal = min(max(LITERAL_KEYS, _LITERAL_KEYS_PER_REDUCER * reducers), MAX_UNITS)
        self._literal = counts.fraction is None and keys <= most_literal
        if self._literal or not keys:
            self.pieces = [self.columns.piece(key, key + 1) for key in range(keys)]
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
            self.pieces = self._cut(count, largest)
            heavy = {piece.first for piece in self.pieces if self._is_heavy(piece)}  # each may add a unit
            if len(self.pieces) + len(heavy) < room:
                break
            count = count * 2 // 3
            largest *= 1.5

    def units(self, reducer_of: Sequence[int]) -> list[Unit]:
        """Give the pieces starts that cover every key, with empty units around a heavy one."""
        keys = self.columns.keys
        units: list[Unit] = []
        previous = None
        gap: bytes | None = b""  # where the keys begin that no unit has yet
        for piece, reducer in zip(self.pieces, reducer_of):
            start = keys[piece.first]
            if self._is_heavy(piece):
                if gap is not None and gap < start:
                    units.append(Unit(gap, units[-1].reducer if units else reducer))
                gap = start + b"\0"
            elif gap is not None:
                start, gap = gap, None
            elif previous and not self._literal:
                start = _shortest_cut(keys[previous.end - 1], start)
            units.append(piece.unit._replace(start=start, reducer=reducer))
            previous = piece
        if gap is not None:
            units.append(Unit(gap, units[-1].reducer if units else 0))
        if self.columns.traits.ordered:  # every reducer writes a part, if only an empty one
            last = keys[-1] if keys else b""
            beyond = b"\xff" if last < b"\xff" else last + b"\0\0"
            idle = set(range(self._reducers)).difference(unit.reducer for unit in units)
            units += [Unit(beyond, reducer) for reducer in sorted(idle)]
        return units

    def _sightings(self, key: int) -> int:
        return round(self.columns.records[key] * self._fraction)

    def _is_heavy(self, piece: Piece) -> bool:
        """A key that was seen only once is alone in its piece because the sample is small."""
        return not self._literal and piece.end - piece.first == 1 and self._sightings(piece.first) > 1

    def _cut(self, count: int, largest: float) -> list[Piece]:
        """About `count` pieces of equal load, of at most about `largest` bytes.

        Whether a range is reduced locally is known only once it is cut. So the first cut assumes that
        all are, and ranges that turn out too large are cut again.
        """
        columns, keys = self.columns, len(self.columns.keys)
        loads = columns.loads(0, keys, columns.shrinks)
        pieces = list(self._split(0, loads if any(loads) else [1] * keys, count))
        if not all(piece.combined == columns.shrinks for piece in pieces):
            fair = sum(piece.load for piece in pieces) / count
            pieces = [part for piece in pieces for part in self._split_heavier(piece, fair)]
        # The parts of a spread key are alike, and are looked at together.
        alike = (list(parts) for _, parts in groupby(pieces, key=lambda piece: piece.first))
        return [part for parts in alike for part in self._split_larger(parts, largest)]

    def _split_heavier(self, piece: Piece, fair: float) -> Iterable[Piece]:
        if piece.load <= _OVERSIZE * fair or piece.end - piece.first == 1:
            return [piece]
        loads = self.columns.loads(piece.first, piece.end, piece.combined)
        return self._split(piece.first, loads, math.ceil(piece.load / fair))

    def _split_larger(self, parts: list[Piece], largest: float) -> Iterable[Piece]:
        piece = parts[0]
        if piece.size <= _OVERSIZE * largest:
            return parts
        sizes = self.columns.sizes(piece.first, piece.end, piece.combined)
        return self._split(piece.first, sizes, math.ceil(piece.size * len(parts) / largest))

    def _split(self, offset: int, weights: Sequence[float], count: int) -> Iterator[Piece]:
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
            parts = 1
            if self.columns.traits.ordered and end - first == 1:
                parts = max(min(round(weights[first] / fair), self._sightings(offset + first)), 1)
            yield from [self.columns.piece(offset + first, offset + end, parts)] * parts


def _shortest_cut(below: bytes, key: bytes) -> bytes:
    """The shortest prefix of `key` that is above `below`."""
    shared = next((place for place, (a, b) in enumerate(zip(below, key)) if a != b), len(below))
    return key[: shared + 1]
