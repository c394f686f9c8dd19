"""The types of the columns of CSV and JSON lines: chosen once by the first rows, and then held to."""

from __future__ import annotations

import contextlib
import re
from itertools import islice
from typing import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from pyarrow import types

from mrjob_lelb._core.errors import InputError, UsageError
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import Array, DataType, bytes_of, coded, concatenated, unchunked
from mrjob_lelb._io.arrow.text import json_values, texts
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import BadRow, Batch, Source, Span
from mrjob_lelb._io.tables import Table
from mrjob_lelb._tables import numbers
from mrjob_lelb._tables.arrow_rows import ColumnReader, end_to_end
from mrjob_lelb._tables.options import parse_field

_INFERRING_BYTES = 1 << 20
_INFERRING_FILES = 8
_TRIED = (pa.int64(), pa.float64(), pa.bool_(), pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC"))
#: In a column of text, only the empty field is null.
_NULLS = pa.array(["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "\\N"])
# A postal code or a telephone number would lose its start, a long identifier its end.
_NO_NUMBER = r"^-?0[0-9x]|^\+|^-?[0-9]{19,}$"
_NO_FLOAT = r"^-?0[0-9x]|^\+|^-?[0-9]{16,}$"
_ALIASES = {
    "int": pa.int64(),
    "float": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
_DECIMAL = re.compile(r"decimal\(([1-9]|[12][0-9]|3[0-8]), ?([0-9]{1,2})\)")


def parse_type(text: str) -> tuple[int | str, DataType]:
    """NAME:TYPE, as --types has it."""
    name, colon, spelled = text.rpartition(":")
    with contextlib.suppress(ValueError):
        if colon and (decimal := _DECIMAL.fullmatch(spelled)):
            return parse_field(name, "--types"), pa.decimal128(*map(int, decimal.groups()))
        if colon:
            return parse_field(name, "--types"), _ALIASES.get(spelled) or pa.type_for_alias(spelled)
    raise UsageError(
        f"--types {text}: give NAME:TYPE, with one of string, binary, bool, {', '.join(_ALIASES)}, "
        "decimal(P,S), or a name of Arrow's such as int32"
    )


def inferred_types(
    files: Files, sources: Sequence[Source], table: Table, fields: Sequence[int]
) -> list[DataType]:
    """By the start of some files, spread over all. A column with no value there is of type null."""
    filled = [number for number, source in enumerate(sources) if source.size > source.skip or source.streamed]
    chosen = filled[:: -(-len(filled) // _INFERRING_FILES) or 1]
    reader, read = ColumnReader(table, fields), []
    for number in chosen:
        span = Span(number, sources[number].skip, sources[number].size)
        with contextlib.suppress(InputError, BadRow):  # a task will meet it too, and name its line
            for chunk in islice(read_spans(files, sources, [span], _INFERRING_BYTES // len(chosen)), 1):
                read += [reader.read(Batch([chunk]))[0]] if chunk.data else []
    columns = [end_to_end(pieces) for pieces in zip(*read)]
    return [_type_of(column, table.decimal_mark) for column in columns] or [pa.string()] * len(fields)


def as_type(column: Array, kind: DataType, decimal_mark: str | None, is_declared: bool = False) -> Array:
    """Raises ValueError if a value does not fit."""
    if column.type == schemas.TAGGED:
        if not (is_declared or types.is_string(kind)) or types.is_nested(kind):
            return _parsed_json(column, kind)
        if schemas.is_bytes(kind):
            return texts(column).cast(kind)
        column = texts(column)
    if schemas.is_bytes(kind):
        return pc.if_else(pc.equal(pc.binary_length(column), 0), None, column).cast(kind)
    distinct = coded(column)
    values = pc.ascii_trim_whitespace(distinct.values.cast(pa.string()))
    values = pc.if_else(pc.is_in(values, _NULLS), None, values)
    if schemas.is_number(kind) and decimal_mark:
        values = pa.array(
            [text and _with_point(text, decimal_mark) for text in values.to_pylist()], pa.string()
        )
    if not is_declared:
        doubtful = {pa.int64(): _NO_NUMBER, pa.float64(): _NO_FLOAT, pa.bool_(): "^[01]$"}.get(kind)
        if doubtful and pc.match_substring_regex(values, doubtful).true_count:
            raise ValueError
    return distinct.spread(values.cast(kind))


def _type_of(column: Array, decimal_mark: str | None) -> DataType:
    """The first that holds all values. Text holds any."""
    with contextlib.suppress(ValueError):
        if column.type == schemas.TAGGED:
            kind = _parsed_json(column, None).type
            return kind if types.is_null(kind) else _with_texts_kept(kind)
    for kind in _TRIED if column.type != schemas.TAGGED else ():
        with contextlib.suppress(ValueError):
            return kind if as_type(column, kind, decimal_mark).null_count < len(column) else pa.null()
    return pa.string()


def _with_point(text: str, decimal_mark: str) -> str:
    number = numbers.read_number(text.encode(), decimal_mark)
    return text if number is None or re.match(_NO_NUMBER, text) else f"{number:f}"


def _parsed_json(column: Array, kind: DataType | None) -> Array:
    if not len(column):
        return pa.nulls(0, kind)
    values = json_values(column)
    lines = bytes_of(concatenated(b'{"v":', values, b"}\n"))
    fixed = kind and pyarrow.json.ParseOptions(pa.schema([("v", kind)]), unexpected_field_behavior="error")
    read = pyarrow.json.read_json(pa.BufferReader(lines), pyarrow.json.ReadOptions(False, len(lines)), fixed)
    if types.is_floating(read["v"].type) and pc.match_substring_regex(values, _NO_FLOAT).true_count:
        raise ValueError
    return unchunked(read["v"])


def _with_texts_kept(kind: DataType) -> DataType:
    """Arrow takes some texts of JSON for times, which would be written back in another spelling."""
    if types.is_struct(kind):
        return pa.struct([field.with_type(_with_texts_kept(field.type)) for field in kind])
    if types.is_list(kind):
        return pa.list_(_with_texts_kept(kind.value_type))
    return pa.string() if types.is_timestamp(kind) or types.is_null(kind) else kind
