"""The columns of a join's two tables, and those of its result."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

from mrjob_lelb._io.files import Files
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.writing.rows import Layout
from mrjob_lelb._io.writing.tables import layout_of
from mrjob_lelb._tables.join.joining import PAIRING
from mrjob_lelb._tables.keyed.result import Column, columns_in, written_as
from mrjob_lelb._tables.tables.preparing import Prepared

if TYPE_CHECKING:
    from mrjob_lelb._tables.join.kind import JoinKind


class Side(NamedTuple):
    """One of the two tables."""

    table: Table
    keys: Sequence[int]
    columns: Sequence[Column]  # its own, then any keys that lie deeper in JSON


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
    return Side(table, keys, columns_in(prepared._replace(table=table), files, numbers))


def described(
    kind: JoinKind, left: Side, right: Side
) -> tuple[dict[str, Any], dict[str, Any], bytes, Layout]:
    """The key definition, the kernel's settings, and the result's header and layout."""
    own = list(left.columns)
    added = [each for n, each in enumerate(right.columns[: right.table.width], 1) if n not in right.keys]
    if not right.table.names:
        added = [Column(f"column{number}") for number, _ in enumerate(added, len(own) + 1)]
    added = _renamed(added, {column.name for column in own})
    has_header = bool(left.table.names)
    header, layout = written_as(left.table, own + added if kind.how in PAIRING else own, has_header)
    settings = {
        "tables": [side.table.to_json() for side in (left, right)],
        "columns": [[[each.name for each in some], [each.type for each in some]] for some in (own, added)],
        "nulls": [os.fsencode(text).hex() for text in kind.null],
    }
    key = {"job": kind.name, "keys": [list(left.keys), list(right.keys)], "how": kind.how}
    return key, settings, header, layout if has_header else layout_of(left.table)


def _renamed(columns: Sequence[Column], taken: set[str]) -> list[Column]:
    """A name that the left table has gets `_right`, and again until no other column has that."""
    used = taken | {column.name for column in columns}
    renamed = []
    for column in columns:
        name = column.name
        while column.name in taken and name in used:
            name += "_right"
        used.add(name)
        renamed.append(column._replace(name=name))
    return renamed
