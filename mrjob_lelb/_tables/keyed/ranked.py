"""The first rows by an order that is not the shuffle's.

Each task writes its own first rows, sorted, and each after its rank and a tab. A rank is bytes that have
no tab and sort above one. The driver merges these lines and takes the ranks off.
"""

from __future__ import annotations

from itertools import islice
from typing import Iterable, Iterator

from mrjob_lelb._core.budget import ROW_OVERHEAD
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.spill import Spill, merged_runs, packed


class Ranking:
    """Keeps the lines that can be among the first of the limit. Those that do not fit go to disk."""

    def __init__(self, kernel: Kernel) -> None:
        self._keep = kernel.spec.limit.stop
        self._budget = kernel.spec.budget
        self._spill = kernel.new_spill()
        self._lines: list[bytes] = []
        self._size = 0
        #: Once known: no line above this one can be among the first.
        self.last: bytes | None = None

    def add(self, lines: list[bytes]) -> None:
        self._lines += lines
        self._size += _size_of(lines)
        if self._keep and len(self._lines) >= self._keep * (1 if self.last is None else 2):
            self._lines = sorted(self._lines)[: self._keep]
            self._size = _size_of(self._lines)
            self.last = self._lines[-1]
        if self._size > self._budget.reduce_buffer:
            self._write_run()

    def write(self, parts: Parts) -> None:
        self._write_run()
        for data, rows in packed(islice(self._spill.merged(None), self._keep), self._budget.batch):
            parts.write(data, rows)

    def _write_run(self) -> None:
        self._spill.add_slices(line + b"\n" for line in sorted(self._lines))
        self._lines, self._size = [], 0


def merged_by_rank(parts: Iterable[Iterable[bytes]], spill: Spill) -> Iterator[bytes]:
    for data in merged_runs(parts, bytes, spill):
        yield b"".join([line.partition(b"\t")[2] + b"\n" for line in data.split(b"\n")[:-1]])


def _size_of(lines: list[bytes]) -> int:
    return sum(map(len, lines)) + 2 * ROW_OVERHEAD * len(lines)
