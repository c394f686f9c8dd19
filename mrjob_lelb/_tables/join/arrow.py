"""The rows of `join` as Arrow columns: reading them, looking them up, and writing pairs."""

from __future__ import annotations

from functools import reduce
from typing import Any, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._io import tagged
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import (
    Array,
    bytes_of,
    coded,
    concatenated,
    counting,
    decoded,
    lines_of,
    ranges_of,
    sorted_places,
)
from mrjob_lelb._io.arrow.text import csv_rows, texts
from mrjob_lelb._io.splits import BadRow, Batch
from mrjob_lelb._io.writing.rows import Piece
from mrjob_lelb._tables.arrow_rows import ArrowRows, ColumnReader, key_bytes, tagged_array, type_in
from mrjob_lelb._tables.join.joining import LEFT, RIGHT, Joining
from mrjob_lelb._tables.join.matching import matching_texts
from mrjob_lelb._tables.rows import Rows, without_blank_lines

NAME = "arrow"
BATCH_CLASS = ArrowRows
ROW_BYTES = 48


class Reader:
    """As the plain one. Python cuts JSON, and the batches in which some row lacks a field or has too many."""

    def __init__(self, joining: Joining, side: int) -> None:
        self._joining, self._side, self._table = joining, side, joining.tables[side]
        self._keys = joining.keys[side]
        if side == RIGHT:
            self._others: Sequence[int] = joining.rest
        else:
            self._others = range(1, len(joining.styles[LEFT].names) + 1) if joining.result_schema else ()
        self._columns = ColumnReader(
            self._table, [*self._keys, *(() if self._table.is_json else self._others)]
        )
        self.fields = self._columns.fields
        self._types = [list(map(type_in, joining.tables, numbers)) for numbers in zip(*joining.keys)]
        self._texts_of: list[Any] = [matching_texts(*kinds) for kinds in self._types]
        self._nulls = pa.array(list(joining.nulls[side]), pa.binary())

    def read(self, batch: Batch) -> tuple[ArrowRows, ArrowRows]:
        columns, count = self._columns.read(batch)
        keys, others = columns[: len(self._keys)], columns[len(self._keys) :]
        matched = [texts_of(column) for texts_of, column in zip(self._texts_of, keys)]
        carry = self._typed if self._joining.result_schema else self._as_text
        rows = ArrowRows([key_bytes(matched, count), *carry(batch, keys, matched, others)])
        is_null = reduce(pc.or_, [pc.or_(each.is_null(), pc.is_in(each, self._nulls)) for each in matched])
        return rows.where(pc.invert(is_null)), rows.where(is_null)

    def sampled(self, batch: Batch) -> list[tuple[bytes, int, bool]]:
        try:
            both = zip(self.read(batch), (True, False))
        except BadRow:
            return []
        return [
            (key, size, can_match)
            for rows, can_match in both
            for key, size in zip(rows.keys(), rows.row_bytes())
        ]

    def _as_text(
        self, batch: Batch, keys: Sequence[Array], matched: Sequence[Array], others: Sequence[Array]
    ) -> list[Array]:
        joining, count = self._joining, len(keys[0])
        if self._side == RIGHT and not joining.pairs:
            return [pa.repeat(pa.scalar(b""), count)]
        if not self._is_regular():
            text_of = joining.left_text if self._side == LEFT else joining.right_text
            text = pa.array(map(text_of, self._data(batch).split(b"\n")[:-1]), pa.binary())
        elif self._side == LEFT:
            text = lines_of(batch.data.replace(b"\r\n", b"\n") if b"\r" in batch.data else batch.data)
            text = text if len(text) == count else text.filter(pc.not_equal(text, b""))
        else:
            style = joining.styles[RIGHT]
            others = list(map(self._empty_as_null, others)) if joining.tables[LEFT].typed else others
            fields = [
                piece
                for at, each in enumerate(others)
                for piece in (style.separator, style.field_array(at, each))
            ]
            text = (
                concatenated(*fields, style.closing) if fields else pa.repeat(pa.scalar(style.closing), count)
            )
        return [
            text,
            *(
                map(self._written_key, range(len(keys)), keys)
                if self._side == RIGHT and joining.is_full
                else ()
            ),
        ]

    def _written_key(self, place: int, column: Array) -> Array:
        joining = self._joining
        if not joining.writes_numbers[place]:
            return joining.styles[LEFT].field_array(
                joining.keys[LEFT][place] - 1, self._empty_as_null(column)
            )
        found = coded(column)
        written = [joining.written_key(place, tagged.TEXT + text) for text in found.values.to_pylist()]
        return found.spread(pa.array(written, pa.binary()))

    def _typed(
        self, batch: Batch, keys: Sequence[Array], matched: Sequence[Array], others: Sequence[Array]
    ) -> list[Array]:
        joining, table = self._joining, self._table
        if not self._is_regular() and (self._side == LEFT or joining.pairs):
            rows = list(
                map(table.values, self._data(batch).split(b"\n")[:-1])
            )  # it refuses a row with too many
            if table.is_json:
                others = [tagged_array([row[number - 1] for row in rows]) for number in self._others]
        columns = list(map(decoded, others))
        if self._side == LEFT:
            return [
                texts(column) if place in joining.tentative else column
                for place, column in enumerate(columns)
            ]
        columns = list(map(self._empty_as_null, columns))
        for column, text, number, (left, _) in (
            zip(keys, matched, joining.keys[LEFT], self._types) if joining.is_full else ()
        ):
            if number - 1 in joining.tentative or schemas.is_bytes(
                left
            ):  # its key, as the left column travels
                column = text if schemas.is_number(left) else texts(self._empty_as_null(column))
                columns.append(self._empty_as_null(column))
            else:
                columns.append(schemas.cast_exactly(column, left))
        return columns

    def _is_regular(self) -> bool:
        """Whether every row of the last batch had just the table's columns."""
        return bool(self._table.schema) or self.fields.common_width == self._table.width > 0

    def _data(self, batch: Batch) -> bytes:
        return without_blank_lines(self._table, batch.data)

    def _empty_as_null(self, column: Array) -> Array:
        return column if self._table.typed else pc.if_else(pc.equal(column, b""), None, column)


