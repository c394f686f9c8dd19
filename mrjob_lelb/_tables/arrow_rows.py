"""Batches of keyed rows as Arrow columns: how they are read, how they get their keys, and how they travel."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Callable, Iterator, Sequence, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._engine.arrow_routing import ArrowRouter
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import (
    Array,
    ArrowTable,
    DataType,
    bytes_of,
    coded,
    concatenated,
    decoded,
    grouped,
    packed,
    patched,
    ranges_of,
    sorted_places,
    unchunked,
    unpacked,
)
from mrjob_lelb._io.arrow.text import texts
from mrjob_lelb._io.splits import Batch
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.tables.arrow_fields import ArrowFields
from mrjob_lelb._tables.keys import ESCAPE, FIELD_END, KEY_END, NULL_FIELD, escaped, unescaped
from mrjob_lelb._tables.rows import MIXED_WORKERS, PLAIN_BLOCK, without_blank_lines
from mrjob_lelb._tables.typed_files import arrow_field

R = TypeVar("R", bound="ArrowRows")

_ROW_BYTES = 40  # beside its values: its share of an index or of a sort


class ArrowRows:
    """Arrays of one length, of which the first is the key's bytes. A block is an Arrow IPC stream."""

    def __init__(self, columns: Sequence[Array]) -> None:
        self.columns = columns

    @classmethod
    def of_keys(cls: type[R], keys: list[bytes]) -> R:
        return cls([pa.array(keys, pa.binary())])

    @classmethod
    def joined(cls: type[R], batches: Sequence[R]) -> R:
        if len(batches) == 1:
            return batches[0]
        return cls(
            [cls.end_to_end(*column) for column in enumerate(zip(*(batch.columns for batch in batches)))]
        )

    @staticmethod
    def end_to_end(place: int, arrays: Sequence[Array]) -> Array:
        """The column at `place` of several batches."""
        return end_to_end(arrays)

    @classmethod
    def decode(cls: type[R], payload: bytes) -> R:
        if payload.startswith(PLAIN_BLOCK):
            raise DataError(MIXED_WORKERS)
        rows = cls(pa.ipc.open_stream(payload).read_next_batch().columns)
        rows.size = len(payload) + _ROW_BYTES * len(rows)  # quicker than asking each column
        return rows

    def encode(self) -> bytes:
        return bytes(packed(self._record_batch()))

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self: R, some: slice) -> R:
        return type(self)([column[some] for column in self.columns])

    @cached_property
    def size(self) -> int:
        return sum(int(column.nbytes) for column in self.columns) + _ROW_BYTES * len(self)

    def keys(self) -> list[bytes]:
        return list(decoded(self.columns[0]).to_pylist())

    def key_at(self, row: int) -> bytes:
        return bytes(self.columns[0][row].as_py())

    def distinct_keys(self) -> list[bytes]:
        return list(decoded(self.columns[0].unique()).to_pylist())

    def count(self, key: bytes) -> int:
        return int(pc.equal(self.columns[0], key).true_count)

    def row_bytes(self) -> list[int]:
        varying = [column for column in self.columns if schemas.is_bytes(column.type)]
        others = sum(column.nbytes for column in self.columns if not schemas.is_bytes(column.type))
        sizes = pa.repeat(others // max(len(self), 1) + 4 * len(varying), len(self))
        for column in varying:
            sizes = pc.add(sizes, pc.binary_length(column).fill_null(0))
        return list(sizes.to_pylist())

    def taken(self: R, rows: Array) -> R:
        return type(self)([column.take(rows) for column in self.columns])

    def where(self: R, kept: Array) -> R:
        return (
            self
            if kept.true_count == len(self)
            else type(self)([column.filter(kept) for column in self.columns])
        )

    def sorted(self: R) -> R:
        return self.taken(sorted_places(self.columns[0]))

    def up_to(self: R, last: bytes) -> R:
        keys = coded(self.columns[0]) if types.is_dictionary(self.columns[0].type) else None
        return self.where(
            keys.spread(pc.less_equal(keys.values, last)) if keys else pc.less_equal(self.columns[0], last)
        )

    def by_range(self: R, cuts: Sequence[bytes]) -> Iterator[tuple[int, R]]:
        return self.grouped(ranges_of(self.columns[0], pa.array(cuts, pa.binary())))

    @staticmethod
    def router(plan: Plan) -> Callable[[R], Iterator[tuple[int, R]]]:
        units_of = ArrowRouter(plan).units_of
        return lambda rows: rows.grouped(units_of(rows.columns[0]))

    def as_piece(self) -> ArrowTable:
        return pa.Table.from_batches([self._record_batch()])

    def _record_batch(self) -> Any:
        return pa.RecordBatch.from_arrays(self.columns, names=[""] * len(self.columns))

    def grouped(self: R, numbers: Array) -> Iterator[tuple[int, R]]:
        order, runs = grouped(numbers)
        rows = self.taken(order) if len(runs) > 1 else self
        return ((number, rows[start : start + count]) for number, start, count in runs)


class ColumnReader:
    """Reads the wanted fields of any table. Text gives binary columns, and JSON tagged ones."""

    def __init__(self, table: Table, wanted: Sequence[int]) -> None:
        self._table = table
        self.fields = ArrowFields(table, wanted)

    def read(self, batch: Batch) -> tuple[list[Array], int]:
        """The columns, which may have dictionaries, and the number of rows. Raises `BadRow`."""
        if self._table.schema:
            return self.of_batches(batch)
        data = batch.data
        columns = self.of_lines(data)
        first = columns[0] if columns and not self._table.is_json else None
        if first is None or not pc.min(pc.binary_length(first)).as_py():  # only then can a line be blank
            data = without_blank_lines(self._table, data)
            columns = columns if data is batch.data else self.of_lines(data)
        return columns, len(columns[0]) if columns else data.count(b"\n")

    def of_lines(self, data: bytes) -> list[Array]:
        return (
            list(map(tagged_array, self.fields.values(data)))
            if self._table.is_json
            else self.fields.columns(data)
        )

    def of_batches(self, batch: Batch) -> tuple[list[Array], int]:
        table, tables = self._table, [unpacked(chunk.data) for chunk in batch.chunks]
        self.fields.note_width(table.width + len(table.paths))
        columns = [
            end_to_end([field_in(table, each, number) for each in tables]) for number in self.fields.wanted
        ]
        return columns, sum(map(len, tables))


def type_in(table: Table, number: int) -> DataType:
    """The type in which a `ColumnReader` gives a field."""
    if table.schema:
        return schemas.plain_type(arrow_field(table, number).type)
    return schemas.TAGGED if table.is_json else pa.binary()


def field_in(table: Table, read: ArrowTable, number: int) -> Array:
    """A column, or what lies at a path inside one. `read` may lack the columns that no field needs."""
    if number > table.width + len(table.paths):  # the driver refuses the result
        return pa.nulls(len(read))
    if number > table.width:
        return schemas.at_path(read, table.name_of(number))
    return unchunked(read.column(number - 1 if read.num_columns == table.width else table.name_of(number)))


def tagged_array(values: Sequence[bytes]) -> Array:
    return pa.ExtensionArray.from_storage(
        schemas.TAGGED, pa.array([value or None for value in values], pa.binary())
    )


def end_to_end(arrays: Sequence[Array]) -> Array:
    """Some of the arrays may have a dictionary, hold only nulls, or have narrower integers."""
    if len(arrays) == 1:
        return arrays[0]
    kind = arrays[0].type
    if any(each.type != kind for each in arrays):
        arrays = list(map(decoded, arrays))
        for each in arrays:
            kind = schemas.common_type(schemas.plain_type(kind), each.type)
        arrays = [schemas.cast_exactly(each, kind) for each in arrays]
    return pa.concat_arrays(arrays)


def without_minus_zero(column: Array) -> Array:
    is_float = types.is_float32(column.type) or types.is_float64(column.type)
    return pc.add(column, pa.scalar(0, column.type)) if is_float else column


def key_texts(column: Array) -> Array:
    """Equal values have equal texts."""
    return texts(without_minus_zero(column))


def key_bytes(columns: Sequence[Array], rows: int) -> Array:
    """`keys.key_of` each row of these columns, which may be of any type."""
    if not columns:
        return pa.repeat(pa.scalar(KEY_END, pa.binary()), rows)
    fields = [all_escaped(key_texts(column)).fill_null(NULL_FIELD) for column in columns]
    return concatenated(*[piece for field in fields for piece in (FIELD_END, field)][1:], KEY_END)


def texts_in_keys(keys: Array, count: int) -> list[Array]:
    """The texts of the `count` fields that `key_bytes` was given."""
    data, fields = bytes(bytes_of(keys)), [pc.binary_slice(keys, 0, -1)][:count]
    if count > 1:
        split = pc.split_pattern(fields[0], FIELD_END)
        fields = [pc.list_element(split, place) for place in range(count)]
    if NULL_FIELD in data:
        fields = [pc.if_else(pc.equal(field, NULL_FIELD), None, field) for field in fields]
    if ESCAPE in data:
        fields = [patched(field, pc.match_substring(field, ESCAPE), unescaped, field) for field in fields]
    return fields


def all_escaped(fields: Array) -> Array:
    data = bytes_of(fields)
    octets = pa.Array.from_buffers(pa.uint8(), len(data), [None, pa.py_buffer(data)])
    if not data or pc.min(octets).as_py() > ord(ESCAPE):
        return fields
    return pa.array([field and escaped(field) for field in fields.to_pylist()], pa.binary())
