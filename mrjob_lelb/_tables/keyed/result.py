"""The columns of a table, and the table that a kind makes of them. For the driver."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple, Sequence

from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import BadRow, Span
from mrjob_lelb._io.tables import Table, json_rows
from mrjob_lelb._io.writing.rows import Layout
from mrjob_lelb._io.writing.tables import layout_of
from mrjob_lelb._tables.tables.preparing import Prepared

_FIRST_ROWS_BYTES = 1 << 16


class Column(NamedTuple):
    """One column of an input or a result."""

    name: str
    #: "text", "integer" for 64 bits, or "number" for a double. A "literal" is a boolean, or a number that
    #: neither would hold: JSON writes it without quotes, and the other formats as text.
    type: str = "text"
    arrow_type: Any = None  # where it comes from Parquet


def columns_in(prepared: Prepared, files: Files, numbers: Sequence[int]) -> list[Column]:
    """Text has no types. Those of JSON are as its first rows have them."""
    table = prepared.table
    known = len(table.names) + len(table.paths)
    names = [table.name_of(number) if number <= known else f"column{number}" for number in numbers]
    if table.schema:
        from mrjob_lelb._io.tables.typed import schema_of

        types = schema_of(table).types
        own = [types[number - 1] if number <= known else None for number in numbers]
        return [Column(name, _plain_type(str(each)), each) for name, each in zip(names, own)]
    rows = _first_json_rows(prepared, files) if table.format == "jsonl" else []
    return [Column(name, _json_type([json_rows.at_path(row, name) for row in rows])) for name in names]


def written_as(like: Table, columns: Sequence[Column], has_header: bool) -> tuple[bytes, Layout]:
    """The header and the layout of a result that is written as `like` is."""
    names = [column.name for column in columns]
    has_header = has_header and like.format != "jsonl"
    header = like.restored(like.line(list(map(os.fsencode, names)))) + b"\n" if has_header else b""
    types = ["text" if column.type == "literal" else column.type for column in columns]
    if not like.schema:
        return header, layout_of(like, names, types)
    import pyarrow as pa

    from mrjob_lelb._io.tables.typed import serialised

    by_default = {"text": pa.string(), "integer": pa.int64(), "number": pa.float64()}
    schema = pa.schema(
        [(each.name, each.arrow_type or by_default[kind]) for each, kind in zip(columns, types)]
    )
    return header, layout_of(replace(like, names=names, width=len(names), schema=serialised(schema)))


def _plain_type(arrow_type: str) -> str:
    if arrow_type.startswith(("uint64", "decimal", "bool")):
        return "literal"
    if arrow_type.startswith(("int", "uint")):
        return "integer"
    return "number" if arrow_type.startswith(("float", "double")) else "text"


def _first_json_rows(prepared: Prepared, files: Files) -> list[dict[str, Any]]:
    spans = [Span(number, source.skip, source.size) for number, source in enumerate(prepared.sources)]
    chunks = read_spans(files, prepared.sources, spans, _FIRST_ROWS_BYTES)
    data = next((chunk.data for chunk in chunks if chunk.data), b"")
    rows = []
    for line in data.split(b"\n"):
        with contextlib.suppress(BadRow):  # a task reports it, with its place
            rows.append(json_rows.parsed(line))
    return rows


def _json_type(values: Sequence[Any]) -> str:
    filled = [value for value in values if value is not None]
    if not filled or not all(isinstance(value, (json_rows.Number, bool)) for value in filled):
        return "text"
    if any(isinstance(value, bool) for value in filled):
        return "literal"
    integers = [abs(Decimal(value)) for value in filled if value.lstrip("-").isdigit()]
    if len(integers) == len(filled):
        return "integer" if max(integers) < 1 << 63 else "literal"
    return "number" if max(integers, default=0) <= 1 << 53 else "literal"
