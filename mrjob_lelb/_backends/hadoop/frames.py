"""A split as the shim's input format sends it to a map: frames of raw bytes."""

from __future__ import annotations

import io
from itertools import groupby
from typing import Any, BinaryIO, Iterator

from mrjob_lelb._core.registry import FORMATS
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.codecs import naming_faults
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.formats.lines import lines_from
from mrjob_lelb._io.splits import Chunk, Source


def comes_in_frames(source: Source) -> bool:
    """The shim streams plain lines. For anything else the format reads the file itself, and may seek."""
    return source.format == FORMATS["lines"] and not source.details


def read_split(stdin: BinaryIO, files: Files, spec: Spec, split: int) -> Iterator[Chunk]:
    """For each span of lines, the shim's input format sends some frames and then an empty one."""
    size = spec.budget.batch
    for number, spans in groupby(spec.splits[split].spans, lambda span: span.source):
        source = spec.sources[number]
        if not comes_in_frames(source):
            yield from read_spans(files, spec.sources, list(spans), size, sampled=bool(spec.sample))
            continue
        for span in spans:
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
