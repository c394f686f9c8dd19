"""The input as the driver describes it, and as a task gets it."""

from __future__ import annotations

import contextlib
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

from mrjob_lelb._core.errors import InputError
from mrjob_lelb._core.registry import FORMATS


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

    @property
    def streamed(self) -> bool:
        """Whether it can be read only from its start. Offsets in it then count the bytes that come out."""
        return bool(self.compression or self.reading.encoding or self.reading.cr_line_ends)

    def read_with(self, **changes: Any) -> Source:
        """The same file, with these fields of `Reading` changed."""
        return self._replace(reading=self.reading._replace(**changes))

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Source:
        source = cls(*fields)
        return source._replace(reading=Reading(*source.reading))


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


class Chunk(NamedTuple):
    """Whole rows, as lines that each end in LF."""

    source: int
    offset: int
    data: bytes
    #: What `offset` counts: "bytes", "rows", or "escaped" for bytes of a file whose line breaks are escaped.
    measure: str = "bytes"
    rejected: Sequence[Rejected] = ()  # rows that the format left out, under --max-bad-records

    @property
    def rows(self) -> int:
        return self.data.count(b"\n")

    def cut(self, sizes: Iterator[int]) -> Iterator[Chunk]:
        """The same rows in chunks of these numbers of rows. A size is asked for when its turn comes."""
        offset, start = self.offset, 0
        while start < len(self.data):
            end = start
            for _ in range(next(sizes)):
                end = self.data.index(b"\n", end) + 1
                if end == len(self.data):
                    break
            piece = Chunk(self.source, offset, self.data[start:end], self.measure)
            offset, start = piece.offset_of(len(piece.data)), end
            yield piece

    def offset_of(self, position: int) -> int:
        """Where in the source the row is that starts at `position` in `data`."""
        if self.measure == "rows":
            return self.offset + self.data.count(b"\n", 0, position)
        escapes = self.data.count(b"\v", 0, position) if self.measure == "escaped" else 0
        return self.offset + position - escapes


class BadRow(ValueError):
    """Raised where only the row is known. `Batch.naming_rows` finds its place."""

    def __init__(self, line: bytes, message: str) -> None:
        super().__init__(message)
        self.line = line


class Batch(NamedTuple):
    """Chunks joined, so that small files do not mean small batches."""

    data: bytes
    chunks: Sequence[Chunk]

    def error_at(self, line: bytes, message: str) -> InputError:
        for chunk in self.chunks:
            found = (b"\n" + chunk.data).find(b"\n" + line + b"\n")
            if found >= 0:
                break
        return InputError(message, chunk.source, chunk.offset_of(max(found, 0)))

    @contextlib.contextmanager
    def naming_rows(self) -> Iterator[None]:
        try:
            yield
        except BadRow as error:
            raise self.error_at(error.line, str(error)) from None


def batches(chunks: Iterable[Chunk], size: int) -> Iterator[Batch]:
    gathered: list[Chunk] = []
    held = 0
    for chunk in chunks:
        gathered.append(chunk)
        held += len(chunk.data)
        if held >= size:
            yield Batch(b"".join(each.data for each in gathered), gathered)
            gathered, held = [], 0
    if gathered:
        yield Batch(b"".join(each.data for each in gathered), gathered)
