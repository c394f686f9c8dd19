"""The input as the driver describes it, and as a task gets it."""

from __future__ import annotations

import contextlib
from functools import cached_property
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._core.errors import InputError
from mrjob_lelb._core.registry import FORMATS
from mrjob_lelb._io import hive


class Reading(NamedTuple):
    """How a file's bytes are to be read. All but the last are the command's options of these names."""

    jsonl: bool = False
    encoding: str = ""
    escape_char: str = ""
    comment: str = ""
    max_bad_records: int = 0
    cr_line_ends: bool = False  # its lines end in CR alone


class Source(NamedTuple):
    """One input file."""

    name: str  # as the user knows it
    uri: str  # for the input-file variable
    path: str  # where tasks read it: the file itself, or a spooled or uploaded copy
    size: int
    compression: str = ""
    skip: int = 0  # bytes of byte order mark and header, counted after decompression
    format: str = FORMATS["lines"]  # the import path of a `Format`
    settings: Mapping[str, Any] = {}  # the keyword arguments of that class
    original: str = ""  # the compressed file, where `path` is an unpacked copy
    whole: bool = False  # one map must read all of it
    argument: int = 0  # which of the command's inputs named it
    reading: Reading = Reading()
    rows: int = 0  # where the file states their number
    partition: Sequence[hive.Column] = ()  # what its directories add to each row

    @property
    def streamed(self) -> bool:
        """Whether it can be read only from its start. Offsets in it then count the bytes that come out."""
        return bool(self.compression or self.reading.encoding or self.reading.cr_line_ends)

    def bytes_for(self, chunk: Chunk) -> int:
        """How much of the file a chunk of it stands for."""
        if self.rows:
            return self.size * chunk.rows // self.rows
        return len(chunk.data) - (chunk.added and chunk.added * chunk.rows)

    def read_with(self, **changes: Any) -> Source:
        """The same file, with these fields of `Reading` changed."""
        return self._replace(reading=self.reading._replace(**changes))

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Source:
        source = cls(*fields)
        partition = tuple(hive.Column(*column) for column in source.partition)
        return source._replace(reading=Reading(*source.reading), partition=partition)


class Span(NamedTuple):
    """The rows of a source that begin in a byte range. Of a streamed source: its first `end` bytes."""

    source: int
    start: int
    end: int


class Split(NamedTuple):
    """What one map reads, and the node where it should run."""

    node: int
    spans: Sequence[Span]

    @property
    def size(self) -> int:
        return sum(span.end - span.start for span in self.spans)


class Extent(NamedTuple):
    """Bytes of a source, and the hosts that store them."""

    source: int
    start: int
    end: int
    hosts: Sequence[str]


class Rejected(NamedTuple):
    """A row that cannot be read."""

    source: int
    offset: int
    row: bytes
    cause: str


#: The `measure` of a chunk that is an Arrow batch.
ARROW = "arrow"


class Chunk(NamedTuple):
    """Whole rows: lines that each end in LF, or one Arrow batch as an IPC stream."""

    source: int
    offset: int
    data: bytes
    #: What `offset` counts: "bytes", or "escaped" for bytes of a file whose line breaks are escaped. In a
    #: batch (`ARROW`) and in the lines made of one ("rows"), it counts rows.
    measure: str = "bytes"
    rejected: Sequence[Rejected] = ()  # rows that the format left out, under --max-bad-records
    added: int = 0  # bytes in each line that the file does not have

    @property
    def rows(self) -> int:
        return len(self._table()) if self.measure == ARROW else self.data.count(b"\n")

    def cut(self, sizes: Iterator[int]) -> Iterator[Chunk]:
        """The same rows in chunks of these numbers of rows. A size is asked for when its turn comes."""
        offset, start = self.offset, 0
        if self.measure == ARROW:
            from mrjob_lelb._io.arrow.arrays import packed, without_dictionaries

            table = without_dictionaries(self._table())  # or each piece would hold them whole
            while len(rows := table.slice(start, next(sizes) if start < len(table) else 0)):
                yield Chunk(self.source, offset + start, bytes(packed(rows)), ARROW)
                start += len(rows)
            return
        while start < len(self.data):
            end = start
            for _ in range(next(sizes)):
                end = self.data.index(b"\n", end) + 1
                if end == len(self.data):
                    break
            piece = Chunk(self.source, offset, self.data[start:end], self.measure, added=self.added)
            offset, start = piece.offset_of(len(piece.data)), end
            yield piece

    def as_lines(self) -> Chunk:
        """For code that reads only text, a batch becomes CSV."""
        if self.measure != ARROW:
            return self
        from mrjob_lelb._io.arrow.text import csv_lines

        return Chunk(self.source, self.offset, csv_lines(self._table()), "rows")

    def offset_of(self, position: int) -> int:
        """Where in the source the line is that starts at `position` in `data`."""
        if self.measure == "rows":
            return self.offset + self.data.count(b"\n", 0, position)
        escapes = self.data.count(b"\v", 0, position) if self.measure == "escaped" else 0
        added = self.added and self.added * self.data.count(b"\n", 0, position)
        return self.offset + position - escapes - added

    def offset_of_row(self, row: int) -> int:
        """The same for the row with this index."""
        if self.measure == ARROW:
            return self.offset + row
        return self.offset_of(sum(map(len, self.data.split(b"\n", row)[:row])) + row)

    def _table(self) -> Any:
        from mrjob_lelb._io.arrow.arrays import unpacked

        return unpacked(self.data)


class BadRow(ValueError):
    """Raised where only the row is known. `Batch.naming_rows` finds its place."""

    def __init__(self, line: bytes, message: str) -> None:
        super().__init__(message)
        self.line = line


class Batch:
    """Consecutive chunks, so that small files do not mean small batches."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.chunks = chunks

    @cached_property
    def data(self) -> bytes:
        """All the rows as lines."""
        return b"".join([chunk.as_lines().data for chunk in self.chunks])

    def place_of(self, row: int) -> tuple[int, int]:
        """The source and the offset of the row with this index."""
        for chunk in self.chunks:
            if row < chunk.rows:
                break
            row -= chunk.rows
        return chunk.source, chunk.offset_of_row(row)

    @contextlib.contextmanager
    def naming_rows(self) -> Iterator[None]:
        try:
            yield
        except BadRow as error:
            position = max((b"\n" + self.data).find(b"\n" + error.line + b"\n"), 0)
            raise InputError(str(error), *self.place_of(self.data.count(b"\n", 0, position))) from None


def batches(chunks: Iterable[Chunk], size: int) -> Iterator[Batch]:
    return map(Batch, gathered(chunks, lambda chunk: len(chunk.data), size))
