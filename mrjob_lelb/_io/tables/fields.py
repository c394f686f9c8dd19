"""From a batch of lines to columns, with the standard library."""

from __future__ import annotations

from functools import cached_property
from typing import Sequence

from mrjob_lelb._io import tagged
from mrjob_lelb._io.tables import Table, json_rows


class Fields:
    """Reads the wanted fields of one table. Its methods take whole lines, and may raise `BadRow`."""

    def __init__(self, table: Table, wanted: Sequence[int], null: bytes = b"") -> None:
        """`null` is the text that stands for a null of JSON."""
        self.table = table
        self.wanted = wanted
        self._null = null
        #: The wanted fields that some row had. The driver refuses a key that none has.
        self.found: set[int] = set()
        #: No row had more fields than this, since it was last set to 0.
        self.widest = 0

    @cached_property
    def last(self) -> int:
        return max(self.wanted, default=0)

    def texts(self, data: bytes) -> list[list[bytes]]:
        """For each wanted field, its text in every row. A missing one is empty."""
        if self.table.is_json:
            null, as_field = self._null, json_rows.as_field
            return [
                [null if each is None else as_field(each) for each in column] for column in self._json(data)
            ]
        lines, separator, last = data.split(b"\n")[:-1], self.table.separator, self.last
        if b"\r" in data or not self.splits_plainly(data):
            rows = [self.table.fields(line, last) for line in lines]
        else:
            rows = [line.split(separator, last) for line in lines]
        self.note_width(max(map(len, rows), default=0))
        self.widest = max(self.widest, 1 + max((line.count(separator) for line in lines), default=0))
        return [[row[at - 1] if len(row) >= at else b"" for row in rows] for at in self.wanted]

    def values(self, data: bytes) -> list[list[bytes]]:
        """The same as tagged values."""
        if self.table.is_json:
            return [list(map(json_rows.as_tagged, column)) for column in self._json(data)]
        if self.table.typed:
            rows = list(map(self.table.values, data.split(b"\n")[:-1]))
            return [[row[at - 1] for row in rows] for at in self.wanted]
        return [[tagged.TEXT + text for text in column] for column in self.texts(data)]

    def splits_plainly(self, data: bytes) -> bool:
        """Whether every separator in these rows ends a field, and every field is its own value."""
        marks = (b'"', b"\v", self.table.escape) if self.table.quoted else ()
        return not any(mark and mark in data for mark in marks)

    def note_width(self, width: int) -> None:
        self.widest = max(self.widest, width)
        self.found.update(number for number in self.wanted if number <= width)

    def _json(self, data: bytes) -> list[list[object]]:
        columns = json_rows.columns(data, [self.table.name_of(number) for number in self.wanted])
        for number, values in zip(self.wanted, columns):
            if number <= len(self.table.names) or values.count(None) < len(values):
                self.found.add(number)
        return columns
