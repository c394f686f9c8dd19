"""Sorting more rows than fit in memory: sorted runs go to disk, and come back merged.

The rows come in batches of any class that is `Keyed`. A run is stored in small pieces. The merge loads the
pieces of all runs in the order of their first keys, and sorts what it has loaded. Every row up to the first
key of the next piece is then in its final place. What is left over is at most one piece of each run.
"""

from __future__ import annotations

import heapq
import os
import struct
import tempfile
from typing import IO, Callable, Generic, Iterable, Iterator, Protocol, Sequence, TypeVar

from mrjob_lelb._core.budget import Budget

_MOST_MERGED = 32  # runs at once
_LEAST_PIECE = 1 << 12
_LENGTHS = struct.Struct("<II")  # of a piece's first key, and of the piece

B = TypeVar("B", bound="Keyed")


class Keyed(Protocol):
    """A batch of rows, each with a key of bytes."""

    @property
    def size(self) -> int:
        """About how much memory it takes."""

    def __len__(self) -> int: ...
    def __getitem__(self: B, rows: slice) -> B: ...
    def key_at(self, row: int) -> bytes: ...
    def sorted(self: B) -> B: ...
    def encode(self) -> bytes: ...
    @classmethod
    def decode(cls: type[B], payload: bytes) -> B: ...
    @classmethod
    def joined(cls: type[B], batches: Sequence[B]) -> B: ...


def joined(batches: list[B]) -> B:
    """One batch of all. It empties the list, so that the rows are not in memory twice."""
    whole = batches[0].joined(batches)
    batches.clear()
    return whole


def cut_to_size(batch: B, size: int) -> Iterator[B]:
    at_once = len(batch) * size // (batch.size + 1) + 1
    return (batch[start : start + at_once] for start in range(0, len(batch), at_once))


def rows_below(batch: Keyed, key: bytes) -> int:
    """How many keys of a sorted batch are below this one. Append a NUL to count the equal ones too."""
    low, high = 0, len(batch)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if batch.key_at(middle) < key else (low, middle)
    return low


def in_key_order(
    batches: Iterable[B],
    budget: Budget,
    directory: str,
    sort: Callable[[B], B] = lambda batch: batch.sorted(),
) -> Iterator[B]:
    """The rows in order: as one batch, if they fit. `sort` may also merge rows that have one key."""
    runs: SortedRuns[B] = SortedRuns(budget, directory, sort)
    held: list[B] = []
    size = 0
    for batch in filter(len, batches):
        held.append(batch)
        size += batch.size
        if size >= budget.reduce_buffer:
            held = [sort(joined(held))]
            if held[0].size * 2 >= budget.reduce_buffer:
                runs.add([held.pop()])
            size = sum(each.size for each in held)
    if runs and held:
        runs.add([sort(joined(held))])
    yield from [sort(joined(held))] if held else runs.merged()


class SortedRuns(Generic[B]):
    """All runs share one nameless file in the task's directory, so nothing is ever left behind."""

    def __init__(
        self, budget: Budget, directory: str, sort: Callable[[B], B] = lambda batch: batch.sorted()
    ) -> None:
        self._memory = max(budget.merge, _LEAST_PIECE)
        self._directory = directory
        self._sort = sort
        self._runs: list[range] = []  # of bytes in the file

    def __bool__(self) -> bool:
        return bool(self._runs)

    def add(self, run: Iterable[B]) -> None:
        """Batches that are in order, end to end."""
        start = None
        for batch in run:
            for piece in cut_to_size(batch, max(self._memory // (2 * _MOST_MERGED), _LEAST_PIECE)):
                if start is None and not self._runs:
                    self._file = tempfile.TemporaryFile(dir=self._directory)  # noqa: SIM115
                    self._decode = piece.decode
                start = self._file.tell() if start is None else start
                key, payload = piece.key_at(0), piece.encode()
                self._file.writelines([_LENGTHS.pack(len(key), len(payload)), key, payload])
        if start is not None:
            self._runs.append(range(start, self._file.tell()))

    def merged(self) -> Iterator[B]:
        """Equal keys come in any order, and may be in two neighbouring batches."""
        if not self._runs:
            return
        with self._file:
            while len(self._runs) > _MOST_MERGED:
                some = self._runs[: min(_MOST_MERGED, len(self._runs) - _MOST_MERGED + 1)]
                self.add(self._merged(some))
                del self._runs[: len(some)]
            yield from self._merged(self._runs)

    def _merged(self, runs: Sequence[range]) -> Iterator[B]:
        self._file.flush()
        loaded: list[B] = []
        size = 0
        for first_key, offset, length in heapq.merge(*map(self._pieces, runs)):
            if size >= self._memory:
                rows = self._sort(joined(loaded))
                final = rows_below(rows, first_key + b"\0")
                loaded, size = [rows[final:]], 0
                yield from filter(len, [rows[:final]])
            loaded.append(self._decode(os.pread(self._file.fileno(), length, offset)))
            size += loaded[-1].size
        yield self._sort(joined(loaded))

    def _pieces(self, run: range) -> Iterator[tuple[bytes, int, int]]:
        """Each piece's first key, and its offset and length in the file."""
        offset, descriptor = run.start, self._file.fileno()
        while offset < run.stop:
            key_length, length = _LENGTHS.unpack(os.pread(descriptor, _LENGTHS.size, offset))
            offset += _LENGTHS.size + key_length
            yield os.pread(descriptor, key_length, offset - key_length), offset, length
            offset += length


class Spool(Generic[B]):
    """Batches that wait, unsorted: in memory up to `limit` bytes, then on disk. Close it after use."""

    def __init__(self, limit: int, directory: str) -> None:
        self.size = 0
        self._limit = limit
        self._directory = directory
        self._held: list[B] = []
        self._file: IO[bytes] | None = None
        self._lengths: list[int] = []

    @property
    def fits(self) -> bool:
        return self.size <= self._limit

    def add(self, batch: B) -> None:
        if len(batch):
            self.size += batch.size
            self._held.append(batch)
            self._decode = batch.decode
        if not self.fits:
            self._file = self._file or tempfile.TemporaryFile(dir=self._directory)  # noqa: SIM115
            self._lengths += [self._file.write(each.encode()) for each in self._held]
            self._held.clear()

    def __iter__(self) -> Iterator[B]:
        yield from self._held
        if self._file:
            self._file.seek(0)
            for length in self._lengths:
                yield self._decode(self._file.read(length))

    def taken(self) -> B | None:
        """All rows as one batch, if they fit. They are no longer held here."""
        return joined(self._held) if self._held else None

    def close(self) -> None:
        self._held.clear()
        if self._file:
            self._file.close()
