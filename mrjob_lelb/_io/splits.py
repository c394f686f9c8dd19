"""Splits, and reading them as chunks of whole lines."""

from __future__ import annotations

import contextlib
import io
import zlib
from itertools import groupby
from typing import Any, BinaryIO, Iterable, Iterator, NamedTuple, Sequence, cast

from mrjob_lelb._core.ceilings import MAX_LINE_BYTES
from mrjob_lelb._core.errors import DataError, InputError, LELBError, cause_of
from mrjob_lelb._io.files import Files

COMPRESSIONS = (".gz", ".bz2")


class Source(NamedTuple):
    """One input file."""

    name: str  # as the user knows it
    uri: str  # for the input-file variable
    path: str  # where tasks read it: the file itself, or a spooled or uploaded copy
    size: int
    compression: str = ""
    skip: int = 0  # bytes of byte order mark and header, counted after decompression


class Piece(NamedTuple):
    """The lines of a source that begin in a byte range. Of a compressed source: its first `end` bytes."""

    source: int
    start: int
    end: int


class Split(NamedTuple):
    node: int
    pieces: Sequence[Piece]

    @property
    def size(self) -> int:
        return sum(piece.end - piece.start for piece in self.pieces)


class Chunk(NamedTuple):
    """Whole lines, each ending in LF."""

    source: int
    offset: int
    data: bytes


class Batch(NamedTuple):
    """Chunks joined, so that small files do not mean small batches."""

    data: bytes
    chunks: Sequence[Chunk]

    def error_at(self, line: bytes, message: str) -> InputError:
        for chunk in self.chunks:
            found = (b"\n" + chunk.data).find(b"\n" + line + b"\n")
            if found >= 0:
                break
        return InputError(message, chunk.source, chunk.offset + found)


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


def first_byte(source: Source, piece: Piece) -> int:
    """Where reading starts: one byte early, which shows whether the piece begins with a line."""
    if source.compression:
        return 0
    return piece.start - 1 if piece.start > source.skip else piece.start


def read_from_files(files: Files, sources: Sequence[Source], split: Split, size: int) -> Iterator[Chunk]:
    for number, pieces in groupby(split.pieces, lambda piece: piece.source):
        source = sources[number]
        with naming_faults(source.name), files.open(source.path) as stream:
            for piece in pieces:
                stream.seek(first_byte(source, piece))
                head_only = source.compression and piece.end < source.size
                yield from _chunks(
                    io.BytesIO(stream.read(piece.end)) if head_only else stream, source, piece, size
                )


def read_from_frames(stdin: BinaryIO, sources: Sequence[Source], split: Split, size: int) -> Iterator[Chunk]:
    """Read what the shim's input format sends: for each piece some frames, then an empty one."""
    for piece in split.pieces:
        source = sources[piece.source]
        stream = io.BufferedReader(_Frames(stdin))
        with naming_faults(source.name):
            yield from _chunks(stream, source, piece, size)
            while stream.read(size):
                pass


def decompressed(stream: BinaryIO, compression: str) -> BinaryIO:
    if compression == ".gz":
        import gzip

        return cast(BinaryIO, gzip.open(stream))
    if compression == ".bz2":
        import bz2

        return cast(BinaryIO, bz2.open(stream))
    return stream


@contextlib.contextmanager
def naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise DataError(f"{name}: the compressed file is cut short") from None
    except zlib.error as error:
        raise DataError(f"{name}: the compressed file is damaged: {error}") from None
    except OSError as error:
        raise LELBError(f"{name}: cannot read: {cause_of(error)}") from None


def _chunks(stream: BinaryIO, source: Source, piece: Piece, size: int) -> Iterator[Chunk]:
    if source.compression:
        stream = decompressed(stream, source.compression)
        # The head of a compressed file, read as a sample, ends in the middle.
        with contextlib.suppress(*([EOFError] if piece.end < source.size else [])):
            stream.read(source.skip)
            step = size if piece.end == source.size else min(size, 1 << 14)
            yield from _whole_lines(stream, piece.source, source.skip, None, step)
        return
    offset = first_byte(source, piece)
    if offset < piece.start:  # the line that is under way belongs to the piece before
        passed = b""
        while not passed.endswith(b"\n") and offset < piece.end:
            passed = stream.readline(min(size, piece.end - offset)) or b"\n"
            offset += len(passed)
    yield from _whole_lines(stream, piece.source, offset, piece.end, size)


def _whole_lines(stream: BinaryIO, source: int, offset: int, end: int | None, size: int) -> Iterator[Chunk]:
    while end is None or offset < end:
        data = stream.read(size if end is None else min(size, end - offset))
        if not data:
            if end is None:
                return
            raise OSError("it became shorter during the run")
        if not data.endswith(b"\n"):
            line_start = data.rfind(b"\n") + 1
            room = MAX_LINE_BYTES - (len(data) - line_start)
            rest = stream.readline(room + 1)
            if len(rest) > room and not rest.endswith(b"\n"):
                message = f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
                raise InputError(message, source, offset + line_start)
            data += rest if rest.endswith(b"\n") else rest + b"\n"
        yield Chunk(source, offset, data)
        offset += len(data)


class _Frames(io.RawIOBase):
    """One piece, from Streaming's records of length, tab, bytes, LF."""

    def __init__(self, stdin: BinaryIO) -> None:
        self._stdin = stdin
        self._frame = memoryview(b"")
        self._ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._frame and not self._ended:
            self._frame = memoryview(read_frame(self._stdin))
            self._ended = not self._frame
        taken, self._frame = self._frame[: len(buffer)], self._frame[len(buffer) :]
        buffer[: len(taken)] = taken
        return len(taken)


def read_frame(stdin: BinaryIO) -> bytes:
    length = stdin.read(9)
    frame = stdin.read(int(length or 0))
    if stdin.read(1) != b"\n":
        raise OSError("Hadoop stopped sending the split")
    return frame
