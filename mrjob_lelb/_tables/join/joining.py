"""One join as its tasks know it.

A row of either side is a key and a text. The texts are cut so that a row of the result is the left text
followed by the right one, and nothing is parsed twice.
"""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

from mrjob_lelb._io.splits import BadRow
from mrjob_lelb._io.tables import Table, json_rows
from mrjob_lelb._tables.keyed.keys import fields_of
from mrjob_lelb._tables.keyed.style import Style

LEFT, RIGHT = SIDES = 0, 1
#: Which rows of each side come out without a partner: those that have a match (True), those that have
#: none (False), or none at all.
ALONE: Mapping[str, Sequence[bool | None]] = {
    "inner": (None, None),
    "left": (False, None),
    "full": (False, False),
    "semi": (True, None),
    "anti": (False, None),
}
#: The joins in which matching rows come out in pairs.
PAIRING = ("inner", "left", "full")
#: What a row takes in each twin beside its bytes, with its share of an index.
ARROW_ROW_BYTES, PYTHON_ROW_BYTES = 48, 160

_PARQUET_FIELD = re.compile(rb'((?:"[^"]*")+|[^,]*),')


class Joining:
    """`key` is the plan's key definition, and `settings` are the kernel's."""

    def __init__(self, key: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        self.keys: Sequence[Sequence[int]] = key["keys"]
        self.pairs = key["how"] in PAIRING
        self.alone = ALONE[key["how"]]
        self.nulls = {b"", *map(bytes.fromhex, settings["nulls"])}
        self.tables = left, right = [Table.from_json(table) for table in settings["tables"]]
        #: The right table's fields that the result has.
        self.rest = [number for number in range(1, right.width + 1) if number not in self.keys[RIGHT]]
        self.styles = [Style(left, names, types) for names, types in settings["columns"]]
        #: What follows a left row that comes out alone.
        self.no_right = self._right_of([b""] * len(self.rest)) if self.pairs else self.styles[LEFT].closing

    def left_text(self, line: bytes) -> bytes:
        """The row as it was written, with any missing fields added."""
        table = self.tables[LEFT]
        if table.format == "jsonl":
            return self._json_left(line)
        fields = self._within_width(table, line)
        if len(fields) > table.width:
            return table.line(fields[: table.width])
        return (line[:-1] if line.endswith(b"\r") else line) + table.separator * (table.width - len(fields))

    def right_text(self, line: bytes) -> bytes:
        """The row without its key, in the format of the left table."""
        left, right = self.tables
        if not self.pairs:
            return b""
        if left.format == right.format == "jsonl":
            return self._json_right(line)
        if left.format == right.format == "parquet":  # as they are, since quotes tell empty text from null
            written = _PARQUET_FIELD.findall(line + b",")
            return b"".join([b"," + written[number - 1] for number in self.rest])
        fields = self._within_width(right, line) + [b""] * right.width
        return self._right_of([fields[number - 1] for number in self.rest])

    def no_left(self, key: bytes) -> bytes:
        """What stands before a right row that comes out alone: its key, in the left table's columns."""
        style = self.styles[LEFT]
        filled = dict(zip(self.keys[LEFT], fields_of(key, len(self.keys[LEFT]))))
        return style.opening + style.joined([filled.get(n, b"") for n in range(1, len(style.types) + 1)])

    def _right_of(self, values: Sequence[bytes]) -> bytes:
        style = self.styles[RIGHT]
        return style.separator + style.joined(values) + style.closing if values else style.closing

    @staticmethod
    def _within_width(table: Table, line: bytes) -> list[bytes]:
        """A longer row would shift the columns after it, unless all that it has too many are empty."""
        fields = table.fields(line)
        if len(fields) > table.width and any(fields[table.width :]):
            others = "the header has" if table.names else "the first rows have"
            raise BadRow(line, f"the row has {len(fields)} fields, but {others} {table.width}")
        return fields

    def _json_left(self, line: bytes) -> bytes:
        row, style = json_rows.parsed(line), self.styles[LEFT]
        if self.pairs:
            self._refuse_clash(line, row.keys() & self.styles[RIGHT].names)
        return line.strip()[:-1] if row else style.opening + style.joined([b""] * len(style.types))

    def _json_right(self, line: bytes) -> bytes:
        """Values keep their types, and keys that the first rows lacked are kept too."""
        row, names = json_rows.parsed(line), self.tables[RIGHT].names
        known = [row.pop(name, None) for name in names]
        self._refuse_clash(line, row.keys() & {*self.styles[LEFT].names, *self.styles[RIGHT].names})
        renamed = dict(zip(self.styles[RIGHT].names, (known[number - 1] for number in self.rest)))
        members = json_rows.as_field({**renamed, **row})[1:]
        return members if members == b"}" else b"," + members

    @staticmethod
    def _refuse_clash(line: bytes, names: set[str]) -> None:
        if names:
            raise BadRow(
                line,
                f"the key {min(names)!r} is also the other table's, but in none of this one's first rows",
            )
