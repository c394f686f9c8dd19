"""The columns of a join's two tables, and those of its result. For the driver."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import BadRow, Span
from mrjob_lelb._io.tables import Table, json_rows
from mrjob_lelb._io.writing.fields import distinct_names, layout_of
from mrjob_lelb._io.writing.rows import Layout
from mrjob_lelb._tables.join.joining import ALONE, PAIRING, RIGHT
from mrjob_lelb._tables.preparing import Prepared

_FIRST_ROWS_BYTES = 1 << 16


class Side(NamedTuple):
    """One of the two tables."""

    table: Table
    keys: Sequence[int]
    #: Of its columns and then its paths, as a result in text is read back: "text", "integer" for 64 bits,
    #: "number" for a double, or "literal" for a boolean or a number that neither would hold.
    types: Sequence[str]


class Described(NamedTuple):
    """A join as its tasks and its writers need to know it."""

    key: dict[str, Any]
    settings: dict[str, Any]
    header: bytes
    layout: Layout


def side_of(prepared: Prepared, asked: Sequence[int | str], files: Files) -> Side:
    """Refuses a key past the last column. An empty file gets its keys for columns."""
    table, keys = prepared.table, list(prepared.fields)
    if table.width or table.paths:
        for number, name in zip(keys, asked):
            if number > table.width + len(table.paths):
                raise prepared.missing(name)
    elif all(isinstance(field, int) for field in asked):
        table = replace(table, width=max(keys))
    else:
        table = replace(table, width=len(asked), names=list(map(str, asked)))
        keys = list(range(1, len(asked) + 1))
    numbers = range(1, table.width + len(table.paths) + 1)
    if table.schema:
        return Side(table, keys, [_plain_type(str(prepared.arrow_field(number).type)) for number in numbers])
    rows = _first_json_rows(prepared, files) if table.is_json else []
    return Side(
        table, keys, [_json_type([json_rows.at_path(row, table.name_of(n)) for row in rows]) for n in numbers]
    )


def described(
    left: Side, right: Side, how: str, nulls: Sequence[str], keeps_types: bool = False
) -> Described:
    """With `keeps_types`, the result will be written in a format that has types."""
    has_paths = (
        left.table.is_json or ALONE[how][RIGHT] is not None
    )  # where a right row's key may have to stand
    own = [
        left.table.name_of(number + 1) for number in range(len(left.types) if has_paths else left.table.width)
    ]
    rest = [n for n in range(1, right.table.width + 1) if n not in right.keys] if how in PAIRING else []
    added = [
        right.table.name_of(n) if right.table.names else f"column{at}"
        for at, n in enumerate(rest, len(own) + 1)
    ]
    added = _renamed(added, set(own))
    settings = {
        "tables": [side.table.to_json() for side in (left, right)],
        "names": [own, added],
        "nulls": [os.fsencode(text).hex() for text in nulls],
        "writes_numbers": [
            left.table.is_json and not right.table.typed and left.types[n - 1] != "text" for n in left.keys
        ],
        "in_batches": bool(left.table.schema or right.table.schema),
    }
    header = left.table.style(own + added).header() if left.table.names else b""
    if left.table.schema or (keeps_types and right.table.typed and not left.table.is_json and rest):
        layout = _typed_layout(left, right, rest, own + added, is_full=ALONE[how][RIGHT] is not None)
        settings.update(
            in_batches=True, schema=layout.settings["schema"], tentative=layout.settings["tentative"]
        )
    elif left.table.names:
        types = ["text"] * len(own) + [right.types[n - 1].replace("literal", "text") for n in rest]
        layout = layout_of(replace(left.table, names=own + added), types, tentative=right.table.is_json)
    else:
        layout = layout_of(left.table)
    return Described(
        {"job": "join", "keys": [list(left.keys), list(right.keys)], "how": how}, settings, header, layout
    )


def check_key_types(left: Side, right: Side, names: Sequence[str]) -> None:
    """`names` are those of the two tables."""
    for numbers in zip(left.keys, right.keys) if left.table.schema and right.table.schema else ():
        from mrjob_lelb._tables.arrow_rows import type_in
        from mrjob_lelb._tables.join.matching import matching_texts

        tables = (left.table, right.table)
        kinds = list(map(type_in, tables, numbers))
        if matching_texts(*kinds) is None:
            one, other = (
                f"{table.name_of(number)!r} in {name}, which is {kind}"
                for table, number, name, kind in zip(tables, numbers, names, kinds)
            )
            raise LELBError(f"the key {one}, cannot be compared with {other}")


def _typed_layout(
    left: Side, right: Side, rest: Sequence[int], names: Sequence[str], is_full: bool
) -> Layout:
    """A column from JSON gets the type that turns out to hold it. So does a key that both sides fill."""
    import pyarrow as pa

    from mrjob_lelb._io.arrow import schemas
    from mrjob_lelb._io.writing.typed import typed_layout
    from mrjob_lelb._tables.arrow_rows import type_in
    from mrjob_lelb._tables.typed_files import arrow_field

    def field_of(table: Table, number: int) -> Any:
        return (
            arrow_field(table, number)
            if table.schema
            else pa.field("", schemas.TAGGED if table.is_json else pa.string())
        )

    fields = [
        *(field_of(left.table, n + 1) for n in range(len(names) - len(rest))),
        *(field_of(right.table, n) for n in rest),
    ]
    tentative = {place: pa.string() for place, field in enumerate(fields) if field.type == schemas.TAGGED}
    for own, others in zip(left.keys, right.keys) if is_full else ():
        kind, other = type_in(left.table, own), type_in(right.table, others)
        common = (
            schemas.common_type(kind, other) if right.table.schema and not schemas.is_bytes(other) else None
        )
        if not schemas.is_bytes(kind) and (common is None or common != kind):
            tentative[own - 1] = pa.string() if common is None else common
    names = names if left.table.schema else distinct_names(names)
    return typed_layout(pa.schema([field.with_name(name) for field, name in zip(fields, names)]), tentative)


def _renamed(names: Sequence[str], taken: set[str]) -> list[str]:
    """A name that the left table has gets `_right`, and again until no other column has that."""
    used = taken | set(names)
    renamed = []
    for own in names:
        name = own
        while own in taken and name in used:
            name += "_right"
        used.add(name)
        renamed.append(name)
    return renamed


def _plain_type(arrow_type: str) -> str:
    if arrow_type.startswith(("int", "uint")) and arrow_type != "uint64":
        return "integer"
    return "number" if arrow_type in ("float", "double") else "text"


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
