"""Sorting lines of any number and length within a budget."""

from __future__ import annotations

from typing import Any, Callable, Iterable, NamedTuple

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._engine.spill import Spill

# What a line costs while it is sorted, beside its bytes: itself and its sort key as objects, and the lists.
_LINE_OVERHEAD = 160
_FEWEST_RUNS = 4


class Sorter(NamedTuple):
    """An external merge sort. Equal lines keep the order in which they came."""

    budget: Budget
    directory: str

    @property
    def memory(self) -> int:
        """A reducer may have three sorts under way: by key, by the key's spelling, and by value."""
        return self.budget.total // 4

    def sorted(
        self, batches: Iterable[list[bytes]], key: Callable[[bytes], Any] | None, swelling: int = 2
    ) -> Iterable[bytes]:
        """A line and its sort key may take `swelling` times the line's bytes."""
        runs = _Runs(self, key, swelling)
        lines: list[bytes] = []
        weight = 0
        for batch in batches:
            lines += batch
            weight += swelling * sum(map(len, batch)) + _LINE_OVERHEAD * len(batch)
            if weight >= self.memory:
                lines.sort(key=key)
                runs.add(lines, max(map(len, lines)))
                lines, weight = [], 0
        lines.sort(key=key)
        if not runs:
            return lines
        runs.add(lines, max(map(len, lines), default=0))
        return runs.merged()


class _Runs:
    """Sorted runs on disk. A merge holds a line of each, so long lines are merged a few runs at a time.

    When the runs of one level are too many, they become one run of the next, which holds older lines.
    """

    def __init__(self, sorter: Sorter, key: Callable[[bytes], Any] | None, swelling: int) -> None:
        self._sorter, self._key, self._swelling = sorter, key, swelling
        self._spill = Spill(sorter.budget, sorter.directory)
        self._count = self._longest = 0
        self._older: _Runs | None = None

    def __bool__(self) -> bool:
        return bool(self._count or self._older)

    def add(self, lines: Iterable[bytes], longest: int) -> None:
        self._spill.add_slices(line + b"\n" for line in lines)
        self._count += 1
        self._longest = max(self._longest, longest)
        held_by_a_merge = self._count * (self._swelling + 2) * max(self._longest, 1 << 12)
        if self._count >= _FEWEST_RUNS and held_by_a_merge >= self._sorter.memory:
            self._pass_up()

    def merged(self) -> Iterable[bytes]:
        if self._older is None:
            return self._spill.merged(self._key)
        if self._count:
            self._pass_up()
        return self._older.merged()

    def _pass_up(self) -> None:
        if self._older is None:
            self._older = _Runs(self._sorter, self._key, self._swelling)
        self._older.add(self._spill.merged(self._key), self._longest)
        self._spill = Spill(self._sorter.budget, self._sorter.directory)
        self._count = self._longest = 0
