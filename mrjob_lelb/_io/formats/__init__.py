"""Formats: how a file is split, sampled and read into rows."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from functools import lru_cache
from itertools import groupby
from typing import Any, BinaryIO, Iterable, Iterator, Sequence

from mrjob_lelb._core.errors import InputError
from mrjob_lelb._core.registry import FORMATS, load
from mrjob_lelb._io.codecs import naming_faults
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.splits import Chunk, Rejected, Source, Span

#: No suffix chooses it: a kind does, under --csv.
CSV = "mrjob_lelb._io.formats.csv_rows:Csv"
JSON_LINES = "mrjob_lelb._io.formats.json_lines:JsonLines"
_FIRST_ROWS_BYTES = 1 << 15
_load_once = lru_cache(maxsize=None)(load)  # an input may have a million files


class Format(ABC):
    """The driver cuts a file at any byte, for splits and for the sample. The format finds the rows there."""

    #: Whether --encoding and --comment apply, and a task can read a compressed file from its start.
    #: Any other file is unpacked by the driver, so that its format can seek.
    is_text = False
    #: Whether its chunks are Arrow batches, and not lines. The workers then need pyarrow, and `inspect` gives
    #: each source the setting `schema`.
    in_batches = False

    def inspect(self, files: Files, source: Source) -> Source:
        """In the driver: refuse a wrong file, and say what to `skip` and whether it must stay `whole`."""
        return source

    @abstractmethod
    def read(self, stream: BinaryIO, source: Source, span: Span, size: int) -> Iterator[Chunk]:
        """The rows that begin in `span`, about `size` bytes at a time. `stream` is the seekable file."""

    def sample(self, stream: BinaryIO, source: Source, windows: Sequence[Span], size: int) -> Iterator[Chunk]:
        """As many rows as begin in `windows`. They may be others than `read` gives, if that is cheaper."""
        for window in windows:
            yield from self.read(stream, source, window, size)

    def keys(self, files: Files, sources: Sequence[Source]) -> list[str] | None:
        """In the driver: the columns' names, if each row is an object of JSON."""
        return None

    def values(self, source: Source, chunk: Chunk) -> Iterable[Any] | None:
        """What a user's mapper gets for each row. None where the job's input protocol reads the lines."""
        return None

    def row_bytes(self, files: Files, source: Source) -> float:
        """How much of the file a row takes, by its first rows."""
        first = Chunk(0, 0, b"\n")
        # A task will meet a bad row too, and knows which source it is in.
        with contextlib.suppress(InputError), naming_faults(source.name), files.open(source.path) as stream:
            chunks = self.sample(stream, source, [Span(0, source.skip, source.size)], _FIRST_ROWS_BYTES)
            first = next((chunk for chunk in chunks if chunk.data), first)
        return source.bytes_for(first) / first.rows

    def places(self, files: Files, source: Source, offsets: Sequence[int]) -> list[str]:
        """Rising offsets, as messages name them."""
        return [f"{source.name}, at byte {offset:,}" for offset in offsets]


def format_of(source: Source) -> Format:
    found: Format = _load_once(source.format)(**source.settings)
    return found


def format_by_suffix(path: str) -> str:
    return FORMATS.get(path.rpartition(".")[2].lower(), FORMATS["lines"])


def rejected(source: Source, number: int, offset: int, lines: bytes, cause: str) -> Chunk:
    """Raise, or under --max-bad-records pass the lines on as skipped. Each counts: it may have been a row."""
    if not source.reading.max_bad_records:
        raise InputError(cause, number, offset)
    skipped = []
    for line in lines.split(b"\n")[:-1]:
        skipped.append(Rejected(number, offset, line, cause))
        offset += len(line) + 1
    return Chunk(number, offset, b"", rejected=skipped)


def read_spans(
    files: Files, sources: Sequence[Source], spans: Sequence[Span], size: int, sampled: bool = False
) -> Iterator[Chunk]:
    for number, own in groupby(spans, lambda span: span.source):
        source = sources[number]
        with naming_faults(source.name), files.open(source.path) as stream:
            rows_format = format_of(source)
            if sampled:
                yield from rows_format.sample(stream, source, list(own), size)
            else:
                for span in own:
                    yield from rows_format.read(stream, source, span, size)
