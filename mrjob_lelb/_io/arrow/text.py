"""Typed values as text: for keys, and for the writers of CSV and JSON lines. Nothing reads this text back.

A time with a zone is written in UTC, so its text sorts as it does. Lists, structs and maps are JSON, and a
map is a list of pairs.
"""

from __future__ import annotations

import json
import struct
import uuid
from datetime import date, datetime
from decimal import Decimal
from itertools import accumulate
from typing import Any, Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrjob_lelb._io import tagged
from mrjob_lelb._io.arrow.arrays import Array, ArrowTable, bytes_of, concatenated, decoded, patched, unchunked
from mrjob_lelb._io.arrow.schemas import (
    INTERVAL,
    TAGGED,
    is_bytes,
    is_moment,
    is_number,
    is_string,
    plain_type,
)

_NEEDS_QUOTES = rb'^$|[,"\r\n]|^\xef\xbb\xbf'
_NEEDS_JSON_ESCAPES = r'["\\\x00-\x1f]'


def texts(column: Array) -> Array:
    """A binary array, which is null where the column is."""
    column = unchunked(column)
    kind = column.type
    if types.is_dictionary(kind):
        return texts(column.dictionary).take(column.indices)
    if kind == TAGGED:
        return pc.binary_replace_slice(column.storage, 0, 1, "")
    if kind == INTERVAL:
        return _each(_interval_text, column.storage)
    if isinstance(kind, pa.BaseExtensionType):
        return (
            _each(_uuid_text, column.storage)
            if kind.extension_name == "arrow.uuid"
            else texts(column.storage)
        )
    if types.is_nested(kind):
        dumped = (json.dumps(value, ensure_ascii=False, separators=(",", ":")) for value in _as_json(column))
        return pa.array([None if text == "null" else text.encode() for text in dumped], pa.binary())
    if is_moment(kind):
        return _moment_texts(column)
    if types.is_duration(kind) or types.is_float16(kind):
        column = column.cast(pa.int64() if types.is_duration(kind) else pa.float32())
    elif types.is_decimal(kind) and kind.bit_width < 128:
        column = column.cast(pa.decimal128(kind.precision, kind.scale))
    return (column if is_bytes(plain_type(kind)) else column.cast(pa.string())).cast(pa.binary())


def csv_fields(column: Array, separator: bytes = b",") -> Array:
    """Only a null is an empty field without quotes. Line breaks are escaped, as in any row that travels."""
    values = texts(column)
    data = bytes(bytes_of(values))
    suspects = (separator, b'"', b"\r", b"\n", b"\xef\xbb\xbf")
    if any(each in data for each in suspects) or pc.min(pc.binary_length(values)).as_py() == 0:
        quoted = concatenated(b'"', pc.replace_substring(values, b'"', b'""'), b'"')
        needs_quotes = pc.match_substring_regex(values, _NEEDS_QUOTES.replace(b",", separator))
        values = pc.if_else(needs_quotes, quoted, values)
    if b"\n" in data or b"\v" in data:
        values = pc.replace_substring(pc.replace_substring(values, b"\v", b"\vv"), b"\n", b"\vn")
    return values.fill_null(b"")


def csv_rows(columns: Sequence[Array], separator: bytes = b",") -> Array:
    """Each row as one line, without its LF."""
    return concatenated(
        *[piece for column in columns for piece in (separator, csv_fields(column, separator))][1:]
    )


def csv_lines(table: ArrowTable, separator: bytes = b",") -> bytes:
    return bytes(bytes_of(concatenated(csv_rows(table.columns, separator), b"\n"))) if len(table) else b""


def json_values(column: Array) -> Array:
    """Each value as JSON. A number keeps its digits; JSON has no infinity, so that becomes a string."""
    column = decoded(column)
    kind, values = column.type, texts(column)
    is_json = types.is_nested(kind) or getattr(kind, "extension_name", "") == "arrow.json"
    if is_json or types.is_boolean(kind) or types.is_integer(kind):
        has_breaks = is_json and not types.is_nested(kind)  # between its tokens
        return (pc.replace_substring_regex(values, "[\r\n]", " ") if has_breaks else values).fill_null(
            b"null"
        )
    strings = concatenated(b'"', values, b'"')
    strings = patched(
        strings, pc.match_substring_regex(values, _NEEDS_JSON_ESCAPES), tagged.json_string, values
    )
    if is_number(kind):
        strings = pc.if_else(pc.match_substring_regex(values, f"^{tagged.JSON_NUMBER}$"), values, strings)
    elif kind == TAGGED:
        strings = pc.if_else(pc.starts_with(column.storage, tagged.LITERAL), values, strings)
    return strings.fill_null(b"null")


def python_values(column: Array) -> list[Any]:
    """As `to_pylist`. An infinite date is the last or first one that Python has, as in DuckDB."""
    try:
        return list(column.to_pylist())
    except (OverflowError, ValueError):
        if not is_moment(column.type):
            raise
    ends: Any = date if types.is_date(column.type) else datetime
    infinite = {b"infinity": ends.max, b"-infinity": ends.min}
    return [infinite.get(text) or value.as_py() for text, value in zip(texts(column).to_pylist(), column)]


def _each(spell: Callable[[bytes], str], column: Array) -> Array:
    return pa.array([value and spell(value).encode() for value in column.to_pylist()], pa.binary())


def _uuid_text(value: bytes) -> str:
    return str(uuid.UUID(bytes=value))


def _interval_text(value: bytes) -> str:
    """As ISO 8601 writes a duration."""
    months, days, milliseconds = struct.unpack("<III", value)
    return f"P{months}M{days}DT{Decimal(milliseconds) / 1000}S"


def _moment_texts(column: Array) -> Array:
    """DuckDB and PostgreSQL store `infinity` as the largest integer."""
    kind = column.type
    if types.is_timestamp(kind) and kind.tz:  # several times quicker without the zone
        values = concatenated(column.view(pa.timestamp(kind.unit)).cast(pa.string()).view(pa.binary()), b"Z")
    else:
        values = column.cast(pa.string()).view(pa.binary())
    numbers, largest = (
        column.view(pa.int32() if kind.bit_width == 32 else pa.int64()),
        2 ** (kind.bit_width - 1) - 1,
    )
    for end, text in ((largest, b"infinity"), (-largest, b"-infinity")):
        is_end = pc.equal(numbers, pa.scalar(end, numbers.type))
        values = pc.if_else(is_end, text, values) if is_end.true_count else values
    return values


def _as_json(column: Array) -> list[Any]:
    """Values that `json.dumps` can write."""
    column = decoded(column)
    kind, valid = plain_type(column.type), column.is_valid().to_pylist()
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
    if is_string(kind) or types.is_integer(kind) or types.is_boolean(kind) or kind == pa.float64():
        return list(column.to_pylist())
    spelled = [None if text is None else text.decode("latin-1") for text in texts(column).to_pylist()]
    return [text and float(text) for text in spelled] if types.is_floating(kind) else spelled
