"""Arrow's typed columns as lines of CSV and back, without loss.

Only a null is an empty field without quotes. A time with a zone is written in UTC, so its text sorts as it
does. Lists, structs and maps are JSON, and a map is a list of pairs.
"""

from __future__ import annotations

import base64
import json
import sys
import zlib
from functools import lru_cache
from itertools import accumulate
from typing import Any, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyarrow import types

from mrjob_lelb._core.errors import DataError, LELBError
from mrjob_lelb._io.formats.quoting import restored
from mrjob_lelb._io.tables import Table

Array = Any

_NEEDS_QUOTES = rb'^$|[,"\r\n]|^\xef\xbb\xbf'
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_BINARY_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())


def table_of(schema: Any) -> Table:
    plain = Table("parquet", b",")
    header = plain.restored(plain.line([name.encode() for name in schema.names])) + b"\n"
    return Table(
        "parquet", b",", names=schema.names, header=header, width=len(schema), schema=serialised(schema)
    )


def schema_of(table: Table) -> Any:
    return loaded(table.schema)


def serialised(schema: Any) -> str:
    """Without what pandas or Spark noted of the whole table, such as an index that new rows will not fit."""
    return sys.intern(base64.b64encode(zlib.compress(schema.remove_metadata().serialize())).decode())


@lru_cache(maxsize=16)
def loaded(text: str) -> Any:
    return pa.ipc.read_schema(pa.py_buffer(zlib.decompress(base64.b64decode(text))))


def widened(one: Any, other: Any) -> Any:
    """The types that hold the values of both schemas, as when one file's column is all nulls."""
    return pa.unify_schemas([one, other], promote_options="permissive")


def check(schema: Any, name: str) -> None:
    if not len(schema):
        raise LELBError(f"{name}: it has no columns")
    for field in schema:
        if not _can_travel(field.type):
            raise LELBError(f"{name}: the column {field.name!r} has a type that we cannot read: {field.type}")


def texts(column: Array) -> Array:
    """A column's values as `Fields` gives them: binary, and empty for a null."""
    return _texts(column).fill_null(b"")


def as_lines(batch: Any) -> bytes:
    """A record batch or a table, as rows travel."""
    batches = batch.to_batches() if isinstance(batch, pa.Table) else [batch]
    return b"".join(joined_as_lines(each.columns) for each in batches)


def joined_as_lines(columns: Sequence[Array | None]) -> bytes:
    """A column that is None is left empty."""
    fields = [b"" if column is None else _fields(column) for column in columns]
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*fields, b","), b"", b"\n")
    return _bytes_of(lines)


def from_lines(data: bytes, schema: Any) -> Any:
    """The `pyarrow.Table` of rows as they travel."""
    if not data:
        return schema.empty_table()
    names = [str(place) for place in range(len(schema))]
    text = restored(data)
    try:
        read = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            pyarrow.csv.ParseOptions(newlines_in_values=text is not data, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types={name: _parsed_as(field.type) for name, field in zip(names, schema)},
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        columns = [_typed(column.combine_chunks(), field.type) for column, field in zip(read.columns, schema)]
    except pa.ArrowInvalid as error:
        raise DataError(f"a value does not fit its column's type: {error}") from None
    return pa.Table.from_arrays(columns, schema=schema)


def _can_travel(kind: Any) -> bool:
    """Only what is not plain is tried: an input may have many thousands of files."""
    if _is_bytes(kind) or _is_native_to_json(kind) or types.is_timestamp(kind) or types.is_date(kind):
        return True
    try:
        from_lines(joined_as_lines([pa.nulls(1, kind)]), pa.schema([("", kind)]))
    except (pa.ArrowException, DataError):
        return False
    return True


def _bytes_of(values: Array) -> bytes:
    if not len(values) or not values.buffers()[2]:
        return b""
    offsets = memoryview(values.buffers()[1]).cast("B")[values.offset * 4 :][: len(values) * 4 + 4].cast("i")
    return bytes(memoryview(values.buffers()[2])[offsets[0] : offsets[-1]])


def _is_bytes(kind: Any) -> bool:
    return kind in _TEXT_TYPES or kind in _BINARY_TYPES or types.is_fixed_size_binary(kind)


def _stored(kind: Any) -> Any:
    """The plainest type that has the same values."""
    if isinstance(kind, pa.BaseExtensionType):
        return _stored(kind.storage_type)
    if types.is_dictionary(kind):
        return _stored(kind.value_type)
    if types.is_timestamp(kind) and kind.tz:
        return pa.timestamp(kind.unit, "UTC")
    if types.is_decimal(kind) and kind.bit_width < 128:
        return pa.decimal128(kind.precision, kind.scale)
    return pa.int64() if types.is_duration(kind) else pa.float32() if types.is_float16(kind) else kind


def _plain(column: Array) -> Array:
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    return column if column.type == _stored(column.type) else column.cast(_stored(column.type))


def _texts(column: Array) -> Array:
    column = _plain(column)
    if types.is_nested(column.type):
        dumped = (json.dumps(value, ensure_ascii=False, separators=(",", ":")) for value in _as_json(column))
        return pa.array([None if text == "null" else text.encode() for text in dumped], pa.binary())
    if types.is_timestamp(column.type) and column.type.tz:  # several times quicker without the zone
        local = column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
        return pc.binary_join_element_wise(local, "Z", "").cast(pa.binary())
    return (column if _is_bytes(column.type) else column.cast(pa.string())).cast(pa.binary())


def _fields(column: Array) -> Array:
    values, kind = _texts(column), _stored(column.type)
    if _is_bytes(kind) or types.is_nested(kind):
        data = _bytes_of(values)
        suspects = (b",", b'"', b"\r", b"\n", b"\xef\xbb\xbf")
        if any(each in data for each in suspects) or pc.min(pc.binary_length(values)).as_py() == 0:
            quoted = pc.binary_join_element_wise(b'"', pc.replace_substring(values, b'"', b'""'), b'"', b"")
            values = pc.if_else(pc.match_substring_regex(values, _NEEDS_QUOTES), quoted, values)
        if b"\n" in data or b"\v" in data:
            values = pc.replace_substring(pc.replace_substring(values, b"\v", b"\vv"), b"\n", b"\vn")
    return values.fill_null(b"")


def _parsed_as(kind: Any) -> Any:
    stored = _stored(kind)
    return pa.binary() if _is_bytes(stored) or types.is_nested(stored) or types.is_null(stored) else stored


def _typed(column: Array, kind: Any) -> Array:
    """From what the CSV reader gave."""
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, _typed(column, kind.storage_type))
    if types.is_dictionary(kind):
        return _typed(column, kind.value_type).dictionary_encode().cast(kind)
    if types.is_nested(kind):
        return _from_json([json.loads(text or "null") for text in column.to_pylist()], kind)
    return pa.nulls(len(column)) if types.is_null(kind) else column.cast(kind)


