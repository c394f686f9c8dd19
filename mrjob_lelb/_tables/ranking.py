"""The first rows by an order that is not the shuffle's, as under `group --top` or a join's `--limit`.

Each task writes its own first rows in order, each with its rank. The driver merges them, and takes the ranks
off. A rank is bytes. In text it has no tab, sorts above one, and stands before its line and a tab. In Arrow
it is the first column.
"""

from __future__ import annotations

from typing import Any, Iterable, Iterator

from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.lines import Lines
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.runs import SortedRuns, joined
from mrjob_lelb._io.writing.rows import Layout, Piece
from mrjob_lelb._tables.rows import Rows


class Ranking:
    """Keeps the rows that can be among the first of the limit. Those that do not fit go to disk."""

    def __init__(self, kernel: Kernel) -> None:
        self._keep = kernel.spec.limit.stop
        self._memory = kernel.spec.budget.reduce_buffer
        self._runs: SortedRuns[Rows] = kernel.new_runs()
        self._held: list[Rows] = []
        self._rows = self._size = 0
        #: Once known: no rank above this one can be among the first.
        self.last: bytes | None = None

    def add(self, ranked: Rows) -> None:
        """Their keys are the ranks. Plain rows have nothing else, so there the key goes on with the line."""
        self._held.append(ranked)
        self._rows, self._size = self._rows + len(ranked), self._size + ranked.size
        if self._keep and self._rows >= self._keep * (1 if self.last is None else 2):
            first = joined(self._held).sorted()[: self._keep]
            self._held, self._rows, self._size = [first], len(first), first.size
            self.last = first.key_at(len(first) - 1)
        if self._size > self._memory:
            self._write_run()

    def write(self, parts: Parts) -> None:
        self._write_run()
        for rows in self._runs.merged():
            if parts.full:
                break
            parts.write(rows.as_piece(), len(rows))

    def _write_run(self) -> None:
        if self._held:
            self._runs.add([joined(self._held).sorted()])
        self._rows = self._size = 0


def merged_by_rank(
    layout: Layout, parts: Iterable[Iterable[Piece]], runs: SortedRuns[Any]
) -> Iterator[Piece]:
    if not layout.in_batches:
        for lines in runs.merged(Lines.read(part, None) for part in parts):
            yield b"".join([line.partition(b"\t")[2] + b"\n" for line in lines.items])
        return
    from mrjob_lelb._io.arrow.arrays import unchunked
    from mrjob_lelb._tables.arrow_rows import ArrowRows

    for part in parts:
        runs.add(ArrowRows(list(map(unchunked, table.columns))) for table in part)
    yield from (rows.as_piece().remove_column(0) for rows in runs.merged())
