"""A join in the reducers. Maps send both sides by key, and deal the rows of a split key over its grid."""

from __future__ import annotations

from collections import Counter
from itertools import islice
from typing import Iterable, Iterator, Sequence

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import TOP_KEYS, Seen
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.runs import cut_to_size, joined
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.splits import Chunk
from mrjob_lelb._tables.join.grid import grids_of
from mrjob_lelb._tables.join.joiner import Joiner, Output
from mrjob_lelb._tables.join.joining import LEFT, RIGHT, SIDES
from mrjob_lelb._tables.join.kernel import JoinKernel
from mrjob_lelb._tables.join.survey import rows_out_per_row
from mrjob_lelb._tables.keys import readable
from mrjob_lelb._tables.rows import Rows

#: A block's last byte is its tag: its side, plus this if its rows have a null in their key.
NULL_KEYS = 2
_NOTABLE_WEIGHT = 0.02  # of the planned load


class ShuffleKernel(JoinKernel):
    """Whether a split key has a match cannot be seen in one piece. So each map tells all reducers."""

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        self._grids = grids_of(spec.plan, spec.code.settings["hot"], self._joining.pairs)
        self._dealt: Counter[tuple[int, int]] = Counter()  # rows, by unit and tag

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        budget, by_unit = self.spec.budget, self._rows.router(self.spec.plan)
        # A whole buffer is routed at once: of a single batch, each unit would get only a few rows.
        for buffer in gathered(self._tagged(chunks), lambda each: each[1].size, budget.map_buffer):
            by_tag = {tag: [rows for own, rows in buffer if own == tag] for tag in sorted(dict(buffer))}
            buffer.clear()
            for tag, some in by_tag.items():
                units = dict(by_unit(joined(some)))
                for unit in sender.remote_first(units):
                    for rows in cut_to_size(units.pop(unit), budget.batch):
                        self._send(unit, tag, rows, sender)
        # For each side, the split keys that it had, each by its last unit.
        self.notice["found"] = [sorted(unit for unit, tag in self._dealt if tag == side) for side in SIDES]
        if sender.split == 0:
            grids = {grid.units[0]: grid for grid in self._grids.values()}.values()
            self.findings["grids"] = [[len(grid.units) // grid.columns, grid.columns] for grid in grids]

    def _tagged(self, chunks: Iterable[Chunk]) -> Iterator[tuple[int, Rows]]:
        for side, batch in self._batches(chunks):
            for tag, rows in zip((side, side + NULL_KEYS), self._read(side, batch)):
                self.tally["records"] += len(rows)
                if rows:
                    yield tag, rows

    def _send(self, unit: int, tag: int, rows: Rows, sender: Sender) -> None:
        """A split key's rows go out in equal shares, of which those with a row more take turns."""
        grid, turn = self._grids.get(unit), sender.split + self._dealt[unit, tag]
        shares: Sequence[Sequence[int]] = [[unit]]
        if grid:
            self._dealt[unit, tag] += len(rows)
            if tag == RIGHT and not self._joining.pairs:  # that there are any is all that matters
                return
            shares = grid.shares(tag) if tag < NULL_KEYS else [[piece] for piece in grid.units]
        each, spare = divmod(len(rows), len(shares))
        for place in range(min(len(rows), len(shares))):
            start, end = (at * each + min(at, spare) for at in (place, place + 1))
            payload, units = rows[start:end].encode() + bytes([tag]), shares[(turn + place) % len(shares)]
            self.tally["records"] += (end - start) * (len(units) - 1)
            for receiver in units:
                sender.send(Block(receiver, end - start, payload))

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        output = Output(self, self._twin, self._joining, parts)
        joiner = Joiner(self, self._twin, output, self._joining.pairs, self._alone_to(output))
        found = [{unit for notice in delivery.notices for unit in notice["found"][side]} for side in SIDES]
        self.figures["has_prediction"] = not self._is_weighted()
        watched = self._hot_keys_of(delivery.reducer)
        for unit, blocks in delivery.units():
            counts = dict.fromkeys(watched.get(unit, ()), 0)
            with joiner.spool() as left, joiner.spool() as right:
                sides = [left, right]
                for block in blocks:
                    tag, rows = block.payload[-1], self._rows.decode(block.payload)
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
        sampled = (
            (side, row) for side, batch in self._batches(chunks) for row in self._readers[side].sampled(batch)
        )
        seen = Seen.of(
            (key, 1, size)
            for side, (key, size, can_match) in sampled
            if can_match or self._joining.alone[side] is False
        )
        records, sizes = dict(seen.records), dict(seen.sizes)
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
