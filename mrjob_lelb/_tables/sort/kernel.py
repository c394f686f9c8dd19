"""The sort of a table that comes as Arrow batches. Its rows stay in their columns."""

from __future__ import annotations

from functools import partial
from itertools import chain, repeat
from typing import Any, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._core.errors import InputError
from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.combiner import ConditionalCombiner
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import Seen
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.ranges import RangeRouter
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.runs import in_key_order, joined
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.arrow.arrays import Array, Coded, coded, concatenated, decoded, firsts_of_runs
from mrjob_lelb._io.arrow.text import csv_rows, texts
from mrjob_lelb._io.splits import Batch, Chunk, batches
from mrjob_lelb._io.tables import Table
from mrjob_lelb._tables.arrow_rows import ArrowRows, ColumnReader, field_in
from mrjob_lelb._tables.kernel import TableKernel
from mrjob_lelb._tables.sort import checks
from mrjob_lelb._tables.sort.arrow import encoded, ranges_by_pieces, sorted_by, spelled, text_keys
from mrjob_lelb._tables.sort.order import Order


class TypedSortKernel(TableKernel):
    """Rows travel without their keys, which are quicker to make again than to send."""

    name = "arrow"
    twins = "mrjob_lelb._tables.sort"

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        self._order = Order(spec.plan.key, spec.code.settings["unique"])
        self._table = Table.from_json(spec.code.settings["table"])
        self._reader = ColumnReader(self._table, range(1, self._table.width + 1))
        self._last_keys: tuple[ArrowRows | None, list[Coded]] = None, []  # of the rows that were read last

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        spec, unique = self.spec, self._order.unique
        router, combiner = RangeRouter(spec.plan, deals=not unique), ConditionalCombiner(spec)

        def without_repeats(unit: int, rows: Any) -> Any:
            if not (unique and combiner.wants(unit)):
                return rows
            reduced = self._sorted(rows)
            combiner.observe(unit, len(rows), len(reduced))
            return reduced

        buffers: Iterator[ArrowRows] = map(self._read, batches(chunks, spec.budget.map_buffer))
        if spec.limit.pushed_down and spec.limit.stop:
            buffers = self._first_rows(buffers, spec.limit.stop)
        for rows in buffers:
            ranges: Any = rows.grouped(self._ranges_of(rows, router.cuts)) if rows else ()
            self.send_by_range(ranges, router, sender, without_repeats)
            combiner.flushed()
        self.tally["records"] = self.tally["input_records"]
        self.findings.update(
            checks.of_map(self._order, range(1, self._table.width + len(self._table.paths) + 1))
        )

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        for unit, blocks in delivery.units():
            for rows in self._in_order(blocks):
                if parts.full:
                    return
                if not parts.rows:
                    self.findings.update(checks.of_top_row(unit, csv_rows(rows[:1].columns)[0].as_py()))
                parts.write(rows.as_piece(), len(rows), unit)

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        read = map(self._read, batches(chunks, self.spec.budget.batch))
        return Seen.of(
            row
            for rows in read
            for row in zip(self._whole_keys(rows, self._has_ties).to_pylist(), repeat(1), rows.row_bytes())
        )

    @property
    def _has_ties(self) -> bool:
        """Whether a row is routed by its line too, and not by its keys alone."""
        return not (self._order.unique or self._order.reverse)

    def _read(self, batch: Batch) -> ArrowRows:
        rows = ArrowRows([_narrowed(decoded(column)) for column in self._reader.read(batch)[0]])
        if not self.tally["input_records"]:
            first = [
                texts(field).fill_null(b"").to_pylist() for field in self._fields(rows[: checks.FIRST_ROWS])
            ]
            self.findings.update(checks.of_first_rows(self._order, first))
        self.tally["input_records"] += len(rows)
        self._last_keys = rows, self._checked_keys(rows, batch)
        return rows

    def _checked_keys(self, rows: ArrowRows, batch: Batch) -> list[Coded]:
        """A value that cannot be read as its key asks is named with its row."""
        try:
            return self._keys(rows)
        except ValueError:
            for encode, field in zip(self._order.encoders, self._fields(rows)):
                for row, text in enumerate(texts(field).fill_null(b"").to_pylist()):
                    try:
                        encode(text)
                    except ValueError as error:
                        raise InputError(str(error), *batch.place_of(row)) from None
            raise

    def _fields(self, rows: ArrowRows) -> list[Array]:
        table = pa.table(list(rows.columns), names=self._table.names)
        return [field_in(self._table, table, key.field) for key in self._order.keys]

    def _keys(self, rows: ArrowRows) -> list[Coded]:
        """`Order.without_ties` of each row, in pieces."""
        order = self._order
        if rows is self._last_keys[0]:
            return self._last_keys[1]
        if not order.keys:
            lines = None if self._has_ties else csv_rows(rows.columns)
            return (
                [] if lines is None else [Coded(text_keys(lines, reverse=True) if order.reverse else lines)]
            )
        fields = map(coded, self._fields(rows))
        return [
            Coded(encoded(key, encode, texts(values).fill_null(order.null)), places)
            for key, encode, (values, places) in zip(order.keys, order.encoders, fields)
        ]

    def _whole_keys(self, rows: ArrowRows, with_ties: bool) -> Array:
        pieces = [key.spread(key.values) for key in self._keys(rows)]
        return concatenated(*pieces, *[csv_rows(rows.columns)] * with_ties)

    def _ranges_of(self, rows: ArrowRows, cuts: Sequence[bytes]) -> Array:
        ties = range(len(rows.columns) if self._has_ties else 0)
        pieces = [partial(_of_rows, key) for key in self._keys(rows)]
        pieces += [partial(_tie_of_rows, rows.columns, place) for place in ties]
        return ranges_by_pieces(pieces, pa.array(cuts, pa.binary()), len(rows))

    def _sorted(self, rows: ArrowRows) -> ArrowRows:
        keys = self._keys(rows)
        order, columns = sorted_by(keys, rows.columns)
        if not self._order.unique:
            return ArrowRows(columns)
        starts = concatenated(*(key.spread(key.values) for key in keys))
        return ArrowRows(columns).where(firsts_of_runs(starts.take(order)))

    def _first_rows(self, buffers: Iterable[ArrowRows], keep: int) -> Iterator[ArrowRows]:
        """The rows that can be among the first `keep`. They wait for the end, if they fit the buffer."""
        best: list[ArrowRows] = []
        for rows in buffers:
            if best and len(best[0]) == keep and self._order.keys:
                last = self._whole_keys(best[0][-1:], with_ties=False)[0]
                rows = rows.where(pc.less_equal(self._whole_keys(rows, with_ties=False), last))
            best = [self._sorted(joined([*best, rows]))[:keep]]
            if best[0].size > self.spec.budget.map_buffer // 3:
                yield best.pop()
        yield from best

    def _in_order(self, blocks: Iterable[Block]) -> Iterator[ArrowRows]:
        budget = self.spec.budget
        arriving = (ArrowRows.decode(block.payload) for block in blocks)
        first = next(gathered(arriving, lambda rows: rows.size, budget.reduce_buffer))
        if sum(rows.size for rows in first) < budget.reduce_buffer:
            yield self._sorted(joined(first))
            return
        # Runs on disk are merged by their keys, so here each row gets its whole key.
        waiting = chain(iter(lambda: first.pop() if first else None, None), arriving)
        portions = map(joined, gathered(waiting, lambda rows: rows.size, budget.batch))
        with_ties = self._has_ties or bool(self._order.keys)  # or else the line is the key already
        keyed = (ArrowRows([self._whole_keys(rows, with_ties), *rows.columns]) for rows in portions)
        last = None
        for merged in in_key_order(keyed, budget, self.context.scratch):
            rows = ArrowRows(merged.columns[1:])
            if self._order.unique:
                starts = self._whole_keys(rows, with_ties=False)
                rows = rows.where(firsts_of_runs(starts))[starts[0].as_py() == last :]
                last = starts[-1].as_py()
            yield from filter(len, [rows])


def _of_rows(key: Coded, rows: Array | None) -> Coded:
    if rows is None:
        return key
    return Coded(key.values.take(rows)) if key.places is None else Coded(key.values, key.places.take(rows))


def _tie_of_rows(columns: Sequence[Array], place: int, rows: Array | None) -> Coded:
    return spelled(columns[place] if rows is None else columns[place].take(rows), place == len(columns) - 1)


def _narrowed(column: Array) -> Array:
    """Most integers fit in far fewer than 64 bits, and then travel so."""
    if column.type != pa.int64():
        return column
    bits = max(abs(end or 0) for end in pc.min_max(column).as_py().values()).bit_length()
    return column.cast("int16" if bits < 16 else "int32", safe=False) if bits < 32 else column
