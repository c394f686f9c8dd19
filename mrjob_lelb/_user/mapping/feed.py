"""The rows that a map of a user's job gives to its mappers, and how it cuts those that it hands back."""

from __future__ import annotations

import contextlib
import os
from bisect import bisect_left, bisect_right
from itertools import groupby
from typing import Iterable, Iterator, Sequence

from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.slices import MAP, Slice
from mrjob_lelb._io.codecs import COMPRESSIONS
from mrjob_lelb._io.splits import Chunk, Source, Span
from mrjob_lelb._user.mapping.mapper import Rows, chunk_of, holding
from mrjob_lelb._user.slicing.feed import Feed
from mrjob_lelb._user.slicing.portions import Portion, RunWriter

_COPIED_PER_SECOND = 50e6  # bytes, to a file and back
_SECONDS_PER_BLOCK = 0.001  # a run sends one to each unit, which should cost little beside its rows


class MapFeed(Feed):
    """The rows of a split, numbered through all its files, or those of a slice."""

    def __init__(self, kernel: Kernel, split: int, work: Slice | Iterable[Chunk]) -> None:
        self._sources, self._split = kernel.spec.sources, kernel.spec.splits[split]
        self._rows = self._bytes = 0
        self.least_run_seconds += _SECONDS_PER_BLOCK * len(kernel.spec.plan.units)
        files = len({span.source for span in self._split.spans})
        portions = work if isinstance(work, Slice) else self._not_kept(self._numbered(split, work))
        super().__init__(kernel, MAP, portions, files)
        #: What a checkpoint has of a planned map. Those rows reach no instance.
        self.kept = self.journal.kept(split) if self.journal and not isinstance(work, Slice) else []
        self._rows_kept = sum(stretch.items for stretch in self.kept)

    def _total(self) -> float:
        return self._rows * max(self._split.size / max(self._bytes, 1), 1) - self._rows_kept

    def _copy_seconds(self) -> float:
        return self._split.size / _COPIED_PER_SECOND

    def _write(self, portion: Portion, writer: RunWriter, may_cut: bool) -> None:
        chunk, position = chunk_of(portion), portion.position
        if not chunk.rows or not (portion.is_cut or (may_cut and not is_compressed(self._sources, portion))):
            writer.add(portion, chunk.rows, may_begin_run=False)
            return
        for piece in chunk.cut(iter(writer.room, None)):
            writer.add(
                holding(portion, piece, position)._replace(is_cut=True), piece.rows, may_begin_run=True
            )
            position += piece.rows

    def _whole(self, first: Portion, items: int) -> tuple[int, int]:
        return first.position, first.position + max(items, 1) - 1

    def _not_kept(self, portions: Iterator[Portion]) -> Iterator[Portion]:
        if not self.kept:
            yield from portions
            return
        cut_files = {stretch.file for stretch in self.kept}
        # The positions at which kept rows begin and end, in turn.
        bounds = [bound for stretch in self.kept for bound in (stretch.first, stretch.last + 1)]
        follows = None
        for portion in portions:
            for piece in _cut_at(portion, bounds):
                if bisect_right(bounds, piece.position) % 2 == 0:
                    yield piece._replace(is_cut=piece.file in cut_files, begins_run=piece.position != follows)
                    follows = piece.position + piece.lines

    def _numbered(self, split: int, chunks: Iterable[Chunk]) -> Iterator[Portion]:
        """Each file has a portion, since even an empty one gets a mapper. That takes up one position."""
        by_file = groupby(chunks, lambda chunk: chunk.source)
        ahead, position = next(by_file, None), 0
        if not self._sources and split == 0:
            yield Portion(split, -1, 0, 1, tuple(Rows(tuple(Chunk(-1, 0, b"")))))
        for file, same in groupby(self._split.spans, lambda span: span.source):
            source, spans = self._sources[file], list(same)
            is_alone = sum(span.end - span.start for span in spans) >= source.size - source.skip
            variables = input_variables(source, spans)
            has_rows = ahead and ahead[0] == file
            for chunk in ahead[1] if ahead and has_rows else [Chunk(file, 0, b"")]:
                rows = chunk.rows
                self._rows += rows
                self._bytes += len(chunk.data)
                self._kernel.figures["given"] = self._rows - self._rows_kept
                content = Rows(tuple(chunk._replace(rejected=())), variables, is_alone)
                yield Portion(split, file, position, rows or 1, tuple(content))
                position += rows or 1
            ahead = next(by_file, None) if has_rows else ahead


def _cut_at(portion: Portion, bounds: Sequence[int]) -> Iterator[Portion]:
    start, end = portion.position, portion.position + portion.lines
    cuts = sorted({start, end, *bounds[bisect_right(bounds, start) : bisect_left(bounds, end)]})
    if len(cuts) == 2:
        return iter([portion])
    chunks = chunk_of(portion).cut(later - earlier for earlier, later in zip(cuts, cuts[1:]))
    return (holding(portion, chunk, position) for chunk, position in zip(chunks, cuts))


def input_variables(source: Source, spans: Sequence[Span]) -> dict[str, str]:
    """Hadoop's variables for the input file, under their old and new names."""
    start = spans[0].start if spans[0].start > source.skip else 0
    length = spans[-1].end - start
    if source.whole and source.original and "://" not in source.original:  # tasks read a decompressed copy
        with contextlib.suppress(OSError):
            length = os.path.getsize(source.original)
    values = {"file": source.uri, "start": start, "length": length}
    return {
        f"{era}map_input_{name}": str(value) for era in ("", "mapreduce_") for name, value in values.items()
    }


def is_compressed(sources: Sequence[Source], portion: Portion) -> bool:
    """Stock mrjob never cuts such a file, so a job may count on that."""
    return portion.file >= 0 and sources[portion.file].uri.endswith(COMPRESSIONS)