def _is_native_to_json(kind: Any) -> bool:
    return bool(
        kind in _TEXT_TYPES or types.is_integer(kind) or types.is_boolean(kind) or kind == pa.float64()
    )


def _as_json(column: Array) -> list[Any]:
    column = _plain(column)
    kind, valid = column.type, column.is_valid().to_pylist()
    if types.is_struct(kind):
        rows = zip(*map(_as_json, column.flatten()))
        return [dict(zip((f.name for f in kind), row)) if ok else None for row, ok in zip(rows, valid)]
    if types.is_map(kind):
        ends = column.offsets.to_pylist()
        items = list(zip(*map(_as_json, column.values[ends[0] : ends[-1]].flatten())))
        return [items[a - ends[0] : b - ends[0]] if ok else None for a, b, ok in zip(ends, ends[1:], valid)]
    if types.is_nested(kind):
        items = _as_json(column.flatten())
        ends = [0, *accumulate(column.value_lengths().fill_null(0).to_pylist())]
        return [items[start:end] if ok else None for start, end, ok in zip(ends, ends[1:], valid)]
    if _is_native_to_json(kind):
        return list(column.to_pylist())
    spelled = [None if text is None else text.decode("latin-1") for text in _texts(column).to_pylist()]
    return [text and float(text) for text in spelled] if types.is_floating(kind) else spelled


def _from_json(values: list[Any], kind: Any) -> Array:
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, _from_json(values, kind.storage_type))
    missing = pa.array([value is None for value in values], pa.bool_())
    if types.is_struct(kind):
        children = [_from_json([row and row[field.name] for row in values], field.type) for field in kind]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=missing)
    if types.is_nested(kind):
        items = [item for value in values for item in value or ()]
        ends = [0, *accumulate(len(value or ()) for value in values)]
        offsets = pa.array(
            [None if value is None else end for value, end in zip([*values, ()], ends)], pa.int32()
        )
        if types.is_map(kind):
            keys = _from_json([key for key, _ in items], kind.key_type)
            return pa.MapArray.from_arrays(
                offsets, keys, _from_json([v for _, v in items], kind.item_type), kind
            )
        return pa.ListArray.from_arrays(offsets, _from_json(items, kind.value_type)).cast(kind)
    stored = _stored(kind)
    if _is_native_to_json(stored) or types.is_floating(stored):
        return _typed(pa.array(values, stored), kind)
    spelled = pa.array([None if text is None else text.encode("latin-1") for text in values], pa.binary())
    return from_lines(joined_as_lines([spelled]), pa.schema([("", kind)])).column(0).combine_chunks()
