"""A split as the shim's input format sends it to a map: frames of raw bytes."""

from __future__ import annotations

import io
from itertools import groupby
from typing import BinaryIO, Iterator

from mrjob_lelb._core.iterable_stream import IterableStream
from mrjob_lelb._core.registry import FORMATS
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.codecs import naming_faults
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.formats.lines import lines_from
from mrjob_lelb._io.splits import Chunk, Reading, Source


def comes_in_frames(source: Source) -> bool:
    """The shim streams plain lines. For anything else the format reads the file itself, and may seek."""
    return source.format == FORMATS["lines"] and source.reading == Reading()


def read_split(stdin: BinaryIO, files: Files, spec: Spec, split: int) -> Iterator[Chunk]:
    """For each span of lines, the shim's input format sends some frames and then an empty one."""
    size = spec.budget.batch
    for number, spans in groupby(spec.splits[split].spans, lambda span: span.source):
        source = spec.sources[number]
        if not comes_in_frames(source):
            yield from read_spans(files, spec.sources, list(spans), size, sampled=bool(spec.sample))
            continue
        for span in spans:
            stream = io.BufferedReader(IterableStream(iter(lambda: read_frame(stdin), b"")))
            with naming_faults(source.name):
                yield from lines_from(stream, source, span, size)
                while stream.read(size):
                    pass


def read_frame(stdin: BinaryIO) -> bytes:
    """One of Streaming's records: a length, a tab, the bytes and a line feed."""
    length = stdin.read(9)
    frame = stdin.read(int(length or 0))
    if stdin.read(1) != b"\n":
        raise OSError("Hadoop stopped sending the split")
    return frame
