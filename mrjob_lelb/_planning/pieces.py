"""Counts as columns, so that any stretch of keys can be weighed as one unit."""

from __future__ import annotations

from itertools import accumulate, chain
from operator import sub
from typing import NamedTuple, Sequence

from mrjob_lelb._core.mlsr import reduces_locally
from mrjob_lelb._core.plan import Unit
from mrjob_lelb._planning.counts import Counts
from mrjob_lelb._planning.figures import tidy
from mrjob_lelb._planning.goal import Goal


class Piece(NamedTuple):
    """A unit that has no start or reducer yet: `keys[first:end]`, or an equal part of one key."""

    first: int
    end: int
    unit: Unit
    held: dict[int, float]  # the arriving records, by the node that sends them
    load: float
    size: float  # the arriving bytes
    combined: bool  # whether the maps will reduce it locally


class Columns:
    """The counts of `keys`, in that order. Whole-column operations keep a large sample quick."""

    def __init__(self, counts: Counts, goal: Goal, keys: Sequence[bytes]) -> None:
        self.keys = keys
        self.traits = counts.traits
        # A sort's local reduce removes no record, and a bare table does not say what one would leave.
        self.shrinks = self.traits.shrinks and counts.fraction is not None and goal.combine != "never"
        self._goal = goal
        self._f = goal.cost(self.traits)
        rows = list(map(counts.cells.__getitem__, keys))
        cells = list(chain.from_iterable(map(dict.values, rows)))
        self._offsets = [0, *accumulate(map(len, rows))]
        self._nodes = list(chain.from_iterable(rows))
        self._one_node = len(counts.nodes) == 1
        self._cell_records = [cell[0] for cell in cells]
        self._cell_reduced = [cell[2] for cell in cells]
        self.records = self._by_key(self._cell_records)
        self._reduced = self._by_key(self._cell_reduced)
        self._bytes = self._by_key([cell[1] for cell in cells])

    def arriving(self, first: int, end: int, combined: bool) -> list[float]:
        return (self._reduced if combined else self.records)[first:end]

    def sizes(self, first: int, end: int, combined: bool) -> list[float]:
        if not combined:
            return self._bytes[first:end]
        figures = zip(self._bytes[first:end], self._reduced[first:end], self.records[first:end])
        return [size * reduced / records if records else 0 for size, reduced, records in figures]

    def loads(self, first: int, end: int, combined: bool) -> list[float]:
        if self._goal.measure == "bytes":
            return self.sizes(first, end, combined)
        arriving = self.arriving(first, end, combined)
        if self._goal.measure == "complexity" and not self.traits.ordered:
            return [self._f(records) if records else 0 for records in arriving]
        return arriving

    def held(self, first: int, end: int, combined: bool) -> dict[int, float]:
        cells = slice(self._offsets[first], self._offsets[end])
        records = (self._cell_reduced if combined else self._cell_records)[cells]
        if self._one_node:
            return {0: sum(records)}
        if end - first == 1:
            return dict(zip(self._nodes[cells], records))
        held: dict[int, float] = {}
        for node, count in zip(self._nodes[cells], records):
            held[node] = held.get(node, 0) + count
        return held

    def most_local(self, first: int, end: int, combined: bool) -> float:
        """The local records if each of these keys went to the node that holds most of it."""
        records, edges = (
            self._cell_reduced if combined else self._cell_records,
            self._offsets[first : end + 1],
        )
        return sum(max(records[low:high]) for low, high in zip(edges, edges[1:]) if low < high)

    def cells(self, first: int, end: int) -> int:
        return self._offsets[end] - self._offsets[first]

    def piece(self, first: int, end: int, parts: int = 1) -> Piece:
        """Weigh `keys[first:end]`, or one of its equal `parts`."""
        held = self.held(first, end, combined=False)
        records = sum(held.values())
        unit = Unit(
            b"",
            0,
            records=tidy(records / parts),
            reduced=tidy(sum(self._reduced[first:end]) / parts),
            keys=end - first,
            share=_tidy_share(max(held.values()) / records) if records else 1,
            holders=max(len(list(filter(None, held.values()))), 1),
            key=self.keys[first] if end - first == 1 else None,
        )
        # Decided on the rounded figures, because those are what the tasks will decide on.
        combined = self.shrinks and reduces_locally(self._goal.combine, self._f, unit, merging=False)
        if combined:
            held = self.held(first, end, combined)
        if parts > 1:
            held = {node: count / parts for node, count in held.items()}
        load = sum(self.loads(first, end, combined)) / parts
        if (
            self.traits.ordered and self._goal.measure == "complexity"
        ):  # rows are sorted by the unit, not by the key
            load = self._f(load)
        unit = unit._replace(arriving=unit.reduced if combined else unit.records, load=tidy(load))
        return Piece(first, end, unit, held, load, sum(self.sizes(first, end, combined)) / parts, combined)

    def _by_key(self, column: list[float]) -> list[float]:
        if self._one_node and len(column) == len(self.keys):
            return column
        before = list(map([0, *accumulate(column)].__getitem__, self._offsets))
        return list(map(sub, before[1:], before))


def _tidy_share(share: float) -> float:
    rounded = round(share, 4)
    return 1 if rounded == 1 else rounded
