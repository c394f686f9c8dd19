"""Formats: how a file is split, sampled and read into rows, and how rows are written."""

from __future__ import annotations

from abc import ABC, abstractmethod
from itertools import groupby
from typing import BinaryIO, Iterator, Sequence

from mrjob_lelb._core.registry import FORMATS, load
from mrjob_lelb._io.codecs import naming_faults
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.splits import Chunk, Source, Span


class Format(ABC):
    """The driver cuts a file at any byte, for splits and for the sample. The format finds the rows there."""

    def inspect(self, files: Files, source: Source) -> Source:
        """In the driver: refuse a wrong file, and say what to `skip` and whether it must stay `whole`."""
        return source

    @abstractmethod
    def read(self, stream: BinaryIO, source: Source, span: Span, size: int) -> Iterator[Chunk]:
        """The rows that begin in `span`, about `size` bytes at a time. `stream` is the seekable file."""

    def place(self, files: Files, source: Source, offset: int) -> str:
        """An offset as an error message names it."""
        return f"{source.name}, at byte {offset:,}"

    def writer(self, stream: BinaryIO) -> BinaryIO:
        """What takes the rows of one part, as lines. Closing it closes `stream`."""
        return stream


def load_format(path: str) -> Format:
    found: Format = load(path)()
    return found


def format_by_suffix(path: str) -> str:
    return FORMATS.get(path.rpartition(".")[2], FORMATS["lines"])


def read_spans(files: Files, sources: Sequence[Source], spans: Sequence[Span], size: int) -> Iterator[Chunk]:
    for number, own in groupby(spans, lambda span: span.source):
        source = sources[number]
        read = load_format(source.format).read
        with naming_faults(source.name), files.open(source.path) as stream:
            for span in own:
                yield from read(stream, source, span, size)
