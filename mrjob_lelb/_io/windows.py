"""The sample's windows: which bytes of a split are read."""

from __future__ import annotations

import random
from bisect import bisect_right
from itertools import accumulate
from typing import Sequence

from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import format_of
from mrjob_lelb._io.formats.fetched import fetched as fetched
from mrjob_lelb._io.splits import Source, Span, Split

_MOST_SPLITS = 256
_AMPLE_HEAD = 1 << 20
# A head must hold a whole block of its codec.
_LEAST_HEADS = {".bz2": 1 << 20, ".snappy": 1 << 18, ".lz4": 1 << 18, ".zst": 1 << 18, ".zstd": 1 << 18}
_LEAST_HEAD = 1 << 16


def row_bytes(files: Files, sources: Sequence[Source]) -> float:
    """How much of the largest source a row takes."""
    if not sources:
        return 1
    largest = max(sources, key=lambda source: source.size)
    return format_of(largest).row_bytes(files, largest)


def merged_splits(sources: Sequence[Source], splits: Sequence[Split], most_bytes: int) -> Sequence[Split]:
    """The splits that a sample is taken by. Each has a window at least, so a node's many are put together."""
    least = max((min(_least_head(source), source.size) for source in sources if source.streamed), default=1)
    most = min(most_bytes // (2 * max(least, 1)), _MOST_SPLITS)
    if len(splits) <= most:
        return splits
    by_node: dict[int, list[Split]] = {}
    for split in splits:
        by_node.setdefault(split.node, []).append(split)
    merged = []
    for node, own in by_node.items():
        count = max(len(own) * most // len(splits), 1)
        for place in range(count):
            some = own[len(own) * place // count : len(own) * (place + 1) // count]
            merged.append(Split(node, [span for split in some for span in split.spans]))
    return merged


def head_of(split: Split, size: int) -> Split:
    return Split(
        split.node, [span._replace(end=min(span.end, span.start + size)) for span in split.spans[:1]]
    )


def windows_of(
    sources: Sequence[Source],
    split: Split,
    fraction: float,
    count: int,
    chance: random.Random,
    most_fraction: float = 1.0,
) -> Split:
    """One window at a random place in each of `count` equal stretches.

    Of a streamed source only a head can be read. Heads may take more than `fraction`, up to `most_fraction`.
    """
    if fraction >= 1:
        return split
    streamed = [span for span in split.spans if sources[span.source].streamed]
    plain = [span for span in split.spans if not sources[span.source].streamed]
    heads = _heads(sources, streamed, fraction, most_fraction, chance) if streamed else []
    return Split(split.node, heads + _windows(plain, fraction, count, chance))


def _least_head(source: Source) -> int:
    return _LEAST_HEADS.get(source.compression, _LEAST_HEAD)


def _heads(
    sources: Sequence[Source],
    spans: Sequence[Span],
    fraction: float,
    most_fraction: float,
    chance: random.Random,
) -> list[Span]:
    """Of every file if there is room. Otherwise of some, drawn evenly by their bytes."""
    ends = list(accumulate(span.end for span in spans))
    room = ends[-1] * most_fraction
    least = [min(_least_head(sources[span.source]), span.end) for span in spans]
    if sum(least) <= room:
        spare = int(room - sum(least)) // len(spans)
        return [
            span._replace(end=min(span.end, max(int(span.end * fraction), _AMPLE_HEAD), head + spare))
            for span, head in zip(spans, least)
        ]
    typical = sum(head * span.end for head, span in zip(least, spans)) / ends[-1]
    count = max(int(room / typical), 1)
    start = chance.random()
    drawn = {bisect_right(ends, (place + start) * ends[-1] / count) for place in range(count)}
    return [spans[place]._replace(end=least[place]) for place in sorted(drawn)]


def _windows(spans: Sequence[Span], fraction: float, count: int, chance: random.Random) -> list[Span]:
    ends = list(accumulate(span.end - span.start for span in spans))
    size = ends[-1] if ends else 0
    count = max(min(count, int(size * fraction)), 1)
    windows = []
    for stretch in range(count if size else 0):
        first, last = size * stretch // count, size * (stretch + 1) // count
        length = max(int((last - first) * fraction), 1)
        start = chance.randint(first, last - length)
        while length:
            place = bisect_right(ends, start)
            span, taken = spans[place], min(length, ends[place] - start)
            begin = span.end - (ends[place] - start)
            windows.append(Span(span.source, begin, begin + taken))
            start, length = start + taken, length - taken
    return windows
