"""Joining two sides of any size within a task's memory, and writing what comes out.

The side that fits gets an index, and the other passes by it. Where neither fits, both are sorted on disk,
and joined a few keys at a time. A single key that still does not fit is joined batch by batch.
"""

from __future__ import annotations

from contextlib import closing
from types import ModuleType
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

from mrjob_lelb._core.budget import Budget, gathered
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.runs import Spool, cut_to_size, in_key_order, joined, rows_below
from mrjob_lelb._tables.join.joining import LEFT, RIGHT, SIDES, Joining
from mrjob_lelb._tables.join.stdlib import Index, Writer
from mrjob_lelb._tables.ranking import Ranking
from mrjob_lelb._tables.rows import Rows

_NULL_BYTES = 16  # about what a missing field takes in the result


class Output:
    """Where a task's rows go: into its part. Under a limit, only the first by key and row, to be merged."""

    def __init__(self, kernel: Kernel, twin: ModuleType, joining: Joining, parts: Parts) -> None:
        self._writer: Writer = twin.Writer(joining)
        self._parts = parts
        self._batch = kernel.spec.budget.batch
        self._widths = [len(style.names) for style in joining.styles]
        self._ranking = Ranking(kernel) if kernel.spec.limit.cuts else None

    def promising(self, side: int, rows: Rows) -> Rows:
        """Under a limit, the rows whose key can be among the first, and those first that come out first."""
        if not self._ranking:
            return rows
        return self._writer.by_rank(
            side, rows if self._ranking.last is None else rows.up_to(self._ranking.last)
        )

    def is_past(self, side: int, rows: Rows) -> bool:
        """Whether these `promising` rows, and so all after them, come too late for the limit."""
        last = self._ranking.last if self._ranking else None
        return last is not None and self._writer.least_rank(side, rows) > last

    def write_alone(self, side: int, rows: Rows) -> None:
        """Rows that come out without a partner."""
        rows = self.promising(side, rows) if len(rows) else rows
        missing = len(rows) * self._widths[1 - side] * _NULL_BYTES
        for some in cut_to_size(rows, 2 * self._batch * rows.size // (rows.size + missing + 1)):
            self.write(*((some, None) if side == LEFT else (None, some)))

    def write(self, left: Rows | None, right: Rows | None) -> None:
        if self._ranking:
            self._ranking.add(self._writer.ranked(left, right))
        else:
            self._parts.write(self._writer.piece(left, right), len(left or right or ()))

    def finish(self) -> None:
        if self._ranking:
            self._ranking.write(self._parts)


class Alone(NamedTuple):
    """Which rows of one side come out without a partner, and what takes them."""

    matched: bool | None  # as in `ALONE`
    take: Callable[[Rows], None]


class Joiner:
    """`alone` has an entry for each side. With `pairs`, matching rows go to `output` together."""

    def __init__(
        self, kernel: Kernel, twin: ModuleType, output: Output, pairs: bool, alone: Sequence[Alone]
    ) -> None:
        self._scratch = kernel.context.scratch
        self._budget = kernel.spec.budget
        self._index: type[Index] = twin.Index
        self._output = output
        self._pairs = pairs
        self._alone = alone

    def spool(self, limit: int | None = None) -> closing[Spool[Rows]]:
        return closing(Spool(limit or self._budget.reduce_buffer, self._scratch))

    def join(self, side: int, held: Spool[Rows], others: Iterable[Rows]) -> None:
        """`held` has all the rows of `side`. The others are read once."""
        if held.fits:
            self._by_index(side, held.taken(), others)
        else:
            self._by_sorting([held, others] if side == LEFT else [others, held])

    def join_one_key(
        self, sides: Sequence[Spool[Rows]], found: Sequence[bool], first_copy: Sequence[bool]
    ) -> None:
        """All rows have the same key. `found` says whether each side has it at all, here or elsewhere."""
        if self._pairs and all(found):
            for right in _portions(sides[RIGHT], self._budget.reduce_buffer // 4):
                index = self._index(right)
                for left in _portions(sides[LEFT], self._budget.batch):
                    left = self._output.promising(LEFT, left)
                    self._write_pairs(RIGHT, index, left, index.look_up(left, remember=False))
        for side, (wanted, take) in enumerate(self._alone):
            for rows in sides[side] if first_copy[side] and wanted == found[1 - side] else ():
                take(rows)

    def _by_index(self, side: int, own: Rows | None, others: Iterable[Rows]) -> None:
        (own_wanted, take_own), (others_wanted, take_others) = self._alone[side], self._alone[1 - side]
        if not own:
            for rows in others:
                take_others(rows if others_wanted is False else rows[:0])
            return
        index = self._index(own)
        # Arrow hashes the index's keys anew for each look-up, which a larger batch pays off.
        size = max(min(4 * own.size, self._budget.reduce_buffer // 2), self._budget.batch)
        for rows in _portions(others, size):
            probe = self._output.promising(1 - side, rows)
            found = index.look_up(probe, remember=own_wanted is not None)
            if self._pairs:
                self._write_pairs(side, index, probe, found)
            if others_wanted is not None:
                take_others(index.probing(probe, found, others_wanted))
        if own_wanted is not None:
            take_own(index.own(own_wanted))

    def _write_pairs(self, side: int, index: Index, probe: Rows, found: Sequence[bool]) -> None:
        for probing, own in index.pairs(probe, found, 2 * self._budget.batch) if len(probe) else ():
            if self._output.is_past(1 - side, probing):
                return
            self._output.write(*((own, probing) if side == LEFT else (probing, own)))

    def _by_sorting(self, sides: Sequence[Iterable[Rows]]) -> None:
        """Below the lower of the two last keys at hand, all keys are whole. That one may go on."""
        half = Budget(self._budget.total // 2)
        streams = [iter(in_key_order(rows, half, self._scratch)) for rows in sides]
        at_hand = [next(stream, None) for stream in streams]
        while any(at_hand):
            key = min(rows.key_at(len(rows) - 1) for rows in at_hand if rows)
            left, right = (rows and rows[: rows_below(rows, key)] for rows in at_hand)
            self._by_index(RIGHT, right, [left] if left else [])
            with self.spool(half.reduce_buffer) as lefts, self.spool(half.reduce_buffer) as rights:
                for side, spool in zip(SIDES, (lefts, rights)):
                    while rows := at_hand[side]:
                        end = rows_below(rows, key, or_equal=True)
                        spool.add(rows[rows_below(rows, key) : end])
                        at_hand[side] = rows[end:] or next(streams[side], None)
                        if end < len(rows):
                            break
                self.join_one_key([lefts, rights], [bool(lefts.size), bool(rights.size)], [True, True])


def _portions(batches: Iterable[Rows], size: int) -> Iterator[Rows]:
    return map(joined, gathered(filter(len, batches), lambda rows: rows.size, size))
