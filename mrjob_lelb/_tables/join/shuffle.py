"""A join in the reducers."""

from __future__ import annotations

from collections import Counter
from itertools import islice
from typing import Iterable

from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import TOP_KEYS, Seen
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.splits import Chunk
from mrjob_lelb._tables.join.grid import grids_of
from mrjob_lelb._tables.join.joiner import Joiner
from mrjob_lelb._tables.join.joining import LEFT, RIGHT, SIDES
from mrjob_lelb._tables.join.kernel import JoinKernel
from mrjob_lelb._tables.join.output import Output
from mrjob_lelb._tables.join.sending import NULL_KEYS, Dealer
from mrjob_lelb._tables.join.survey import keyed_lines, rows_out_per_row
from mrjob_lelb._tables.keyed.keys import readable

_NOTABLE_WEIGHT = 0.02  # of the planned load


class ShuffleKernel(JoinKernel):
    """Whether a split key has a match cannot be seen in one piece. So each map tells all reducers."""

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        self._grids = grids_of(spec.plan, spec.code.settings["hot"], self._joining.pairs)

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        dealer = Dealer(self.spec, self._twin, self._grids, self._joining.pairs, sender)
        for side, batch in self._batches(chunks):
            for tag, rows in zip((side, side + NULL_KEYS), self._read(side, batch)):
                self.tally["records"] += len(rows)
                if len(rows):
                    dealer.add(tag, rows)
        dealer.flush()
        self.tally["records"] += dealer.copies
        self.notice["found"] = [sorted(units) for units in dealer.found]
        if sender.split == 0:
            for grid in {grid.units[0]: grid for grid in self._grids.values()}.values():
                self.tally["grids" if 1 < grid.columns < len(grid.units) else "split keys"] += 1

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        output = Output(self, self._joining, parts)
        joiner = Joiner(self, self._twin, output, self._joining.pairs, self._alone_to(output))
        found = [{unit for notice in delivery.notices for unit in notice["found"][side]} for side in SIDES]
        self.figures["has_prediction"] = not self._is_weighted()
        watched = self._hot_keys_of(delivery.reducer)
        for unit, blocks in delivery.units():
            counts = dict.fromkeys(watched.get(unit, ()), 0)
            with joiner.hold() as left, joiner.hold() as right:
                sides = [left, right]
                for block in blocks:
                    tag, rows = block.payload[0], self._rows.decode(block.payload, 1)
                    for key in counts:
                        counts[key] += rows.count(key)
                    if tag < NULL_KEYS:
                        sides[tag].add(rows)
                    else:
                        output.write_alone(tag - NULL_KEYS, rows)
                self.note_keys((count, readable(key)) for key, count in counts.items() if count)
                grid = self._grids.get(unit)
                if grid:
                    has_key = [grid.units[-1] in found[side] for side in SIDES]
                    joiner.join_one_key(sides, has_key, [grid.has_first_copy(side, unit) for side in SIDES])
                    continue
                # A limit can stop early among the left rows only if it is they that pass by the index.
                indexed = RIGHT if right.size <= left.size or (right.fits and self.spec.limit.cuts) else LEFT
                joiner.join(indexed, sides[indexed], sides[1 - indexed])
        output.finish()

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        """A hot key's row counts for its share of the rows that come out, so those are balanced."""
        records: Counter[bytes] = Counter()
        sizes: Counter[bytes] = Counter()
        for side, batch in self._batches(chunks):
            for key, line, can_match in keyed_lines(self._joining, side, batch.data):
                if can_match or self._joining.alone[side] is False:
                    records[key] += 1
                    sizes[key] += len(key) + (len(line) if side == LEFT or self._joining.pairs else 0)
        for spelled, (left, right) in self.spec.code.settings["hot"].items() if self._joining.pairs else ():
            key, weight = bytes.fromhex(spelled), rows_out_per_row(left, right)
            if key in records:
                records[key], sizes[key] = round(records[key] * weight), round(sizes[key] * weight)
        return Seen(records, sizes)

    def _is_weighted(self) -> bool:
        """Whether the plan counted so many rows that come out that it says little of those that arrive."""
        hot = self.spec.code.settings["hot"].values() if self._joining.pairs else ()
        added = sum((left + right) * (rows_out_per_row(left, right) - 1) for left, right in hot)
        return bool(added > _NOTABLE_WEIGHT * sum(self.spec.plan.predicted_records()))

    def _hot_keys_of(self, reducer: int) -> dict[int, list[bytes]]:
        """By unit, the few keys whose rows it counts for the report. Counting all would slow every join."""
        plan = self.spec.plan
        surveyed = map(bytes.fromhex, self.spec.code.settings["hot"])  # heaviest first
        places = (
            (unit, key)
            for key in dict.fromkeys([*plan.pieces, *surveyed])
            for unit in (plan.pieces[key].units if key in plan.pieces else [plan.unit_of(key)])
            if plan.units[unit].reducer == reducer
        )
        watched: dict[int, list[bytes]] = {}
        for unit, key in islice(places, TOP_KEYS):
            watched.setdefault(unit, []).append(key)
        return watched
