"""The types of columns: how a schema travels, and how files of different types become one table."""

from __future__ import annotations

import base64
import contextlib
import sys
import zlib
from functools import lru_cache
from typing import Any, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrjob_lelb._io import hive
from mrjob_lelb._io.arrow.arrays import Array, ArrowTable, DataType, decoded

Schema = Any

#: Keys of a field's metadata. Each holds JSON that the Parquet writer needs to write the column as it was.
CATEGORIES = b"mrjob_lelb.categories"  # the values of a dictionary, in their order
GEOMETRY = b"mrjob_lelb.geometry"  # Parquet's own logical type
GEOPARQUET = b"mrjob_lelb.geoparquet"  # the column's entry in the file's `geo` metadata

_PARTITIONS = b"mrjob_lelb.partitions"
_SPARKS_COLUMNS = b"org.apache.spark.sql.parquet.row.metadata"
_INTEGER_DIGITS = {8: 3, 16: 5, 32: 10, 64: 20}


class _Marked(pa.ExtensionType):  # type: ignore[misc]
    """Bytes with a meaning that Arrow has no type for."""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: DataType, serialised: bytes) -> _Marked:
        return cls()

    def __arrow_ext_serialize__(self) -> bytes:
        return b""

    def __hash__(self) -> int:
        return hash(self.extension_name)


class _Interval(_Marked):
    """Parquet's INTERVAL: months, days and milliseconds, each in four bytes."""

    def __init__(self) -> None:
        super().__init__(pa.binary(12), "lelb.interval")


class _Tagged(_Marked):
    """Values from JSON lines, as `tagged` has them, since each row may have another type."""

    def __init__(self) -> None:
        super().__init__(pa.binary(), "lelb.tagged")


INTERVAL, TAGGED = _Interval(), _Tagged()
pa.register_extension_type(INTERVAL)
pa.register_extension_type(TAGGED)


def serialised(schema: Schema) -> str:
    return sys.intern(base64.b64encode(zlib.compress(schema.serialize())).decode())


@lru_cache(maxsize=16)
def loaded(text: str) -> Schema:
    return pa.ipc.read_schema(pa.py_buffer(zlib.decompress(base64.b64decode(text))))


def with_other_columns(schema: Schema) -> Schema:
    """Spark believes its own list of a file's columns, so that must go when they change."""
    metadata = schema.metadata or {}
    return schema.with_metadata({key: metadata[key] for key in metadata if key != _SPARKS_COLUMNS})


def with_partitions(schema: Schema, partitions: Schema) -> Schema:
    """For the files of a partition. They note the types of its columns, which a directory cannot."""
    plain = pa.schema([(field.name, plain_type(field.type)) for field in partitions])
    return with_other_columns(
        schema.with_metadata({**(schema.metadata or {}), _PARTITIONS: serialised(plain)})
    )


def partition_value(column: hive.Column, stored: Schema) -> Any:
    """As a scalar. `stored` is the schema of a file in that directory."""
    noted = (stored.metadata or {}).get(_PARTITIONS)
    with contextlib.suppress(pa.ArrowException, KeyError):  # the directory may have been renamed
        if noted:
            return pa.array([column.text], pa.string()).cast(loaded(noted).field(column.name).type)[0]
    return pa.scalar(column.value, pa.type_for_alias(column.type))


def plain_type(kind: DataType) -> DataType:
    """The type in which a column travels. The writer restores dictionaries and views."""
    if types.is_dictionary(kind):
        return plain_type(kind.value_type)
    return pa.string() if kind == pa.string_view() else pa.binary() if kind == pa.binary_view() else kind


