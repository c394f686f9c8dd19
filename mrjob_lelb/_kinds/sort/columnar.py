"""From Parquet to Parquet in columns, with no text between. The rows get the order that their lines would.

A line is its fields in turn, so the ties that it breaks are broken by each column's texts in turn. Only a
column's distinct values are spelled, and their ranks are packed into integers, which Arrow sorts quickly.
"""

from __future__ import annotations

from itertools import chain
from typing import Any, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.columns import Array, grouped, lines_of, ranges_of
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.spill import gathered
from mrjob_lelb._io.formats.parquet import record_batches
from mrjob_lelb._io.splits import Chunk, batches
from mrjob_lelb._io.tables import typed
from mrjob_lelb._kinds.sort import doubts
from mrjob_lelb._kinds.sort.arrow import encoded, end_to_end
from mrjob_lelb._kinds.sort.kernel import SortKernel

_INT64 = 1 << 63


class ParquetSortKernel(SortKernel):
    """Blocks are Arrow streams. Where text is written, or rows are dropped, lines serve as well."""

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        is_plain = not (self._unique or self._order.reverse or spec.code.twin == "stdlib")
        self._in_columns = spec.output.format == "parquet" and is_plain
        self._cuts = pa.array(self._routing.cuts, pa.binary())

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        if not self._in_columns:
            super().map(chunks, sender)
            return
        spec, width = self.spec, 0
        split = spec.splits[sender.split]
        read = record_batches(self.context.files, spec.sources, split.spans, spec.budget.batch)
        for some in gathered(read, lambda batch: batch.nbytes, spec.budget.map_buffer // 2):
            table = pa.Table.from_batches(some).combine_chunks()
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
        for unit, blocks in delivery.units():
            groups = gathered(blocks, lambda block: len(block.payload), self.spec.budget.reduce_buffer)
            first = next(groups)
            if sum(len(block.payload) for block in first) < self.spec.budget.reduce_buffer:
                table = pa.concat_tables(map(_unpacked, first)).combine_chunks()
                first.clear()
                table = table.take(self._sorted_places(table))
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
        starts = self._key_columns(table)
        needed = max(map(len, self._routing.cuts), default=0) - sum(map(_shortest, starts))
        for place in range(table.num_columns):
            if needed <= 0 and starts:
                break
            texts, indices = _spelled(table, place)
            starts.append(texts.take(indices))
            needed -= _shortest(texts)
        return end_to_end(starts)

    def _key_columns(self, table: Any) -> list[Array]:
        return [keys.take(indices) for keys, indices in self._distinct_keys(table)]

    def _distinct_keys(self, table: Any) -> Iterator[tuple[Array, Array]]:
        for key, encode in zip(self._order.keys, self._order.encoders):
            beyond = key.field > table.num_columns  # the driver refuses it
            values, indices = _distinct(
                pa.nulls(len(table)) if beyond else table.column(key.field - 1).chunk(0)
            )
            yield encoded(key, encode, typed.texts(values)), indices

    def _sorted_places(self, table: Any) -> Array:
        """Sort by as many ranks as one integer holds, and go on with its own rank while rows tie."""
        packed, size = pa.repeat(pa.scalar(0, pa.int64()), len(table)), 1
        ties = (_spelled(table, place) for place in range(table.num_columns))
        for texts, indices in chain(self._distinct_keys(table), ties):
            if len(texts) == 1:
                continue
            if size * len(texts) >= _INT64:
                distinct = packed.dictionary_encode()
                if len(distinct.dictionary) == len(table):
                    break
                packed, size = _ranks(distinct.dictionary).take(distinct.indices), len(distinct.dictionary)
            packed = pc.add(
                pc.multiply(packed, pa.scalar(len(texts), pa.int64())), _ranks(texts).take(indices)
            )
            size *= len(texts)
        return pc.array_sort_indices(packed)

    def _name_bad_row(self, chunks: Iterable[Chunk]) -> None:
        for batch in batches(chunks, self.spec.budget.batch):
            with batch.naming_rows():
                self._engine.sort(batch.data)


def _distinct(column: Array) -> tuple[Array, Array]:
    """Values, and each row's place among them. Where Arrow cannot tell equal ones safely, each is its own."""
    kind = column.type
    if (
        pa.types.is_integer(kind)
        or pa.types.is_temporal(kind)
        or kind in (pa.string(), pa.large_string(), pa.bool_())
    ):
        found = column.dictionary_encode("encode")
        return found.dictionary, found.indices
    return column, pa.array(range(len(column)), pa.int32())


def _spelled(table: Any, place: int) -> tuple[Array, Array]:
    """A column's distinct fields as its lines have them, with the comma that follows, and each row's."""
    values, indices = _distinct(table.column(place).chunk(0))
    is_last = place == table.num_columns - 1
    texts = lines_of(typed.joined_as_lines([values] if is_last else [values, None]))
    if len(texts) < len(table):
        return texts, indices
    found = texts.take(indices).dictionary_encode()
    return found.dictionary, found.indices


def _ranks(values: Array) -> Array:
    """From 0, and the same for equal values."""
    return pc.subtract(pc.rank(values, tiebreaker="dense").cast(pa.int64()), pa.scalar(1, pa.int64()))


def _shortest(texts: Array) -> int:
    return int(pc.min(pc.binary_length(texts)).as_py())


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
