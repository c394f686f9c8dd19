"""Joining two sides of any size within a task's memory.

The side that fits gets an index, and the other passes by it. Where neither fits, both are sorted on disk,
and joined a few keys at a time. A single key that still does not fit is joined table by table.
"""

from __future__ import annotations

from contextlib import closing
from itertools import chain, groupby
from types import ModuleType
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.spill import gathered
from mrjob_lelb._tables.join.held import Held
from mrjob_lelb._tables.join.joining import LEFT, PYTHON_ROW_BYTES, RIGHT, SIDES
from mrjob_lelb._tables.join.output import Output
from mrjob_lelb._tables.join.stdlib import Index, Rows
from mrjob_lelb._tables.keyed.keys import KEY_END

_SIDE_MARKS = b"LR"


class Alone(NamedTuple):
    """Which rows of one side come out without a partner, and what takes them."""

    matched: bool | None  # as in `ALONE`
    take: Callable[[Rows], None]


class Joiner:
    """`alone` has an entry for each side. With `pairs`, matching rows go to `output` together."""

    def __init__(
        self, kernel: Kernel, twin: ModuleType, output: Output, pairs: bool, alone: Sequence[Alone]
    ) -> None:
        self._kernel = kernel
        self._budget = kernel.spec.budget
        self._rows: type[Rows] = twin.Rows
        self._index: type[Index] = twin.Index
        self._output = output
        self._pairs = pairs
        self._alone = alone

    def hold(self, limit: int | None = None) -> closing[Held]:
        return closing(Held(self._rows, limit or self._budget.reduce_buffer, self._kernel.context.scratch))

    def join(self, side: int, held: Held, others: Iterable[Rows]) -> None:
        """`held` has all the rows of `side`. The others are read once."""
        if held.fits:
            self._by_index(side, held.taken(), others)
        else:
            self._by_sorting({side: held, 1 - side: others})

    def join_one_key(self, sides: Sequence[Held], found: Sequence[bool], first_copy: Sequence[bool]) -> None:
        """All rows have the same key. `found` says whether each side has it at all, here or elsewhere."""
        if self._pairs and all(found):
            for right in self._portions(sides[RIGHT], self._budget.reduce_buffer // 4):
                index = self._index(right)
                for left in self._portions(sides[LEFT], self._budget.batch):
                    left = self._output.promising(left)
                    self._write_pairs(RIGHT, index, left, index.look_up(left, remember=False))
        for side, (wanted, take) in enumerate(self._alone):
            for rows in sides[side] if first_copy[side] and wanted == found[1 - side] else ():
                take(rows)

    def _by_index(self, side: int, own: Rows, others: Iterable[Rows]) -> None:
        index = self._index(own)
        (own_wanted, take_own), (others_wanted, take_others) = self._alone[side], self._alone[1 - side]
        # Arrow hashes the index's keys anew for each look-up, which a larger table of rows pays off.
        size = max(min(4 * own.size, self._budget.reduce_buffer // 2), self._budget.batch)
        for probe in map(self._output.promising, self._portions(others, size)):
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

    def _portions(self, tables: Iterable[Rows], size: int) -> Iterator[Rows]:
        for some in gathered(filter(len, tables), lambda rows: rows.size, size):
            rows = self._rows.joined(some)
            some.clear()
            yield rows

    def _by_sorting(self, sides: dict[int, Iterable[Rows]]) -> None:
        spill, size = self._kernel.new_spill(), self._budget.reduce_buffer // 4
        for side, tables in sides.items():
            form = b"%b" + _SIDE_MARKS[side : side + 1] + b"%b\n"
            lines = (form % row for rows in tables for row in zip(*rows.lists()))
            for run in gathered(lines, _weight, self._budget.reduce_buffer):
                run.sort()
                spill.add_slices(run)
                run.clear()
        whole_keys = self._small_keys(spill.merged(None), size)
        for keys in gathered(whole_keys, lambda own: sum(map(_weight, own)), size):
            left, right = self._parted(chain.from_iterable(keys))
            self._by_index(RIGHT, right, [left])

    def _small_keys(self, lines: Iterable[bytes], size: int) -> Iterator[list[bytes]]:
        """The lines of each key. A key that has more than `size` is joined on the spot."""
        for _, own in groupby(lines, lambda line: line[: line.index(KEY_END)]):
            portions = gathered(own, _weight, size)
            first, second = next(portions), next(portions, None)
            if second is None:
                yield first
                continue
            with self.hold(size) as left, self.hold(size) as right:
                for portion in chain([first, second], portions):
                    for held, rows in zip((left, right), self._parted(portion)):
                        held.add(rows)
                self.join_one_key([left, right], [bool(left.size), bool(right.size)], [True, True])

    def _parted(self, lines: Iterable[bytes]) -> list[Rows]:
        sides: dict[int, tuple[list[bytes], list[bytes]]] = {mark: ([], []) for mark in _SIDE_MARKS}
        for line in lines:
            end = line.index(KEY_END) + 1
            keys, texts = sides[line[end]]
            keys.append(line[:end])
            texts.append(line[end + 1 :])
        return [self._rows.of(*sides[_SIDE_MARKS[side]]) for side in SIDES]


def _weight(line: bytes) -> int:
    return len(line) + PYTHON_ROW_BYTES