class Index:
    """The distinct keys of one side, and for each the stretch of `_order` that lists its rows."""

    def __init__(self, rows: ArrowRows) -> None:
        self._rows = rows
        self._keys, self._key_of_row = coded(rows.columns[0])
        self._is_unique = len(self._keys) == len(rows)
        if not self._is_unique:
            self._order = pc.array_sort_indices(self._key_of_row)
            self._counts = pc.value_counts(self._key_of_row).field("counts")  # in the order of the keys
            self._ends = pc.cumulative_sum(self._counts)
        self._widest = _widest(rows)
        self._matched = pa.array([], pa.int32())

    def look_up(self, probe: ArrowRows, remember: bool) -> Array:
        """For each row of `probe` the number of its key, or null."""
        found = pc.index_in(probe.columns[0], self._keys)
        if remember:
            self._matched = pa.concat_arrays([self._matched, found.drop_null()]).unique()
        return found

    def pairs(self, probe: ArrowRows, found: Array, size: int) -> Iterator[tuple[ArrowRows, ArrowRows]]:
        """Pairs are numbered, and a running count tells whose each is. So one row may have any number."""
        probe, found = probe.where(found.is_valid()), found.drop_null()
        at_once = size // (_widest(probe) + self._widest + ROW_BYTES) + 1
        if self._is_unique:
            for start in range(0, len(probe), at_once):
                yield self._beside(probe[start : start + at_once], found[start : start + at_once])
            return
        ends = pc.cumulative_sum(self._counts.take(found))
        shifts = pc.subtract(self._ends.take(found), ends)
        total = ends[-1].as_py() if len(ends) else 0
        for start in range(0, total, at_once):
            numbers = counting(min(at_once, total - start), start)
            rows = ranges_of(numbers, ends)
            yield self._beside(probe.taken(rows), self._order.take(pc.add(numbers, shifts.take(rows))))

    def probing(self, probe: ArrowRows, found: Array, matched: bool) -> ArrowRows:
        return probe.where(found.is_valid() if matched else found.is_null())

    def own(self, matched: bool) -> ArrowRows:
        has_match = pc.is_in(self._key_of_row, self._matched)
        return self._rows.where(has_match if matched else pc.invert(has_match))

    def _beside(self, probe: ArrowRows, partners: Array) -> tuple[ArrowRows, ArrowRows]:
        return probe, ArrowRows(
            [probe.columns[0], *(column.take(partners) for column in self._rows.columns[1:])]
        )


class Writer:
    """As the plain one."""

    def __init__(self, joining: Joining) -> None:
        self._joining = joining

    def piece(self, left: ArrowRows | None, right: ArrowRows | None) -> Piece:
        if self._joining.result_schema:
            return ArrowRows(self._columns(left, right)).as_piece()
        return bytes(bytes_of(concatenated(*self._texts(left, right), b"\n")))

    def ranked(self, left: ArrowRows | None, right: ArrowRows | None) -> Any:
        keys = next(rows.columns[0] for rows in (left, right) if rows)
        if not self._joining.result_schema:
            return Rows.of_keys(concatenated(keys, b"\t", *self._texts(left, right)).to_pylist())
        columns = self._columns(left, right)
        return ArrowRows([concatenated(keys, b"\t", csv_rows(columns)), *columns])

    def by_rank(self, side: int, rows: ArrowRows) -> ArrowRows:
        return rows.taken(sorted_places(self._least_ranks(side, rows)))

    def least_rank(self, side: int, rows: ArrowRows) -> bytes:
        return bytes(self._least_ranks(side, rows[:1])[0].as_py())

    def _least_ranks(self, side: int, rows: ArrowRows) -> Array:
        key, *others = rows.columns
        if side == RIGHT or not others:
            return key
        return concatenated(key, b"\t", csv_rows(others) if self._joining.result_schema else others[0])

    def _texts(self, left: ArrowRows | None, right: ArrowRows | None) -> list[Any]:
        start = (
            self._joining.no_left(right.columns[2:] if right else ()) if left is None else [left.columns[1]]
        )
        return [*start, self._joining.no_right if right is None else right.columns[1]]

    def _columns(self, left: ArrowRows | None, right: ArrowRows | None) -> list[Array]:
        joining, nulls = self._joining, pa.nulls(len(left or right or ()))
        added = right.columns[1 : 1 + len(joining.rest)] if right else [nulls] * len(joining.rest)
        if left:
            return [*left.columns[1:], *added]
        keys = dict(zip(joining.keys[LEFT], right.columns[1 + len(joining.rest) :] if right else ()))
        return [*(keys.get(place + 1, nulls) for place in range(len(joining.styles[LEFT].names))), *added]


def _widest(rows: ArrowRows) -> int:
    """About the most bytes that a row has."""
    return sum(
        int(pc.max(pc.binary_length(column)).as_py() or 0)
        if schemas.is_bytes(column.type)
        else column.nbytes // max(len(rows), 1)
        for column in rows.columns
    )