def places_in(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The index of each wanted column. Columns of one name are matched in turn."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    return [places[name].pop(0) for name in wanted]


def at_path(table: ArrowTable, path: str) -> Array | None:
    """As in JSON, `user.id` is `id` inside `user`, and a number picks from a list. None if it is missing."""
    return _inside(dict(zip(table.column_names, table.columns)), path)


def _inside(columns: dict[str, Array], path: str) -> Array | None:
    if path in columns:
        return decoded(columns[path])
    name = next((name for name in sorted(columns, key=len) if path.startswith(name + ".")), None)
    if name is None:
        return None
    column, rest = decoded(columns[name]), path[len(name) + 1 :]
    step = rest.partition(".")[0]
    if types.is_struct(column.type):
        return _inside(dict(zip((field.name for field in column.type), column.flatten())), rest)
    if types.is_map(column.type):
        is_by_text = is_string(column.type.key_type)
        return _inside({step: pc.map_lookup(column, step, "last")}, rest) if is_by_text else None
    if types.is_nested(column.type) and step.isdecimal():
        lengths = column.value_lengths().fill_null(0).cast(pa.int64())
        places = pc.add(pc.subtract(pc.cumulative_sum(lengths), lengths), int(step))
        return _inside(
            {step: column.flatten().take(pc.if_else(pc.greater(lengths, int(step)), places, None))}, rest
        )
    return None


def is_number(kind: DataType) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def is_moment(kind: DataType) -> bool:
    return bool(types.is_timestamp(kind) or types.is_date(kind))


def is_string(kind: DataType) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind))


def is_bytes(kind: DataType) -> bool:
    """Text too."""
    is_binary = types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind)
    return bool(is_binary or is_string(kind))


def common_type(one: DataType, other: DataType) -> DataType | None:
    """The type for the values of both, if any. `cast_exactly` refuses a value that it would round."""
    if one == other or types.is_null(one) or types.is_null(other):
        return other if types.is_null(one) else one
    if types.is_dictionary(one) and types.is_dictionary(other) and one.value_type == other.value_type:
        return pa.dictionary(pa.int32(), one.value_type, one.ordered and other.ordered)
    one, other = plain_type(one), plain_type(other)
    if is_number(one) and is_number(other):
        return _common_number(one, other)
    if _rounds_inside(one, other):
        return None
    try:
        both = [pa.schema([("", one)]), pa.schema([("", other)])]
        return pa.unify_schemas(both, promote_options="permissive").types[0]
    except pa.ArrowException:
        return None


def cast_exactly(column: Array, kind: DataType) -> Array:
    """Raises `ArrowInvalid` rather than change a value. A float is the digits that it prints as."""
    if column.type == kind:
        return column
    column = decoded(column)
    if types.is_null(column.type):
        return pa.nulls(len(column), kind)
    if not types.is_floating(kind) or types.is_integer(column.type):
        return column.cast(kind)
    digits = (column.cast(pa.float32()) if types.is_float16(column.type) else column).cast(pa.string())
    doubles = digits.cast(kind)
    if types.is_decimal(column.type):
        wide = pa.decimal256(76, column.type.scale)
        if pc.not_equal(doubles.cast(pa.string()).cast(wide), column.cast(wide)).true_count:
            raise pa.ArrowInvalid("a decimal has more digits than a double")
    return doubles


def _common_number(one: DataType, other: DataType) -> DataType | None:
    if types.is_floating(one) or types.is_floating(other):
        return pa.float64()
    if types.is_integer(one) and types.is_integer(other):
        if types.is_signed_integer(one) == types.is_signed_integer(other):
            return max(one, other, key=lambda kind: kind.bit_width)
        signed, unsigned = (one, other) if types.is_signed_integer(one) else (other, one)
        if unsigned.bit_width < 64:
            return pa.type_for_alias(f"int{max(signed.bit_width, 2 * unsigned.bit_width)}")
    scales = [getattr(kind, "scale", 0) for kind in (one, other)]
    digits = [
        kind.precision if types.is_decimal(kind) else _INTEGER_DIGITS[kind.bit_width] for kind in (one, other)
    ]
    precision = max(count - scale for count, scale in zip(digits, scales)) + max(scales)
    if precision > 76:
        return None
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, max(scales))


def _rounds_inside(one: DataType, other: DataType) -> bool:
    """Whether pyarrow would make floats of other numbers inside a list or a struct, where none checks it."""
    if is_number(one) and is_number(other):
        return bool(one != other and (types.is_floating(one) or types.is_floating(other)))
    if types.is_struct(one) and types.is_struct(other):
        others = {field.name: field.type for field in other}
        return any(_rounds_inside(field.type, others.get(field.name, field.type)) for field in one)
    places = range(min(one.num_fields, other.num_fields))
    return any(_rounds_inside(one.field(place).type, other.field(place).type) for place in places)
