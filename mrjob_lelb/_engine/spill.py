"""Sorted runs on disk, for a unit that outgrows the memory budget."""

from __future__ import annotations

import heapq
import os
import tempfile
from bisect import bisect_right
from itertools import chain
from typing import Any, Callable, Iterable, Iterator

from mrjob_lelb._core.budget import ROW_OVERHEAD, Budget, gathered
from mrjob_lelb._engine.blocks import Block

_MOST_MERGED = 64  # runs at once: a round visits them all, and may finish only one


def packed(lines: Iterable[bytes], size: int) -> Iterator[tuple[bytes, int]]:
    """Lines as slices of about `size` bytes, each with its number of rows."""
    for group in gathered(lines, lambda line: len(line) + ROW_OVERHEAD, size):
        yield b"\n".join([*group, b""]), len(group)


class Spill:
    """All runs share one nameless file in the task's directory, so nothing is ever left behind."""

    def __init__(self, budget: Budget, directory: str) -> None:
        self.budget = budget
        self.directory = directory
        self._runs: list[tuple[int, int]] = []

    def __bool__(self) -> bool:
        return bool(self._runs)

    def add(self, run: bytes) -> None:
        self.add_slices([run])

    def add_slices(self, run: Iterable[bytes]) -> None:
        if not self._runs:
            self._file = tempfile.TemporaryFile(dir=self.directory)  # noqa: SIM115
        start = self._file.tell()
        self._file.writelines(run)
        self._runs.append((start, self._file.tell()))

    def merged(self, key: Callable[[bytes], Any] | None) -> Iterator[bytes]:
        """The lines of all runs in order, without their LF. Equal keys keep the order of the runs."""
        with self._file:
            self._file.flush()
            yield from heapq.merge(*(self._lines(*run) for run in self._runs), key=key)

    def merged_slices(self, key: Callable[[bytes], Any]) -> Iterator[bytes]:
        """As `merged`, in slices of whole lines and several times quicker, but equal keys come in any order.

        Only for the driver: it needs Python 3.10.
        """
        with self._file:
            while len(self._runs) > _MOST_MERGED:
                self._file.flush()
                some = self._runs[: min(_MOST_MERGED, len(self._runs) - _MOST_MERGED + 1)]
                self.add_slices(self._slices(some, key))
                del self._runs[: len(some)]
            self._file.flush()
            yield from self._slices(self._runs, key)

    def _slices(self, places: list[tuple[int, int]], key: Callable[[bytes], Any]) -> Iterator[bytes]:
        """Each round takes from every run the lines up to the lowest last line that is at hand.

        `list.sort` finds those runs, and merges them at the speed of C.
        """
        runs: list[tuple[Iterator[list[bytes]], list[bytes]]] = [(self._batches(*run), []) for run in places]
        while True:
            for batches, at_hand in runs:
                if not at_hand:
                    at_hand += next(batches, ())
            runs = [(batches, at_hand) for batches, at_hand in runs if at_hand]
            if not runs:
                return
            bound = min(key(at_hand[-1]) for _, at_hand in runs)
            lines: list[bytes] = []
            for _, at_hand in runs:
                end = bisect_right(at_hand, bound, key=key)
                lines += at_hand[:end]
                del at_hand[:end]
            lines.sort(key=key)
            yield b"\n".join([*lines, b""])

    def _lines(self, start: int, end: int) -> Iterator[bytes]:
        return chain.from_iterable(self._batches(start, end))

    def _batches(self, start: int, end: int) -> Iterator[list[bytes]]:
        step = max(min(self.budget.merge // len(self._runs), 1 << 18), 1 << 12)
        unfinished: list[bytes] = []
        for offset in range(start, end, step):
            *lines, rest = os.pread(self._file.fileno(), min(step, end - offset), offset).split(b"\n")
            if lines:
                lines[0] = b"".join([*unfinished, lines[0]])
                unfinished.clear()
                yield lines
            unfinished.append(rest)


def merged_runs(
    runs: Iterable[Iterable[bytes]], key: Callable[[bytes], Any], spill: Spill
) -> Iterator[bytes]:
    """Files whose lines are each in order, as one. They pass through `spill`, so one is open at a time."""
    for run in runs:
        spill.add_slices(run)
    if spill:
        yield from spill.merged_slices(key)


def sorted_in_runs(
    blocks: Iterable[Block], sort: Callable[[bytes], bytes], spill: Spill, limit: int
) -> tuple[bytes, int] | None:
    """A unit's lines in order and its number of rows, or None where they went to `spill` as runs."""

    def weight(block: Block) -> int:
        return len(block.payload) + block.rows * ROW_OVERHEAD

    for group in gathered(blocks, weight, limit):
        fits = not spill and sum(map(weight, group)) < limit
        data, rows = b"".join([block.payload for block in group]), sum(block.rows for block in group)
        group.clear()
        if fits:
            return sort(data), rows
        spill.add(sort(data))
        del data
    return None
