"""Group: the local reduce and the final reduce both merge the cells that have one key."""

from __future__ import annotations

import tempfile
from collections import Counter
from itertools import chain
from typing import Iterable, Iterator

from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.combiner import ConditionalCombiner
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import TOP_KEYS, Kernel, Seen
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.spill import gathered
from mrjob_lelb._io.splits import BadRow, Batch, Chunk, batches
from mrjob_lelb._io.tables.stdlib import Fields
from mrjob_lelb._tables.group.grouping import BadNumber, Grouping
from mrjob_lelb._tables.group.result import Result
from mrjob_lelb._tables.group.routing import Routing
from mrjob_lelb._tables.group.stdlib import Cells, Rows
from mrjob_lelb._tables.keyed.keys import KEY_END, readable

_KEY_OVERHEAD = 128  # of a key in a Python list and set
_FIELD_BYTES = 8  # about what a count or a state takes


class GroupKernel(Kernel):
    """The plan cuts the cells into ranges, so a hot group is spread over reducers by its values."""

    twins = "mrjob_lelb._tables.group"

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        twin = self.load_twin(spec)
        self.name = twin.NAME
        self._grouping = Grouping(spec.plan.key, spec.code.settings, lenient=bool(spec.sample))
        self._fields: Fields = twin.Fields(self._grouping.table, self._grouping.wanted)
        self._rows: type[Rows] = twin.Rows
        self._cells: type[Cells] = twin.Cells

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        grouping, budget = self._grouping, self.spec.budget
        combiner, routing = ConditionalCombiner(self.spec), Routing(self.spec.plan, sender.split)
        tables: Iterator[Rows] = map(self._read, batches(chunks, budget.batch))
        if self.spec.limit.pushed_down and self.spec.limit.stop:
            tables = self._of_first_groups(tables, self.spec.limit.stop)
        for cells, reduced in self._as_cells(filter(len, tables), combiner):
            self._send(cells, reduced, routing, combiner, sender)
        if not grouping.keys and sender.split == 0:  # as in SQL, even no rows make one group
            for unit, _, _ in routing.deal(routing.range_of(KEY_END), 1):
                sender.send(Block(unit, 1, b"\n".join([KEY_END, b"0", *grouping.no_states, b""])))
                self.tally["records"] += 1
        self.tally.update(f"field {field}" for field in self._fields.found)
        self.tally.update(f"number {field}" for field in grouping.numbers_in)
        self.tally.update(f"unread {field}" for field in grouping.unread_digits_in)

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        with tempfile.TemporaryDirectory(dir=self.context.scratch) as scratch:
            result = Result(self, self._grouping, parts, delivery.reducer, scratch)
            largest: Counter[bytes] = Counter()  # a group's rows add up, since it may go on in the next cells
            for unit, blocks in delivery.units():
                if parts.full:
                    break
                for cells in self._in_order(blocks):
                    result.add(cells, unit)
                    largest.update({group: rows for rows, group in cells.largest_groups(TOP_KEYS)})
                    largest = Counter(dict(largest.most_common(TOP_KEYS)))
            result.finish()
        if self._grouping.keys:
            self.note_keys((rows, readable(group)) for group, rows in largest.items())

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        records: Counter[bytes] = Counter()
        for batch in batches(chunks, self.spec.budget.batch):
            records.update(self._read(batch).cell_keys())
        fields = _FIELD_BYTES * (1 + len(self._grouping.folds))
        return Seen(records, {key: count * (len(key) + fields) for key, count in records.items()})

    def _read(self, batch: Batch) -> Rows:
        with batch.naming_rows():
            try:
                rows = self._rows.read(self._grouping, self._fields, batch.data)
            except BadNumber as error:
                texts = Fields(self._grouping.table, [error.field]).lists(batch.data)[0]
                raise BadRow(batch.data.split(b"\n")[texts.index(error.text)], str(error)) from None
        self.tally.update(input_records=len(rows), records=rows.cell_count)
        return rows

    def _of_first_groups(self, tables: Iterator[Rows], keep: int) -> Iterator[Rows]:
        """Hive's rule: every row of the first `keep` groups so far. If those do not fit, all rows pass."""
        first: list[bytes] = []
        for rows in tables:
            if len(first) == keep:
                rows = rows.up_to(first[-1])
            first = sorted({*first, *rows.distinct_groups()})[:keep]
            yield rows.up_to(first[-1]) if len(first) == keep else rows
            if sum(map(len, first)) + _KEY_OVERHEAD * len(first) > self.spec.budget.reduce_buffer:
                break
        yield from tables

    def _as_cells(
        self, tables: Iterable[Rows], combiner: ConditionalCombiner
    ) -> Iterator[tuple[Cells, bool]]:
        """Each with whether it is reduced. Cells that are far smaller than their rows wait for more."""
        buffer = self.spec.budget.combining_buffer
        waiting: list[Cells] = []
        for held in gathered(tables, lambda rows: rows.size, buffer):
            rows, reduces = self._rows.joined(held), combiner.wants_most
            held.clear()
            waiting.append(rows.cells(reduces))
            if not reduces or sum(cells.size for cells in waiting) > buffer // 3:
                yield self._merged(waiting), reduces
        if waiting:
            yield self._merged(waiting), True

    def _merged(self, tables: list[Cells]) -> Cells:
        """Empties `tables`."""
        cells, several = self._cells.joined(tables), len(tables) > 1
        tables.clear()
        return cells.reduced() if several else cells

    def _send(
        self, cells: Cells, reduced: bool, routing: Routing, combiner: ConditionalCombiner, sender: Sender
    ) -> None:
        units: dict[int, list[Cells]] = {}
        for number, own in cells.by_range(routing.cuts):
            for unit, start, end in routing.deal(number, len(own)):
                units.setdefault(unit, []).append(own[start:end])
        for unit in sender.remote_first(units):
            own = self._cells.joined(units.pop(unit))
            if reduced or combiner.wants(unit):
                own = own if reduced else own.reduced()
                combiner.observe(unit, own.total, len(own))
            sender.send(Block(unit, len(own), own.encode()))
        combiner.flushed()

    def _in_order(self, blocks: Iterable[Block]) -> Iterator[Cells]:
        """A unit's cells, reduced and sorted. Of several tables, two neighbours may share a key."""
        grouping, limit = self._grouping, self.spec.budget.reduce_buffer
        spill = self.new_spill()
        held: list[Cells] = []
        tables = (self._cells.decode(grouping, block.payload, block.rows) for block in blocks)
        for more in gathered(tables, lambda cells: cells.size, limit // 2):
            if held and held[0].size >= limit:
                spill.add_slices(_as_lines(held.pop().sorted()))
            held = [self._cells.joined(held + more).reduced()]
            more.clear()
        if not spill:
            yield held.pop().sorted()
            return
        spill.add_slices(_as_lines(held.pop().sorted()))
        for lines in gathered(spill.merged(None), len, self.spec.budget.batch // 4):
            payload = b"\n".join([*chain(*zip(*(line.split(b"\t") for line in lines))), b""])
            yield self._cells.decode(grouping, payload, len(lines)).reduced().sorted()


def _as_lines(cells: Cells, at_once: int = 4096) -> Iterator[bytes]:
    """A line for each cell, with tabs between its fields."""
    for start in range(0, len(cells), at_once):
        some = cells[start : start + at_once]
        fields = some.encode().split(b"\n")[:-1]
        yield b"".join([b"\t".join(fields[place :: len(some)]) + b"\n" for place in range(len(some))])
