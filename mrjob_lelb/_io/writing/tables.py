"""The rows of a `Table` on their way out."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Iterable, Iterator, Mapping, Sequence

from mrjob_lelb._io.formats.quoting import AT_ROW, as_one_line
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.writing.fields import FieldRows
from mrjob_lelb._io.writing.rows import JSON_ROWS, Layout


def layout_of(table: Table, names: Sequence[str] | None = None, types: Sequence[str] = ()) -> Layout:
    """For lines that are written as `table`'s are. Without `names`, they have its columns and their types."""
    if table.format == "jsonl":
        return Layout(JSON_ROWS)
    file_format = "parquet" if table.format == "parquet" else ""
    if file_format and names is None:
        return Layout("mrjob_lelb._io.writing.typed:TypedRows", {"table": table.to_json()}, file_format)
    described = table if names is None else replace(table, names=names, schema="")
    return Layout(f"{__name__}:TableRows", {"table": described.to_json(), "types": types}, file_format)


class TableRows(FieldRows):
    """Text or CSV, in any dialect."""

    def __init__(self, table: Mapping[str, Any], types: Sequence[str] = ()) -> None:
        self._table = Table.from_json(table)
        super().__init__(self._table.names or None, types)
        separator = self._table.separator
        if len(separator) == 1 and 0 < separator[0] < 128 and not self._table.escape:
            self.separator = separator

    def own_text(self, data: bytes) -> bytes:
        return self._table.restored(data)

    def lines_of(self, slices: Iterable[bytes]) -> Iterator[bytes]:
        if not self._table.quoted:
            yield from slices
            return
        quoting, state = self._table.quoting, AT_ROW
        row: list[bytes] = []
        for data in slices:
            if not row and not any(mark in data for mark in (b'"', b"\v", self._table.escape or b'"')):
                yield data
                continue
            lines = []
            for line in data.split(b"\n")[:-1]:
                row.append(line)
                state = quoting.state_after(line + b"\n", state)
                if state == AT_ROW:
                    lines.append(as_one_line(b"\n".join(row)) + b"\n")
                    row.clear()
            yield b"".join(lines)

    def split(self, data: bytes) -> Iterable[list[str]]:
        for line in data.split(b"\n")[:-1]:
            yield [field.decode(errors="surrogateescape") for field in self._table.fields(line)]
