"""A table as the driver describes it to the tasks: its columns, and how a line splits into fields.

Fields are numbered from 1. There is a class for each way in which a table is written, so that no other
module needs to ask for a format's name.
"""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Mapping, Sequence

from mrjob_lelb._core.keytext import escape, unescape
from mrjob_lelb._io import tagged
from mrjob_lelb._io.quoting import Quoting, quoting_of, restored
from mrjob_lelb._io.splits import BadRow
from mrjob_lelb._io.tables import json_rows
from mrjob_lelb._io.tables.style import JsonStyle, SeparatedStyle, Style

_BYTES = ("separator", "escape", "header")
_WRITTEN_FIELD = re.compile(rb'((?:"[^"]*")+|[^,]*),')


@dataclass(frozen=True)
class Table:
    """Separated text. If it is `quoted`, it is CSV, and the line breaks inside a row are escaped."""

    separator: bytes = b"\t"
    quoted: bool = False
    escape: bytes = b""
    names: Sequence[str] = ()  # of the columns, if they have any
    header: bytes = b""  # as it is printed, with its line end
    width: int = 0  # the header's number of fields, or else the most in the first rows
    decimal_mark: str | None = None
    paths: Sequence[str] = ()  # fields that lie inside others, such as user.id. They follow the columns.
    schema: str = ""  # Arrow's, serialised, where the rows come as batches

    #: Whether its values have types, so that a null is not the empty text.
    typed: ClassVar[bool] = False
    #: Whether each row names its own fields, so that rows may differ in them.
    is_json: ClassVar[bool] = False

    def to_json(self) -> dict[str, Any]:
        described = asdict(self)
        return {
            **described,
            **{name: escape(described[name]) for name in _BYTES},
            "class": type(self).__name__,
        }

    @staticmethod
    def from_json(described: Mapping[str, Any]) -> Table:
        members: dict[str, Any] = {**described, **{name: unescape(described[name]) for name in _BYTES}}
        return _CLASSES[members.pop("class")](**members)

    @cached_property
    def quoting(self) -> Quoting:
        return quoting_of(self.separator, self.escape)

    def name_of(self, number: int) -> str:
        names = [*self.names, *self.paths]
        return names[number - 1] if number <= len(names) else f"column{number}"

    def fields(self, line: bytes, most: int = -1) -> list[bytes]:
        """A row's texts: all of them, or at least the first `most`. A null is empty. Raises `BadRow`."""
        if self.quoted:
            return self.quoting.fields(line, most)
        return (line[:-1] if line.endswith(b"\r") else line).split(self.separator, most)

    def values(self, line: bytes) -> list[bytes]:
        """The tagged value of each column. A row that has more would shift them, and raises `BadRow`."""
        fields = self.fields(line)
        if any(fields[self.width :]):
            others = "the header has" if self.names else "the first rows have"
            raise BadRow(line, f"the row has {len(fields)} fields, but {others} {self.width}")
        return [tagged.TEXT + field for field in (fields + [b""] * self.width)[: self.width]]

    def style(self, names: Sequence[str]) -> Style:
        """What writes new rows, with these columns, as this table's are written."""
        return SeparatedStyle(names, self.separator, self.quoting if self.quoted else None, self.typed)

    def restored(self, data: bytes) -> bytes:
        """Rows as a file has them. After this, a row may be several lines."""
        return restored(data) if self.quoted else data


class JsonTable(Table):
    """An object on each line. Its columns are the keys of the first rows."""

    typed = is_json = True

    def fields(self, line: bytes, most: int = -1) -> list[bytes]:
        row, paths = json_rows.parsed(line), [*self.names, *self.paths]
        return [
            json_rows.as_field(json_rows.at_path(row, path)) for path in (paths if most < 0 else paths[:most])
        ]

    def values(self, line: bytes) -> list[bytes]:
        row = json_rows.parsed(line)
        if unknown := row.keys() - self.names:
            cause = f"the key {min(unknown)!r} is in none of the first rows, which give the table its columns"
            raise BadRow(line, cause)
        return [json_rows.as_tagged(row.get(name)) for name in self.names]

    def style(self, names: Sequence[str]) -> Style:
        return JsonStyle(names)


class TypedTable(Table):
    """Its rows come as Arrow batches. Where they must be lines, they are CSV with "" for the empty text."""

    typed = True

    def values(self, line: bytes) -> list[bytes]:
        written = _WRITTEN_FIELD.findall(line + b",")
        return [field and tagged.TEXT + self.fields(field)[0] for field in written]


_CLASSES = {each.__name__: each for each in (Table, JsonTable, TypedTable)}
