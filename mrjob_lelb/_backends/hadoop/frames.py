"""A split as the shim's input format sends it to a map: frames of raw bytes."""

from __future__ import annotations

import io
from typing import Any, BinaryIO, Iterator, Sequence

from mrjob_lelb._io.codecs import naming_faults
from mrjob_lelb._io.formats.lines import lines_from
from mrjob_lelb._io.splits import Chunk, Source, Split


def read_from_frames(stdin: BinaryIO, sources: Sequence[Source], split: Split, size: int) -> Iterator[Chunk]:
    """Read what the shim's input format sends: for each span some frames, then an empty one."""
    for span in split.spans:
        source = sources[span.source]
        stream = io.BufferedReader(_Frames(stdin))
        with naming_faults(source.name):
            yield from lines_from(stream, source, span, size)
            while stream.read(size):
                pass


class _Frames(io.RawIOBase):
    """One span, from Streaming's records of length, tab, bytes, LF."""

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
