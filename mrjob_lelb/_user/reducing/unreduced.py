"""The queue of a reducer's sorted lines. Another thread can take the keys that are not begun."""

from __future__ import annotations

import tempfile
import threading
from collections import deque
from itertools import chain
from typing import IO, Iterable, Iterator, NamedTuple

from mrjob_lelb._user.records.codec import batches_of, key_of

_BATCH_BYTES = 1 << 15
#: In place of a unit: the lines are of pieces or tiles that were handed back.
PIECES = -2
#: The positions that a line of a key takes up. Those of its pieces, and of their merge, go in between.
LINE_POSITIONS = 1 << 56


def positions_of(unit: int, lines: int) -> int:
    return lines if unit == PIECES else lines * LINE_POSITIONS


class Section(NamedTuple):
    """The lines of some whole keys, in order: those of a unit, or in a slice, of a run."""

    unit: int
    lines: Iterable[bytes]  # a list, unless they may be too many for one
    position: int | None = None  # of the first, unless they follow on the section before
    begins_run: bool = False


class Batch(NamedTuple):
    """Consecutive lines of a section."""

    unit: int
    position: int
    lines: list[bytes]


class Unreduced:
    """The sorted lines that a reducer has not reached yet.

    The reducer sets `key` before each key. If it then finds `is_stopping`, it must ask `is_past`.

    Decoding runs ahead of the reducer, so the batches that may hold later keys are remembered.
    """

    def __init__(self, sections: Iterator[Section], directory: str) -> None:
        self.key: bytes | None = None
        self.is_stopping = False
        self._sections, self._directory = sections, directory
        self._lock = threading.Lock()
        self._batches: Iterator[Batch] = iter(())  # of the section at hand
        self._recent: deque[Batch] = deque()
        self._position = 0
        self._last_key = b""

    def sections(self) -> Iterator[Section]:
        while True:
            with self._lock:
                section = None if self.is_stopping else next(self._sections, None)
                if section is None:
                    return
                self._batches = self._batches_of(section)
                if isinstance(section.lines, list):
                    self._recent = deque(self._batches)
                else:
                    self._recent = deque()
                    section = section._replace(lines=chain.from_iterable(iter(self._next_lines, None)))
            yield section

    def is_past(self, key: bytes) -> bool:
        with self._lock:
            return key > self._last_key

    def stop(self) -> None:
        """The key at hand is the last."""
        with self._lock:
            self.is_stopping = True
            self._last_key = self.key or b""

    def take_rest(self) -> Iterator[Batch]:
        """All that comes after the last key. What that key still lacks waits in a file."""
        with self._lock:
            yield from (batch for batch in map(self._after_last_key, self._recent) if batch.lines)
            own = tempfile.TemporaryFile(dir=self._directory)  # noqa: SIM115
            for batch in self._batches:
                later = self._after_last_key(batch)
                own.writelines(line + b"\n" for line in batch.lines[: len(batch.lines) - len(later.lines)])
                if later.lines:
                    yield later
            for section in self._sections:
                yield from self._batches_of(section)
            self._batches = (Batch(0, 0, lines) for lines in batches_of(_lines_in(own), _BATCH_BYTES))

    def _batches_of(self, section: Section) -> Iterator[Batch]:
        if section.position is not None:
            self._position = section.position
        is_list = isinstance(section.lines, list)
        for lines in [section.lines] if is_list else batches_of(section.lines, _BATCH_BYTES):
            assert isinstance(lines, list)
            position, self._position = self._position, self._position + positions_of(section.unit, len(lines))
            yield Batch(section.unit, position, lines)

    def _next_lines(self) -> list[bytes] | None:
        with self._lock:
            recent = self._recent
            while recent and self.key is not None and key_of(recent[0].lines[-1]) <= self.key:
                recent.popleft()
            batch = next(self._batches, None)
            recent.extend([batch] if batch else [])
        return batch.lines if batch else None

    def _after_last_key(self, batch: Batch) -> Batch:
        later = (number for number, line in enumerate(batch.lines) if key_of(line) > self._last_key)
        first = next(later, len(batch.lines))
        return Batch(batch.unit, batch.position + positions_of(batch.unit, first), batch.lines[first:])


def _lines_in(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        for line in file:
            yield line[:-1]
