"""The sample's windows: which bytes of a split are read, and fetching them from a cluster."""

from __future__ import annotations

import random
from bisect import bisect_right
from itertools import accumulate
from typing import Sequence

from mrjob_lelb._io.codecs import naming_faults
from mrjob_lelb._io.files import Files, is_uri, side_by_side, write_file
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import Source, Span, Split

_COMPRESSED_HEAD = 1 << 20  # a whole bzip2 block


def head_of(split: Split, size: int) -> Split:
    return Split(
        split.node, [span._replace(end=min(span.end, span.start + size)) for span in split.spans[:1]]
    )


def windows_of(
    sources: Sequence[Source], split: Split, fraction: float, count: int, chance: random.Random
) -> Split:
    """One window at a random place in each of `count` equal stretches."""
    if fraction >= 1:
        return split
    heads = [
        span._replace(end=min(span.end, max(int(span.end * fraction), _COMPRESSED_HEAD)))
        for span in split.spans
        if sources[span.source].compression
    ]
    plain = [span for span in split.spans if not sources[span.source].compression]
    ends = list(accumulate(span.end - span.start for span in plain))
    size = ends[-1] if ends else 0
    count = max(min(count, int(size * fraction)), 1)
    windows = []
    for stretch in range(count if size else 0):
        first, last = size * stretch // count, size * (stretch + 1) // count
        length = max(int((last - first) * fraction), 1)
        start = chance.randint(first, last - length)
        while length:
            place = bisect_right(ends, start)
            span, taken = plain[place], min(length, ends[place] - start)
            begin = span.end - (ends[place] - start)
            windows.append(Span(span.source, begin, begin + taken))
            start, length = start + taken, length - taken
    return Split(split.node, heads + windows)


def fetched(files: Files, sources: Sequence[Source], splits: Sequence[Split], directory: str) -> list[Source]:
    """Copy the windows to sparse local files, where every line keeps its offset."""
    spans = [span for split in splits for span in split.spans if is_uri(sources[span.source].path)]
    copies = {span.source: f"{directory}/{span.source}" for span in spans}
    for path in copies.values():
        write_file(files, path, b"")

    def fetch(some: Sequence[Span]) -> None:
        plain = [span for span in some if not sources[span.source].compression]
        for chunk in read_spans(files, sources, plain, 1 << 20):
            line_end = b"\n" * (chunk.offset > sources[chunk.source].skip)
            put(chunk.source, chunk.offset - len(line_end), line_end + chunk.data)
        for span in set(some).difference(plain):
            with naming_faults(sources[span.source].name), files.open(sources[span.source].path) as stream:
                put(span.source, 0, stream.read(span.end))

    def put(source: int, offset: int, data: bytes) -> None:
        with open(copies[source], "r+b") as copy:
            copy.seek(offset)
            copy.write(data)

    side_by_side(fetch, [spans[start : start + 32] for start in range(0, len(spans), 32)])
    for number in copies:
        if not sources[number].compression:
            put(number, sources[number].size + 1, b"\0")
    return [source._replace(path=copies.get(number, source.path)) for number, source in enumerate(sources)]
