"""One join as its tasks know it, and how it cuts a row of text.

Where the result is text, a row of either side is its key and a text. The texts are cut so that a row of the
result is the left text followed by the right one. So the left row keeps its bytes.
Where the result is typed, a row is its key and its columns.

In a full join a right row also has its key fields as the result writes them, in case it finds no match.
"""

from __future__ import annotations

from decimal import Decimal
from typing import Any, Mapping, Sequence

from mrjob_lelb._io import tagged
from mrjob_lelb._io.splits import BadRow
from mrjob_lelb._io.tables import Table, json_rows
from mrjob_lelb._tables.numbers import is_within_limits, spelled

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


class Joining:
    """`key` is the plan's key definition, and `settings` are the kernel's."""

    def __init__(self, key: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        self.keys: Sequence[Sequence[int]] = key["keys"]
        self.pairs = key["how"] in PAIRING
        self.alone = ALONE[key["how"]]
        self.is_full = self.alone[RIGHT] is not None
        self.tables = left, right = [Table.from_json(table) for table in settings["tables"]]
        #: For each side, the texts of a key that match nothing. In text, an empty field is null.
        self.nulls = [
            {*map(bytes.fromhex, settings["nulls"]), *[b""] * (not each.typed)} for each in self.tables
        ]
        #: The right table's fields that the result has.
        self.rest = [n for n in range(1, right.width + 1) if n not in self.keys[RIGHT]] if self.pairs else []
        self.styles = [left.style(names) for names in settings["names"]]
        self.result_schema: str = settings.get("schema", "")
        self.tentative: Sequence[int] = settings.get("tentative", ())
        #: For each key, whether the left table has JSON numbers there, and so the right's digits become one.
        self.writes_numbers: Sequence[bool] = settings["writes_numbers"]
        #: What follows a left row that comes out alone.
        self.no_right = self._right_of([tagged.NULL] * len(self.rest))

    def key_text(self, side: int, value: bytes) -> bytes | None:
        """What a key's tagged value is matched by. Numbers in JSON match those in JSON by value."""
        is_by_value = self.tables[1 - side].is_json and value.startswith(tagged.LITERAL)
        return by_value(value[1:]) if is_by_value else tagged.text_of(value)

    def left_text(self, line: bytes) -> bytes:
        """The row as it was written, with any missing fields added."""
        table = self.tables[LEFT]
        if table.is_json:
            return self._json_left(line)
        values, width = table.values(line), len(table.fields(line))
        if width > table.width:
            return self.styles[LEFT].fields(values)
        return (line[:-1] if line.endswith(b"\r") else line) + table.separator * (table.width - width)

    def right_text(self, line: bytes) -> bytes:
        """The row without its key, in the format of the left table."""
        left, right = self.tables
        if not self.pairs:
            return b""
        if left.is_json and right.is_json:
            return self._json_right(line)
        values = right.values(line)
        return self._right_of([self._of_right(values[number - 1]) for number in self.rest])

    def written_key(self, place: int, value: bytes) -> bytes:
        """One of a right row's tagged keys, as it stands in the left table's column."""
        if self.writes_numbers[place] and (
            tagged.is_json_number(value[1:]) or value[1:] in (b"true", b"false")
        ):
            value = tagged.LITERAL + value[1:]
        return self.styles[LEFT].field(self.keys[LEFT][place] - 1, self._of_right(value))

    def no_left(self, written_keys: Sequence[Any]) -> list[Any]:
        """What stands before a right row that comes out alone, in pieces."""
        style, filled = self.styles[LEFT], dict(zip(self.keys[LEFT], written_keys))
        fields = [filled.get(place + 1, style.field(place, tagged.NULL)) for place in range(len(style.names))]
        return [style.opening, *[piece for field in fields for piece in (style.separator, field)][1:]]

    def _of_right(self, value: bytes) -> bytes:
        return tagged.NULL if value == tagged.TEXT and not self.tables[RIGHT].typed else value

    def _right_of(self, values: Sequence[bytes]) -> bytes:
        style = self.styles[RIGHT]
        return style.separator + style.fields(values) + style.closing if values else style.closing

    def _json_left(self, line: bytes) -> bytes:
        row = json_rows.parsed(line)
        if self.pairs:
            _refuse_clash(line, row.keys() & self.styles[RIGHT].names)
        return line.strip()[:-1] if row else b"".join(self.no_left([]))

    def _json_right(self, line: bytes) -> bytes:
        """Keys that the first rows lacked are kept too."""
        row, names = json_rows.parsed(line), self.tables[RIGHT].names
        known = [row.pop(name, None) for name in names]
        _refuse_clash(line, row.keys() & {*self.styles[LEFT].names, *self.styles[RIGHT].names})
        renamed = dict(zip(self.styles[RIGHT].names, (known[number - 1] for number in self.rest)))
        members = json_rows.as_field({**renamed, **row})[1:]
        return members if members == b"}" else b"," + members


def by_value(text: bytes) -> bytes:
    """A number in its one spelling. Any other text stays."""
    is_short = len(text.lower().partition(b"e")[2]) < 6  # its exponent
    number = (
        Decimal(text.decode()) if not text.isdigit() and is_short and tagged.is_json_number(text) else None
    )
    return spelled(number) if number is not None and is_within_limits(number) else text


def _refuse_clash(line: bytes, names: set[str]) -> None:
    if names:
        raise BadRow(
            line, f"the key {min(names)!r} is also the other table's, but in none of this one's first rows"
        )
