"""Counts as columns, so that any stretch of keys can be weighed as one lot."""

from __future__ import annotations

from itertools import accumulate, chain
from operator import sub
from typing import NamedTuple, Sequence

from mrjob_lelb._core.mlsr import reduces_locally
from mrjob_lelb._core.plan import Unit
from mrjob_lelb._planning.counts import Counts
from mrjob_lelb._planning.figures import tidy, tidy_share
from mrjob_lelb._planning.goal import PAIRS, Goal

_WELL_SEEN = 3  # sightings; a key with fewer may be in the sample by mere chance


class Lot(NamedTuple):
    """What the planner moves as a whole: `keys[first:end]`, or one of the equal pieces of a key."""

    first: int
    end: int
    unit: Unit  # its figures, with no start or reducer yet
    held: dict[int, float]  # the arriving records, by the node that sends them
    load: float
    size: float  # the arriving bytes
    combined: bool  # whether the maps will reduce it locally
    pieces: int = 1  # into how many its key is split


class Columns:
    """The counts of `keys`, in that order. Whole-column operations keep a large sample quick."""

    def __init__(self, counts: Counts, goal: Goal, keys: Sequence[bytes]) -> None:
        self.keys = keys
        self.traits = counts.traits
        self.fraction = counts.fraction or 1
        # A bare table does not say what a local reduce would leave.
        self.shrinks = self.traits.shrinks and counts.fraction is not None and goal.combine != "never"
        self._goal = goal
        self._f = goal.cost(self.traits)
        self._rows = list(map(counts.cells.__getitem__, keys))
        cells = list(chain.from_iterable(map(dict.values, self._rows)))
        self._offsets = [0, *accumulate(map(len, self._rows))]  # where each key's cells start
        self._nodes = list(chain.from_iterable(self._rows))
        self._one_node = len(counts.nodes) == 1
        self._cell_records = [cell.records for cell in cells]
        self._cell_reduced = [cell.reduced for cell in cells]
        self.records = self._by_key(self._cell_records)
        self._reduced = self._by_key(self._cell_reduced)
        self._bytes = self._by_key([cell.bytes for cell in cells])

    def sightings(self, key: int) -> int:
        """How often the sample saw a key."""
        return round(self.records[key] * self.fraction)

    def is_timed(self, key: int) -> bool:
        return self._goal.costs is not None and self.keys[key] in self._goal.costs.key_seconds

    def is_known(self, key: int) -> bool:
        """Whether a key's figures are its own, and not a sign of other keys that the counts leave out."""
        if self.fraction < 1 and self.sightings(key) < _WELL_SEEN:
            return self.is_timed(key)
        shared = sum(cell.records for cell in self._rows[key].values() if cell.keys > 1)
        return shared <= self.records[key] / 2 or self.is_timed(key)

    def arriving(self, first: int, end: int, combined: bool) -> list[float]:
        return (self._reduced if combined else self.records)[first:end]

    def sizes(self, first: int, end: int, combined: bool) -> list[float]:
        if not combined:
            return self._bytes[first:end]
        figures = zip(self._bytes[first:end], self._reduced[first:end], self.records[first:end])
        return [size * reduced / records if records else 0 for size, reduced, records in figures]

    def loads(self, first: int, end: int, combined: bool) -> list[float]:
        """Each key's load, in the goal's measure. Time is in milliseconds."""
        costs = self._goal.costs
        if self._goal.measure == "bytes":
            return self.sizes(first, end, combined)
        arriving = self.arriving(first, end, combined)
        if costs:
            return [
                1000 * costs.key_seconds.get(key, records * costs.rate_at(key))
                for key, records in zip(self.keys[first:end], arriving)
            ]
        if self._goal.measure == PAIRS:
            # A record counts as one more pair, so that keys with no pairs are spread too.
            return [self._pairs(key, records) + records for key, records in enumerate(arriving, first)]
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
        records = self._cell_reduced if combined else self._cell_records
        edges = self._offsets[first : end + 1]
        return sum(max(records[low:high]) for low, high in zip(edges, edges[1:]) if low < high)

    def cells(self, first: int, end: int) -> int:
        return self._offsets[end] - self._offsets[first]

    def lot(self, first: int, end: int, pieces: int = 1) -> Lot:
        """Weigh `keys[first:end]`, or one of its equal `pieces`."""
        sharing = 1 if self.traits.pairwise else pieces  # among how many the records are shared out
        held = self.held(first, end, combined=False)
        records = sum(held.values())
        unit = Unit(
            b"",
            0,
            records=tidy(records / sharing),
            reduced=tidy(sum(self._reduced[first:end]) / sharing),
            keys=end - first,
            share=tidy_share(max(held.values()) / records) if records else 1,
            holders=max(sum(1 for count in held.values() if count), 1),
            key=self.keys[first] if end - first == 1 else None,
        )
        # Decided on the rounded figures, because those are what the tasks will decide on.
        combined = self.shrinks and reduces_locally(self._goal.combine, self._f, unit, merging=False)
        if combined:
            held = self.held(first, end, combined)
        if sharing > 1:
            held = {node: count / sharing for node, count in held.items()}
        if self._goal.measure == "complexity" and (self.traits.ordered or sharing > 1):
            load = self._f(sum(held.values()))  # such a lot is reduced as one group
        else:
            load = sum(self.loads(first, end, combined)) / pieces
        unit = unit._replace(arriving=unit.reduced if combined else unit.records, load=tidy(load))
        size = sum(self.sizes(first, end, combined)) / sharing
        return Lot(first, end, unit, held, load, size, combined, pieces)

    def _pairs(self, key: int, arriving: float) -> float:
        """Among a key's records. A sighting stands for several records, but is no sign of a pair by itself.

        Light keys that were counted as one are taken to be of equal size.
        """
        if not arriving:
            return 0
        keys = max(cell.keys for cell in self._rows[key].values())
        one_sighting = max(arriving / self.records[key] / self.fraction, 1)
        return arriving * max(arriving / max(keys, 1) - one_sighting, 0) / 2

    def _by_key(self, column: list[float]) -> list[float]:
        """Sum a column of cells over each key's nodes."""
        if self._one_node and len(column) == len(self.keys):
            return column
        running = [0, *accumulate(column)]
        before = list(map(running.__getitem__, self._offsets))
        return list(map(sub, before[1:], before))
