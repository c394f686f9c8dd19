"""The formats that a result can have. Each class knows how its files are written, joined and read back."""

from __future__ import annotations

import shutil
import tempfile
from typing import Any, BinaryIO, Callable, Iterable, Iterator, Protocol, Sequence

from mrjob_lelb._core.frames import framed, next_frame
from mrjob_lelb._core.keytext import unescape
from mrjob_lelb._io.codecs import decompressed, naming_faults
from mrjob_lelb._io.files import TRANSFER_BYTES, Entry, Files, is_uri
from mrjob_lelb._io.writing.compression import SUFFIXES, Sink, compressing
from mrjob_lelb._io.writing.rows import Piece, Rows, delimited


class Writer(Protocol):
    """Makes one file of a kind's pieces. Closing it closes its stream."""

    def write(self, piece: Piece, /) -> None: ...
    def close(self) -> None: ...


class FileFormat:
    """As it is, this is the rows' own text: what a result is where no format is asked for."""

    suffix = ""
    #: Text is compressed as a whole, can be printed, and its files can be put end to end.
    is_text = True
    #: Whether it tells a number from a text, and a null from an empty one.
    keeps_types = False
    #: Whether each part starts with the names of the columns, where they have any.
    has_header = False
    separator = ""  # between the fields, where it has a header

    def needs_survey(self, rows: Rows) -> bool:
        """Whether it must know something of the columns that only all the rows together can tell."""
        return False

    def header(self, names: Sequence[str]) -> bytes:
        return b""

    def open(self, stream: BinaryIO, rows: Rows, header: bytes, compression: str, memory: int) -> Writer:
        sink = compressing(stream, compression)
        sink.write(header)
        return _Converting(sink, lambda piece: self.converted(rows, piece, memory))

    def converted(self, rows: Rows, piece: Piece, memory: int) -> Iterable[bytes]:
        return (
            [rows.own_text(piece)]
            if isinstance(piece, bytes)
            else map(rows.own_text, rows.portions(piece, memory))
        )

    def read(self, files: Files, part: Entry, header: int = 0) -> Iterator[Piece]:
        """A part after the `header`'s bytes: decompressed slices of text, or else tables."""
        return decompressed_slices(files, part, header)

    def printed(self, files: Files, part: Entry, rows: Callable[[], Rows], header: int) -> Iterator[bytes]:
        return decompressed_slices(files, part, header)

    def reader(self, rows: Rows, header: str, files: Files, parts: list[Entry]) -> Rows:
        """What understands the pieces that `read` gives. `rows` wrote them."""
        return (
            rows if isinstance(rows.empty, bytes) else Delimited("", ",").reader(rows, header, files, parts)
        )


class Delimited(FileFormat):
    """CSV and TSV."""

    has_header = True

    def __init__(self, suffix: str, separator: str) -> None:
        self.suffix = suffix
        self.separator = separator

    def needs_survey(self, rows: Rows) -> bool:
        return rows.names is None and rows.named

    def header(self, names: Sequence[str]) -> bytes:
        return delimited([names], self.separator) if names else b""

    def converted(self, rows: Rows, piece: Piece, memory: int) -> Iterable[bytes]:
        return (rows.delimited(portion, self.separator) for portion in rows.portions(piece, memory))

    def reader(self, rows: Rows, header: str, files: Files, parts: list[Entry]) -> Rows:
        from mrjob_lelb._io.tables import Table
        from mrjob_lelb._io.writing.fields import TableRows

        separator = self.separator.encode()
        written = Table(separator, quoted=True).fields(unescape(header)[:-1]) if header else []
        names = [name.decode(errors="surrogateescape") for name in written]
        return TableRows(
            Table(separator, True, names=names).to_json(),
            rows.types,
            rows.has_tentative_types and bool(rows.types),
        )


class JsonLines(FileFormat):
    """An object on each line."""

    suffix = ".jsonl"
    keeps_types = True

    def needs_survey(self, rows: Rows) -> bool:
        return rows.has_tentative_types

    def converted(self, rows: Rows, piece: Piece, memory: int) -> Iterable[bytes]:
        return map(rows.json_lines, rows.portions(piece, memory))

    def reader(self, rows: Rows, header: str, files: Files, parts: list[Entry]) -> Rows:
        from mrjob_lelb._io.writing.records import JSONRows

        return JSONRows()


