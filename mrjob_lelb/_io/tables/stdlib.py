"""From a batch of rows to columns, with the standard library."""

from __future__ import annotations

from typing import Sequence

from mrjob_lelb._io.tables import Table, json_rows


class Fields:
    """Reads the wanted fields of one table."""

    def __init__(self, table: Table, wanted: Sequence[int]) -> None:
        self.table = table
        self.wanted = wanted
        self.last = max(wanted, default=0)
        #: The wanted fields that some row had. The driver refuses a key that none has.
        self.found: set[int] = set()

    def lists(self, data: bytes) -> list[list[bytes]]:
        """For each wanted field, its value in every row. Raises `BadRow`."""
        if self.table.format == "jsonl":
            return self._of_json(data)
        lines = data.split(b"\n")[:-1]
        if b"\r" in data or not self.splits_plainly(data):
            rows = [self.table.fields(line, self.last) for line in lines]
        else:
            separator, last = self.table.separator, self.last
            rows = [line.split(separator, last) for line in lines]
        self.note_width(max(map(len, rows), default=0))
        return [[row[at - 1] if len(row) >= at else b"" for row in rows] for at in self.wanted]

    columns = lists

    def splits_plainly(self, data: bytes) -> bool:
        """Whether every separator in these rows ends a field, and every field is its own value."""
        marks = (b'"', b"\v", self.table.escape or b'"') if self.table.quoted else ()
        return not any(mark in data for mark in marks)

    def note_width(self, width: int) -> None:
        self.found.update(number for number in self.wanted if number <= width)

    def _of_json(self, data: bytes) -> list[list[bytes]]:
        columns = json_rows.columns(data, [self.table.name_of(number) for number in self.wanted])
        for number, values in zip(self.wanted, columns):
            if number <= len(self.table.names) or values.count(None) < len(values):
                self.found.add(number)
        return [list(map(json_rows.as_field, values)) for values in columns]
