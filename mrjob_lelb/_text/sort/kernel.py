"""Merge Sort: the local reduce sorts a run, and the final reduce merges the runs of a unit."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cached_property
from itertools import chain, groupby
from types import ModuleType
from typing import Iterable, Iterator, Tuple, Union

from mrjob_lelb._core.budget import ROW_OVERHEAD, gathered
from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.combiner import ConditionalCombiner
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import Kernel, Seen
from mrjob_lelb._engine.lines import Lines, items_of
from mrjob_lelb._engine.native import native_twin
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.ranges import RangeRouter
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.splits import BadRow, Batch, Chunk, batches
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.tables.fields import Fields
from mrjob_lelb._io.writing.rows import first_lines
from mrjob_lelb._tables.kernel import note_wide_rows
from mrjob_lelb._tables.sort import checks
from mrjob_lelb._tables.sort.order import Order
from mrjob_lelb._text.sort.stdlib import Engine

_Slice = Tuple[int, Union[bytes, memoryview], int]  # a range's number, some of its lines, and how many
_SLICE_OVERHEAD = 256


class SortKernel(Kernel):
    """Maps cut batches of lines into the plan's ranges, and a reducer sorts one range at a time."""

    twins = "mrjob_lelb._text.sort"

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        self._unique: bool = spec.code.settings["unique"]
        self._order = Order(spec.plan.key, self._unique)
        described = spec.code.settings.get("table")
        self._table = Table.from_json(described) if described else None
        self._engine: Engine = self.load_twin(spec).Engine(self._order, ())
        self.name = self._engine.name

    @classmethod
    def load_twin(cls, spec: Spec) -> ModuleType:
        needs_arrow = spec.plan.key["keys"] or spec.plan.key["reverse"]
        can_be_native = not needs_arrow or native_twin(spec, f"{cls.twins}.arrow")
        return (native_twin(spec, f"{cls.twins}.native") if can_be_native else None) or super().load_twin(
            spec
        )

    @cached_property
    def _router(self) -> RangeRouter:
        """Only a map needs it, and making it takes time for every unit."""
        return RangeRouter(self.spec.plan, deals=not self._unique)

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        self._engine = type(self._engine)(self._order, self._router.cuts)
        combiner = ConditionalCombiner(self.spec, merging=not self._unique)
        # Flushes smaller than what may be in flight keep a store's link busy while the next rows are read.
        buffer_bytes = self.spec.budget.map_buffer // (4 if self.spec.shuffle.overlap else 1)
        remaining = self._checked(batches(chunks, self.spec.budget.batch))
        first = b""
        if self.spec.limit.pushed_down and self.spec.limit.stop is not None:
            first = self._first_rows(remaining, self.spec.limit.stop)
        slices = chain([list(self._engine.partition(first))] if first else [], map(self._sliced, remaining))
        for held in gathered(slices, lambda own: sum(len(s[1]) + _SLICE_OVERHEAD for s in own), buffer_bytes):
            self._flush(held, sender, combiner)
        self.tally["records"] = self.tally["input_records"]
        if self._table:
            self.findings.update(checks.of_map(self._order, self._engine.fields.found))

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        for unit, blocks in delivery.units():
            if parts.full:
                return
            for data, rows in self._sorted(blocks):
                first = data[: data.index(b"\n") + 1]
                if not parts.rows and self._table:
                    self.findings.update(checks.of_top_row(unit, first[:-1]))
                if rows > 1 and len(first) * rows == len(data) and data.endswith(b"\n" + first):
                    self.note_keys([(rows, first[:-1])])
                parts.write(data, rows, unit)

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        key_of = self._order.without_ties if self._unique else self._order.key or bytes

        def sightings() -> Iterator[tuple[bytes, int, int]]:
            for batch in batches(chunks, self.spec.budget.batch):
                for line, count in Counter(batch.data.split(b"\n")[:-1]).items():
                    try:
                        yield key_of(line), count, len(line) + 1
                    except BadRow:  # a window may start inside quotes; a map names a row that is really bad
                        continue

        return Seen.of(sightings())

    def _checked(self, some: Iterator[Batch]) -> Iterator[Batch]:
        """Of a table, look at the first rows' keys, and at each batch's widths once it has been read."""
        table, order = self._table, self._order
        for number, batch in enumerate(some):
            if table and not number:
                first = b"".join(line + b"\n" for line in batch.data.split(b"\n", checks.FIRST_ROWS)[:-1])
                with batch.naming_rows():
                    texts = Fields(order.table, [key.field for key in order.keys]).texts(first)
                self.findings.update(checks.of_first_rows(order, texts))
            yield batch
            if table and table.header:
                note_wide_rows(self, self._engine.fields, batch, table.width)

    def _first_rows(self, remaining: Iterator[Batch], keep: int) -> bytes:
        """The rows that can be among the first `keep`. Stops reading once they outgrow the buffer."""
        kept: list[bytes] = []
        rows = size = 0
        last: bytes | None = None
        for batch in remaining:
            with batch.naming_rows():
                if last is None:
                    found = self._engine.sort(batch.data)
                    read = batch.data.count(b"\n")
                else:  # a row with the last key is that very line, so it adds nothing
                    found, read = self._engine.below(batch.data, last)
            self.tally["input_records"] += read
            kept.append(found)
            rows, size = rows + found.count(b"\n"), size + len(found)
            full = size + rows * ROW_OVERHEAD > self.spec.budget.reduce_buffer
            if rows >= keep and (last is None or rows >= 2 * keep or full):
                best, rows = self._best(kept, keep)
                kept, size = [best], len(best)
                if rows == keep:
                    last = (self._order.key or bytes)(best[best.rfind(b"\n", 0, -1) + 1 : -1])
            if size + rows * ROW_OVERHEAD > self.spec.budget.reduce_buffer * 0.75:
                break
        return self._best(kept, keep)[0] if rows > keep else b"".join(kept)

    def _best(self, kept: list[bytes], keep: int) -> tuple[bytes, int]:
        data = self._engine.sort(b"".join(kept))
        rows = min(data.count(b"\n"), keep)
        return first_lines(data, rows), rows

    def _sliced(self, batch: Batch) -> list[_Slice]:
        with batch.naming_rows():
            slices = list(self._engine.partition(batch.data)) if batch.data else []
        self.tally["input_records"] += sum(rows for _, _, rows in slices)
        return slices

    def _flush(self, held: list[list[_Slice]], sender: Sender, combiner: ConditionalCombiner) -> None:
        """It empties `held`."""
        units: dict[int, list[tuple[bytes | memoryview, int]]] = defaultdict(list)
        for number, lines, rows in chain.from_iterable(held):
            for unit, share in self._router.shares(number, rows):  # only copies of one line are shared
                units[unit].append((lines if share == rows else lines[: len(lines) // rows * share], share))
        for slices_of_a_batch in held:
            slices_of_a_batch.clear()
        for unit in sender.remote_first(units):
            for slices in gathered(units.pop(unit), lambda own: len(own[0]), self.spec.budget.batch):
                data = b"".join([lines for lines, _ in slices])
                rows = sum(rows for _, rows in slices)
                if combiner.wants(unit):
                    data = self._engine.sort(data)
                    if self._unique:
                        before, rows = rows, data.count(b"\n")
                        combiner.observe(unit, before, rows)
                sender.send(Block(unit, rows, data))
        combiner.flushed()

    def _sorted(self, blocks: Iterable[Block]) -> Iterator[tuple[bytes, int]]:
        """A unit's lines in order, in slices, each with its number of rows."""

        def weight(block: Block) -> int:
            return len(block.payload) + block.rows * ROW_OVERHEAD

        runs, budget = self.new_runs(), self.spec.budget
        for group in gathered(blocks, weight, budget.reduce_buffer):
            fits = not runs and sum(map(weight, group)) < budget.reduce_buffer
            data, rows = b"".join([block.payload for block in group]), sum(block.rows for block in group)
            group.clear()
            data = self._engine.sort(data)
            if fits:
                yield data, data.count(b"\n") if self._unique else rows
                return
            runs.add(Lines.read([data], self._order.key))
            del data
        lines = items_of(runs.merged())
        if self._unique:
            lines = (next(alike) for _, alike in groupby(lines, self._order.without_ties))
        for some in gathered(lines, lambda line: len(line) + ROW_OVERHEAD, budget.batch):
            yield Lines(some).text(), len(some)
