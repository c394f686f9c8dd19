"""Merge Sort: the local reduce sorts a run, and the final reduce merges the runs of a unit."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cached_property
from itertools import groupby
from types import ModuleType
from typing import Iterable, Iterator

from mrjob_lelb._core.budget import ROW_OVERHEAD, gathered
from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.combiner import ConditionalCombiner
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import Kernel, Seen
from mrjob_lelb._engine.native import native_twin
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.ranges import RangeRouter
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.spill import packed, sorted_in_runs
from mrjob_lelb._io.splits import BadRow, Batch, Chunk, batches
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.tables.fields import Fields
from mrjob_lelb._io.writing.rows import first_lines
from mrjob_lelb._tables.kernel import note_wide_rows
from mrjob_lelb._tables.sort import checks
from mrjob_lelb._tables.sort.order import Order
from mrjob_lelb._text.sort.stdlib import Engine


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
        self._held: dict[int, list[tuple[bytes | memoryview, int]]] = defaultdict(list)
        self._held_bytes = 0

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
        if self.spec.limit.pushed_down and self.spec.limit.stop is not None:
            self._hold(self._first_rows(remaining, self.spec.limit.stop))
        for batch in remaining:
            with batch.naming_rows():
                self.tally["input_records"] += self._hold(batch.data)
            if self._held_bytes >= buffer_bytes:
                self._flush(sender, combiner)
        self._flush(sender, combiner)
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
        records: Counter[bytes] = Counter()
        sizes: Counter[bytes] = Counter()
        key_of = self._order.without_ties if self._unique else self._order.key or bytes
        for batch in batches(chunks, self.spec.budget.batch):
            for line, count in Counter(batch.data.split(b"\n")[:-1]).items():
                try:
                    key = key_of(line)
                except BadRow:  # a window may start inside quotes; a map names a row that is really bad
                    continue
                records[key] += count
                sizes[key] += count * (len(line) + 1)
        return Seen(records, sizes)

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

    def _hold(self, data: bytes) -> int:
        total = 0
        for number, lines, rows in self._engine.partition(data) if data else ():
            for unit, share in self._router.shares(number, rows):  # only copies of one line are shared
                self._held[unit].append(
                    (lines if share == rows else lines[: len(lines) // rows * share], share)
                )
            self._held_bytes += len(lines) + 256  # the slice's own size
            total += rows
        return total

    def _flush(self, sender: Sender, combiner: ConditionalCombiner) -> None:
        for unit in sender.remote_first(self._held):
            for slices in gathered(self._held.pop(unit), lambda held: len(held[0]), self.spec.budget.batch):
                data = b"".join([lines for lines, _ in slices])
                rows = sum(rows for _, rows in slices)
                if combiner.wants(unit):
                    data = self._engine.sort(data)
                    if self._unique:
                        before, rows = rows, data.count(b"\n")
                        combiner.observe(unit, before, rows)
                sender.send(Block(unit, rows, data))
        combiner.flushed()
        self._held_bytes = 0

    def _sorted(self, blocks: Iterable[Block]) -> Iterator[tuple[bytes, int]]:
        spill = self.new_spill()
        whole = sorted_in_runs(blocks, self._engine.sort, spill, self.spec.budget.reduce_buffer)
        if whole:
            return iter([(whole[0], whole[0].count(b"\n")) if self._unique else whole])
        lines = spill.merged(self._order.key)
        if self._unique:
            lines = (next(alike) for _, alike in groupby(lines, self._order.without_ties))
        return packed(lines, self.spec.budget.batch)
