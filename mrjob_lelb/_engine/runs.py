"""Sorting more rows than fit in memory: sorted runs go to disk, and come back merged.

The rows come in batches of any class that is `Keyed`. A run is stored in small pieces. The merge loads the
pieces of all runs in the order of their first keys. Every loaded row up to the first key of the next piece
can then be sorted into its final place. What is left over is at most one piece of each run.
"""

from __future__ import annotations

import heapq
import os
import tempfile
from typing import IO, Any, Callable, Generic, Iterable, Iterator, Protocol, Sequence, TypeVar

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._core.frames import LENGTH, framed

_FEWEST_MERGED, _MOST_MERGED = 4, 32  # runs at once
_LEAST_PIECE, _LEAST_HALVED = 1 << 12, 1 << 16

B = TypeVar("B", bound="Keyed")


class Keyed(Protocol):
    """A batch of rows, each with a key."""

    @property
    def size(self) -> int:
        """About how much memory it takes."""

    def __len__(self) -> int: ...
    def __getitem__(self: B, rows: slice) -> B: ...
    def key_at(self, row: int) -> Any: ...
    def sorted(self: B) -> B: ...
    def encode(self) -> bytes: ...
    # These two make batches like the one that they are called on.
    def decode(self: B, payload: bytes) -> B: ...
    def joined(self: B, batches: Sequence[B]) -> B: ...


def joined(batches: list[B]) -> B:
    """One batch of all. It empties the list, so that the rows are not in memory twice."""
    whole = batches[0].joined(batches)
    batches.clear()
    return whole


def cut_to_size(batch: B, size: int) -> Iterator[B]:
    at_once = len(batch) * size // (batch.size + 1) + 1
    return (batch[start : start + at_once] for start in range(0, len(batch), at_once))


def rows_below(batch: Keyed, key: Any, or_equal: bool = False) -> int:
    """How many keys of a sorted batch are below this one."""
    low, high = 0, len(batch)
    while low < high:
        middle = (low + high) // 2
        is_below = not key < batch.key_at(middle) if or_equal else batch.key_at(middle) < key
        low, high = (middle + 1, high) if is_below else (low, middle)
    return low


def in_key_order(
    batches: Iterable[B],
    budget: Budget,
    directory: str,
    sort: Callable[[B], B] = lambda batch: batch.sorted(),
    limit: int = 0,
) -> Iterable[B]:
    """The rows in order: a list of one batch, if they fit in `limit` bytes.

    The default limit is a reducer's buffer. `sort` may also merge rows that have one key.
    """
    runs: SortedRuns[B] = SortedRuns(budget, directory, sort)
    held: list[B] = []
    size, limit = 0, limit or budget.reduce_buffer
    for batch in filter(len, batches):
        held.append(batch)
        size += batch.size
        del batch
        if size >= limit:
            held = [sort(joined(held))]
            if held[0].size * 2 >= limit:
                runs.add([held.pop()])
            size = sum(each.size for each in held)
    if runs and held:
        runs.add([sort(joined(held))])
    return [sort(joined(held))] if held else runs.merged()


class SortedRuns(Generic[B]):
    """All runs share one nameless file in the task's directory, so nothing is ever left behind."""

    def __init__(
        self, budget: Budget, directory: str, sort: Callable[[B], B] = lambda batch: batch.sorted()
    ) -> None:
        self._memory = max(budget.merge, _LEAST_PIECE)
        self._piece_bytes = self._largest_piece = max(self._memory // (2 * _MOST_MERGED), _LEAST_PIECE)
        self._directory = directory
        self._sort = sort
        self._file: IO[bytes] | None = None
        self._runs: list[Iterable[B]] = []

    def __bool__(self) -> bool:
        return bool(self._runs)

    def add(self, run: Iterable[B]) -> None:
        """Batches that are in order, end to end."""
        self._runs.append(self._stored(run))

    def merged(self, more: Iterable[Iterable[B]] = ()) -> Iterator[B]:
        """Those added, and `more` that are read from where they are. Only some are open at a time.

        If the batches' sort is stable, equal keys keep the order of the runs. They may span several batches.
        """
        runs, place = [*self._runs, *more], 0
        try:
            while len(runs) > (at_once := self._merged_at_once()):
                place = 0 if place >= len(runs) - 1 else place
                some = slice(place, place + min(at_once, len(runs) - at_once + 1))
                runs[some] = [self._stored(self._merged(runs[some]))]
                place += 1
            yield from self._merged(runs)
        finally:
            if self._file:
                self._file.close()

    def _merged_at_once(self) -> int:
        """A merge holds a piece or two of each run, and one long row makes a large piece."""
        fitting = 2 * _MOST_MERGED * self._piece_bytes // self._largest_piece
        return min(max(fitting, _FEWEST_MERGED), _MOST_MERGED)

    def _merged(self, runs: Sequence[Iterable[B]]) -> Iterator[B]:
        def with_first_keys(number: int) -> Iterator[tuple[Any, int, B]]:
            return ((piece.key_at(0), number, piece) for piece in filter(len, runs[number]))

        loaded: list[list[B]] = [[] for _ in runs]
        size = 0
        for first_key, number, piece in heapq.merge(*map(with_first_keys, range(len(runs)))):
            if size >= self._memory and (final := _taken_before(loaded, first_key, number)):
                size = 0
                yield self._sort(joined(final))
            loaded[number].append(piece)
            size += piece.size
        final, loaded = [piece for own in loaded for piece in own], []
        if final:
            yield self._sort(joined(final))

    def _stored(self, run: Iterable[B]) -> Iterator[B]:
        """Write a run, and return what reads it back."""
        file = self._file = self._file or tempfile.TemporaryFile(dir=self._directory)  # noqa: SIM115
        start = file.tell()
        for batch in run:
            self._decode = batch[:0].decode
            for piece in cut_to_size(batch, self._piece_bytes):
                self._write(file, piece)
        file.flush()
        return self._read(file.fileno(), start, file.tell())

    def _write(self, file: IO[bytes], piece: B) -> None:
        payload = piece.encode()
        if len(piece) > 1 and len(payload) > max(4 * self._piece_bytes, _LEAST_HALVED):  # long rows in a row
            del payload
            self._write(file, piece[: len(piece) // 2])
            self._write(file, piece[len(piece) // 2 :])
        else:
            self._largest_piece = max(self._largest_piece, piece.size)
            file.write(framed(payload))

    def _read(self, descriptor: int, offset: int, end: int) -> Iterator[B]:
        while offset < end:
            (length,) = LENGTH.unpack(os.pread(descriptor, LENGTH.size, offset))
            offset += LENGTH.size + length
            yield self._decode(os.pread(descriptor, length, offset - length))


def _taken_before(loaded: list[list[B]], key: Any, run: int) -> list[B]:
    """Take those of each run's loaded rows that come before a row of that `run` with that key."""
    taken: list[B] = []
    for number, own in enumerate(loaded):
        if own:
            last = own.pop()
            end = rows_below(last, key, or_equal=number <= run)
            taken += filter(len, [*own, last[:end]])
            own[:] = filter(len, [last[end:]])
    return taken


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