class Parquet(FileFormat):
    """It compresses inside the file."""

    suffix = ".parquet"
    is_text = False
    keeps_types = True

    def needs_survey(self, rows: Rows) -> bool:
        return rows.names is None or rows.has_tentative_types

    def open(self, stream: BinaryIO, rows: Rows, header: bytes, compression: str, memory: int) -> Any:
        from mrjob_lelb._io.writing.parquet import ParquetWriter

        return ParquetWriter(stream, rows, compression, memory)

    def read(self, files: Files, part: Entry, header: int = 0) -> Iterator[Piece]:
        """The first table has no rows. A remote file is copied, since its stream cannot seek from the end."""
        import pyarrow.parquet as pq

        with files.open(part.path) as stream, tempfile.TemporaryFile() as copy:
            if is_uri(part.path):
                shutil.copyfileobj(stream, copy)
            file = pq.ParquetFile(copy if is_uri(part.path) else stream)
            yield file.schema_arrow.empty_table()
            yield from map(file.read_row_group, range(file.num_row_groups))

    def reader(self, rows: Rows, header: str, files: Files, parts: list[Entry]) -> Rows:
        from mrjob_lelb._io.arrow.schemas import serialised
        from mrjob_lelb._io.writing.typed import TypedRows

        return TypedRows(serialised(next(self.read(files, parts[0])).schema))


class ArrowStreams(FileFormat):
    """Typed pieces as they are, each an IPC stream after its length. Only the driver reads such parts."""

    suffix = ".arrows"

    def open(self, stream: BinaryIO, rows: Rows, header: bytes, compression: str, memory: int) -> Writer:
        stream.write(framed(header))
        return _Converting(stream, lambda piece: map(as_frame, rows.portions(piece, memory)))

    def read(self, files: Files, part: Entry, header: int = 0) -> Iterator[Piece]:
        from mrjob_lelb._io.arrow.arrays import unpacked

        frames = self._frames(files, part)
        next(frames)
        return map(unpacked, filter(None, frames))  # a part that was continued has an empty header inside

    def printed(self, files: Files, part: Entry, rows: Callable[[], Rows], header: int) -> Iterator[bytes]:
        yield from filter(None, [next(self._frames(files, part))])
        yield from map(rows().own_text, self.read(files, part))

    def reader(self, rows: Rows, header: str, files: Files, parts: list[Entry]) -> Rows:
        return rows

    @staticmethod
    def _frames(files: Files, part: Entry) -> Iterator[bytes]:
        """The first is the header of the rows' own text."""
        with naming_faults(part.path), files.open(part.path) as file:
            while file.tell() < part.size:
                yield next_frame(file)


def as_frame(table: Piece) -> bytes:
    """An IPC stream after its length."""
    from mrjob_lelb._io.arrow.arrays import packed

    return framed(packed(table))


class _Converting:
    """Writes what `convert` makes of each piece."""

    def __init__(self, sink: Sink, convert: Callable[[Piece], Iterable[bytes]]) -> None:
        self._sink = sink
        self._convert = convert

    def write(self, piece: Piece) -> None:
        for data in self._convert(piece):
            self._sink.write(data)

    def close(self) -> None:
        self._sink.close()


def decompressed_slices(files: Files, part: Entry, skip: int = 0) -> Iterator[bytes]:
    """By the part's suffix."""
    compression = next((suffix for suffix in SUFFIXES.values() if part.name.lower().endswith(suffix)), "")
    with naming_faults(part.path), files.open(part.path) as file:
        stream = decompressed(file, compression)
        stream.read(skip)
        yield from iter(lambda: stream.read(TRANSFER_BYTES), b"")


#: The names of the two formats that a typed result gets without being asked: in -o, and for the driver.
PARQUET, ARROW_STREAMS = "parquet", "arrows"
#: By the value of --output-format.
FILE_FORMATS = {
    "": FileFormat(),
    "csv": Delimited(".csv", ","),
    "tsv": Delimited(".tsv", "\t"),
    "jsonl": JsonLines(),
    PARQUET: Parquet(),
    ARROW_STREAMS: ArrowStreams(),
}
