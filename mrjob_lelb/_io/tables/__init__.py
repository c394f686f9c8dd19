"""A table as the driver describes it to the tasks, and the fields of its rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Mapping, Sequence

from mrjob_lelb._core.keytext import escape, unescape
from mrjob_lelb._io.formats.quoting import Quoting, quoting_of, restored
from mrjob_lelb._io.tables import json_rows

_BYTES = ("separator", "escape", "header")


@dataclass(frozen=True)
class Table:
    """Whatever its file's format, a row travels as one line, and a batch is lines that each end in LF.

    | format  | the line |
    |---------|----------|
    | text    | as in the file, split at every separator |
    | csv     | as in the file, with its line breaks escaped |
    | jsonl   | as in the file |
    | parquet | CSV, in which only a null is an empty field without quotes |

    Fields are numbered from 1. Their values are bytes, and a missing field or a null is empty.
    """

    format: str = "text"
    separator: bytes = b"\t"
    escape: bytes = b""
    names: Sequence[str] = ()  # of the columns, if they have any
    header: bytes = b""  # as it is printed, with its line end
    width: int = 0  # the header's number of fields, or else the most in the first rows
    decimal_mark: str | None = None
    paths: Sequence[str] = field(default=())  # further fields of JSON, such as user.id, after the columns
    schema: str = ""  # Parquet's, serialised

    def to_json(self) -> dict[str, Any]:
        described = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return {**described, **{name: escape(described[name]) for name in _BYTES}}

    @classmethod
    def from_json(cls, described: Mapping[str, Any]) -> Table:
        members: dict[str, Any] = {**described, **{name: unescape(described[name]) for name in _BYTES}}
        return cls(**members)

    @property
    def quoted(self) -> bool:
        return self.format in ("csv", "parquet")

    @cached_property
    def quoting(self) -> Quoting:
        return quoting_of(self.separator, self.escape)

    def name_of(self, number: int) -> str:
        """A field's name, or else its number."""
        names = [*self.names, *self.paths]
        return names[number - 1] if number <= len(names) else str(number)

    def fields(self, line: bytes, most: int = -1) -> list[bytes]:
        """A row's values: all of them, or at least the first `most` that it has. Raises `BadRow`."""
        if self.quoted:
            return self.quoting.fields(line, most)
        if self.format == "jsonl":
            return json_rows.fields(line, self.names, self.paths, most)
        return (line[:-1] if line.endswith(b"\r") else line).split(self.separator, most)

    def line(self, values: Sequence[bytes]) -> bytes:
        """The row, without LF, that has these values. Not for JSON lines, whose values have types."""
        return self.separator.join(map(self.quoting.written, values) if self.quoted else values)

    def restored(self, data: bytes) -> bytes:
        """Rows as a file has them. After this, a row may be several lines."""
        return restored(data) if self.quoted else data
