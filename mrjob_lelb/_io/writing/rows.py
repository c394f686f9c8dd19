"""How a kind's result reads as a table.

A kind hands its result to the parts in pieces: whole lines, or else Arrow tables. Its `Rows` turns a piece
into each of the formats that can be written.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

JSON_ROWS = "mrjob_lelb._io.writing.records:JSONRows"
_FIELDS = "mrjob_lelb._io.writing.fields"
_BATCH_BYTES = 1 << 20

Piece = Any  # bytes, or a `pyarrow.Table`


class Layout(NamedTuple):
    """A `Rows` as data, so that it can travel to the tasks. By default, one column that is named `line`."""

    rows: str = f"{_FIELDS}:PlainLines"  # its import path
    settings: Mapping[str, Any] = {}  # its keyword arguments, as JSON can carry them
    in_batches: bool = False  # the pieces are Arrow tables
    verbatim: bool = False  # the lines are the input's own, and any quotes in them were not read
    file_format: str = "parquet"  # of a directory of batches, unless another is asked for


def tab_separated(**types: str) -> Layout:
    """Lines of these columns, with no quoting. Only the first may hold a tab."""
    return Layout(f"{_FIELDS}:TabSeparated", {"names": list(types), "types": list(types.values())})


class Rows(ABC):
    """Each method takes a piece, as the kind hands it to its parts. As it is, this class serves lines."""

    #: The columns, or None where only a `survey` of all rows can tell.
    names: Sequence[str] | None = None
    #: False where the names are only numbers, so that CSV has no header and needs no survey.
    named = True
    #: Of the columns, where their texts stand for numbers.
    types: Sequence[str] = ()
    #: Whether a column's type holds only if all its values fit, which a `survey` tells.
    has_tentative_types = False
    #: Whether parts can be surveyed apart.
    joins_surveys = False
    #: The format that is nearest to the rows' own text, for files that must each stand alone.
    standalone_format = "csv"
    #: Whether `names` are only some, since the result has no row that could give the others.
    lacks_columns = False
    #: A piece with no rows.
    empty: Piece = b""

    def count(self, piece: Piece) -> int:
        return int(piece.count(b"\n"))

    def cut(self, piece: Piece, start: int, stop: int | None) -> Piece:
        """The rows from index `start` up to `stop`."""
        return piece[len(first_lines(piece, start)) : None if stop is None else len(first_lines(piece, stop))]

    def whole(self, slices: Iterable[Piece]) -> Iterable[Piece]:
        """What was read from a file, cut only between rows."""
        return whole_lines(slices)

    def portions(self, piece: Piece, memory: int) -> Iterator[Piece]:
        """Few enough rows to be split into fields, which makes them up to thirty times as large."""
        size, start = min(memory // 256, _BATCH_BYTES), 0
        while start < len(piece):
            end = piece.find(b"\n", start + size) + 1 or len(piece)
            yield piece[start:end]
            start = end

    def own_text(self, piece: Piece) -> bytes:
        """The rows as a file has them where no format is asked for."""
        text: bytes = piece
        return text

    def lines_of(self, slices: Iterable[bytes]) -> Iterable[bytes]:
        """Undo `own_text`. Each slice ends in LF."""
        return slices

    @abstractmethod
    def values(self, piece: Piece, /) -> Iterable[tuple[Any, ...]]:
        """Each row as Python has it."""

    @abstractmethod
    def delimited(self, piece: Piece, separator: str, /) -> bytes:
        """As CSV with this separator."""

    @abstractmethod
    def json_lines(self, piece: Piece, /) -> bytes: ...

    @abstractmethod
    def table(self, piece: Piece, /) -> Any:
        """An Arrow table. Its schema is the same for any piece, and for `empty`."""

    @abstractmethod
    def survey(self, pieces: Iterable[Piece], /) -> None:
        """Learn the names and the types from all the rows."""

    @abstractmethod
    def surveyed(self) -> Any:
        """What `survey` has learnt, as JSON can carry it."""

    @abstractmethod
    def take_surveys(self, surveys: Sequence[Any], /) -> None:
        """Learn the same from other instances: one that saw all rows, or if it `joins_surveys`, several."""


def first_lines(data: bytes, count: int) -> bytes:
    end = 0
    for _ in range(count):
        end = data.index(b"\n", end) + 1
    return data[:end]


def whole_lines(slices: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut only after an LF."""
    unfinished: list[bytes] = []
    for data in slices:
        end = data.rfind(b"\n") + 1
        if end:
            yield b"".join([*unfinished, data[:end]])
            unfinished.clear()
        unfinished.append(data[end:])
    if any(unfinished):
        yield b"".join([*unfinished, b"\n"])


def delimited(rows: Iterable[Sequence[str]], separator: str) -> bytes:
    """As RFC 4180 has it, with LF. Before Python 3.13 the `csv` module would leave a CR or NUL to chance."""
    needs_quotes = re.compile(f'[{separator}"\r\n]').search
    has_mark = re.compile('["\r\n]').search
    lines = []
    for fields in rows:
        line = separator.join(fields)
        if has_mark(line) or line.count(separator) >= len(fields):
            line = separator.join([_quoted(field) if needs_quotes(field) else field for field in fields])
        lines.append(line if line.strip() or len(fields) > 1 else _quoted(line))  # readers skip blank lines
    return "\n".join([*lines, ""]).encode(errors="surrogateescape")


def _quoted(field: str) -> str:
    return '"' + field.replace('"', '""') + '"'
