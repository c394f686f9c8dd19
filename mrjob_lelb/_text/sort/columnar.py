"""From Parquet to Parquet in columns, with no text between."""

from __future__ import annotations

from functools import cached_property
from itertools import chain
from typing import Any, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.columns import Array, grouped, ranges_of
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.spill import gathered
from mrjob_lelb._io.formats.parquet import record_batches
from mrjob_lelb._io.splits import Chunk, batches
from mrjob_lelb._io.tables import typed
from mrjob_lelb._text.sort import doubts
from mrjob_lelb._text.sort.arrow import encoded, end_to_end
from mrjob_lelb._text.sort.kernel import SortKernel
from mrjob_lelb._text.sort.ranks import Coded, coded, in_order, spelled


class ParquetSortKernel(SortKernel):
    """Blocks are Arrow streams. Where text is written, or rows are dropped, it sorts lines as any other."""

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        is_plain = not (self._unique or self._order.reverse or spec.code.twin == "stdlib")
        self._in_columns = spec.output.format == "parquet" and is_plain

    @cached_property
    def _cuts(self) -> Array:
        return pa.array(self._routing.cuts, pa.binary())

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        if not self._in_columns:
            super().map(chunks, sender)
            return
        spec, width = self.spec, 0
        split = spec.splits[sender.split]
        read = record_batches(self.context.files, spec.sources, split.spans, spec.budget.batch)
        for some in gathered(read, lambda batch: batch.nbytes, spec.budget.map_buffer // 3):
            table = _narrowed(pa.Table.from_batches(some)).combine_chunks()
            some.clear()
            if not width:
                doubts.count_first_rows(self._order, typed.as_lines(table[:100]), self.tally)
            width = table.num_columns
            try:
                self._send(table, sender)
            except ValueError:
                self._name_bad_row(chunks)
                raise
            self.tally["input_records"] += len(table)
        self.tally.update(records=self.tally["input_records"], input_bytes=split.size)
        doubts.count_keys(self._order, range(1, width + 1), self.tally)

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        if not self._in_columns:
            super().reduce(delivery, parts)
            return
        schema = self.spec.output.load_rows().table(b"").schema
        room = self.spec.budget.reduce_buffer // 2  # integers grow again
        for unit, blocks in delivery.units():
            groups = gathered(blocks, lambda block: len(block.payload), room)
            first = next(groups)
            if sum(len(block.payload) for block in first) < room:
                table = _joined([_unpacked(block) for block in _emptied(first)], schema)
                table = in_order(table, self._keys(table)).cast(schema)
                if not parts.rows:
                    doubts.count_top_row(self._order, unit, typed.as_lines(table[:1])[:-1], self.tally)
                parts.write_table(table, unit)
                continue
            # It outgrows the memory, and runs on disk are lines.
            waiting = (block for group in chain([first], groups) for block in _emptied(group))
            as_lines = (block._replace(payload=typed.as_lines(_unpacked(block))) for block in waiting)
            for data, rows in self._sorted(as_lines):
                parts.write(data, rows, unit)

    def _send(self, table: Any, sender: Sender) -> None:
        order, ranges = grouped(ranges_of(self._routing_keys(table), self._cuts))
        table = table.take(order) if len(ranges) > 1 else table
        slices: dict[int, list[Any]] = {}
        for number, start, rows in ranges:
            for unit, share in self._routing.shares(number, rows):
                slices.setdefault(unit, []).append(table.slice(start, share))
                start += share
        for unit in sender.remote_first(slices):
            for rows_of_unit in slices.pop(unit):
                sender.send(Block(unit, len(rows_of_unit), _packed(rows_of_unit)))

    def _routing_keys(self, table: Any) -> Array:
        """As much of each row's key as the longest cut has."""
        starts = self._keys(table)
        longest_cut = max(map(len, self._routing.cuts), default=1)
        for number in range(table.num_columns):
            if sum(pc.min(pc.binary_length(start.values)).as_py() for start in starts) >= longest_cut:
                break
            starts.append(spelled(table, number))
        return end_to_end([start.expanded() for start in starts])

    def _keys(self, table: Any) -> list[Coded]:
        keys = []
        for key, encode in zip(self._order.keys, self._order.encoders):
            is_there = key.field <= table.num_columns  # if not, the driver refuses the result
            values, places = coded(table.column(key.field - 1).chunk(0) if is_there else pa.nulls(len(table)))
            keys.append(Coded(encoded(key, encode, typed.texts(values)), places))
        return keys

    def _name_bad_row(self, chunks: Iterable[Chunk]) -> None:
        for batch in batches(chunks, self.spec.budget.batch):
            with batch.naming_rows():
                self._engine.sort(batch.data)


def _narrowed(table: Any) -> Any:
    """Most integers fit in far fewer than 64 bits, and then travel so."""
    columns = []
    for column in table.columns:
        ends = pc.min_max(column).as_py().values() if column.type == pa.int64() else None
        bits = max(abs(end or 0) for end in ends).bit_length() if ends else 64
        columns.append(column.cast("int16" if bits < 16 else "int32", safe=False) if bits < 32 else column)
    return pa.table(columns, names=table.column_names)


def _joined(tables: list[Any], schema: Any) -> Any:
    if any(table.schema != tables[0].schema for table in tables):
        tables = [table.cast(schema) for table in tables]
    return pa.concat_tables(tables).combine_chunks()


def _packed(table: Any) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _unpacked(block: Block) -> Any:
    return pa.ipc.open_stream(block.payload).read_all()


def _emptied(blocks: list[Block]) -> Iterator[Block]:
    while blocks:
        yield blocks.pop()
