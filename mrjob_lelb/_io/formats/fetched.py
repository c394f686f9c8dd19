"""A sample's rows, brought from a cluster to the driver's machine."""

from __future__ import annotations

import threading
from itertools import groupby
from typing import Any, BinaryIO, Iterable, Iterator, Mapping, Sequence

from mrjob_lelb._io.files import Files, is_uri, side_by_side
from mrjob_lelb._io.formats import Format, format_of, read_spans
from mrjob_lelb._io.splits import Chunk, Source, Span, Split

_WINDOWS_AT_ONCE = 32


class Fetched(Format):
    """One local file has the chunks of all sources. A sample reads it in place of the cluster's."""

    def __init__(self, own: Sequence[Any], windows: Mapping[str, Sequence[Any]]) -> None:
        """`own` is the source's real format and settings. `windows` lists the chunks by a window's start."""
        self._own = own
        self._windows = windows

    def read(self, stream: BinaryIO, source: Source, span: Span, size: int) -> Iterator[Chunk]:
        for position, length, offset, measure, added in self._windows.get(str(span.start), ()):
            stream.seek(position)
            yield Chunk(span.source, offset, stream.read(length), measure, added=added)

    def values(self, source: Source, chunk: Chunk) -> Iterable[Any] | None:
        own_format, settings = self._own
        return format_of(source._replace(format=own_format, settings=settings)).values(source, chunk)


def fetched(files: Files, sources: Sequence[Source], splits: Sequence[Split], directory: str) -> list[Source]:
    """The sources, with those on a cluster replaced by local copies of their windows."""
    portions = []
    for split in splits:
        for number, own in groupby(split.spans, lambda span: span.source):
            windows = list(own) if is_uri(sources[number].path) else []
            portions += [
                windows[at : at + _WINDOWS_AT_ONCE] for at in range(0, len(windows), _WINDOWS_AT_ONCE)
            ]
    path, lock = f"{directory}/chunks", threading.Lock()
    places: dict[int, dict[str, list[Any]]] = {portion[0].source: {} for portion in portions}

    def fetch(portion: Sequence[Span]) -> None:
        """All its chunks stand under its first window."""
        own = places[portion[0].source].setdefault(str(portion[0].start), [])
        for chunk in read_spans(files, sources, portion, 1 << 20, sampled=True):
            with lock:
                own.append([copy.tell(), len(chunk.data), chunk.offset, chunk.measure, chunk.added])
                copy.write(chunk.data)

    with files.create(path) as copy:
        side_by_side(fetch, portions)
    return [
        source._replace(
            path=path,
            format=f"{__name__}:Fetched",
            settings={"own": [source.format, source.settings], "windows": places[number]},
        )
        if number in places
        else source
        for number, source in enumerate(sources)
    ]
