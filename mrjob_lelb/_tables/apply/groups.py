"""A reduce task's side of `apply`: its rows sorted into groups, in portions that can be handed back."""

from __future__ import annotations

from itertools import chain
from typing import Any, Iterable, Iterator, NamedTuple

import pyarrow.compute as pc

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.runs import cut_to_size, in_key_order
from mrjob_lelb._io.arrow.arrays import firsts_of_runs
from mrjob_lelb._tables.apply.reading import FIRST_COLUMN, KEY, GroupedRows
from mrjob_lelb._tables.apply.results import group_name
from mrjob_lelb._tables.arrow_rows import ArrowRows
from mrjob_lelb._user.reducing.key_side import KeyFeed
from mrjob_lelb._user.slicing.portions import Portion, RunWriter


class Groups(NamedTuple):
    """A portion's content. With no `keys`, it is a part of a group that a later portion ends."""

    unit: int
    data: bytes  # the function's columns, as an IPC stream
    keys: list[bytes]
    ends: list[int]  # the row after each group

    def cut(self, start: int, stop: int | None = None) -> Groups:
        """The groups from this index on."""
        first, ends = self.ends[start - 1] if start else 0, self.ends[start:stop]
        rows = ArrowRows.decode(self.data)[first : ends[-1]]
        return Groups(self.unit, rows.encode(), self.keys[start:stop], [end - first for end in ends])


class GroupFeed(KeyFeed):
    """A group is one position, and one item."""

    _is_within_group = False  # of what is handed back
    #: The bytes and the name of the group at hand, if it outgrows the task's memory.
    large_group: tuple[int, str] | None = None

    def items(self) -> Iterator[Any]:
        held = 0
        for item in super().items():
            groups = Groups(*Portion(*item).content)
            if not held:
                self.large_group = None
            held += len(groups.data) * groups.ends[0] // groups.ends[-1] if groups.keys else len(groups.data)
            if groups.keys and held > self._kernel.spec.budget.total:
                self.large_group = held, group_name(groups.keys[0])
                self._kernel.findings.setdefault("large_groups", []).append(self.large_group)
            held *= not groups.keys
            yield item

    def _write(self, portion: Portion, writer: RunWriter, may_cut: bool) -> None:
        groups, start = Groups(*portion.content), 0
        if not groups.keys:
            writer.add(portion._replace(is_cut=True), 0, may_begin_run=not self._is_within_group)
            self._is_within_group = True
        while start < len(groups.keys):
            some = groups.cut(start, start + (1 if self._is_within_group else writer.room()))
            piece = Portion(portion.task, 0, portion.position + start, len(some.keys), tuple(some), True)
            writer.add(piece, len(some.keys), may_begin_run=not self._is_within_group)
            start, self._is_within_group = start + len(some.keys), False


def portions_of(delivery: Delivery, budget: Budget, scratch: str) -> Iterator[Portion]:
    position = 0
    for unit, blocks in delivery.units():
        arriving = (GroupedRows.decode(block.payload) for block in blocks)
        in_order = in_key_order(arriving, budget, scratch)
        for groups in _grouped(unit, (some for rows in in_order for some in cut_to_size(rows, budget.batch))):
            yield Portion(delivery.reducer, 0, position, len(groups.keys), tuple(groups))
            position += len(groups.keys)


def _grouped(unit: int, batches: Iterable[GroupedRows]) -> Iterator[Groups]:
    """The last group of a batch may go on in the next."""
    rows = None
    for following in chain(batches, [None]):
        if rows:
            starts = pc.indices_nonzero(firsts_of_runs(rows.columns[KEY]))
            keys, ends = rows.columns[KEY].take(starts).to_pylist(), [*starts.to_pylist()[1:], len(rows)]
            if following and following.columns[KEY][0].as_py() == keys[-1]:
                del keys[-1], ends[-1]
            own, whole = ArrowRows(rows.columns[FIRST_COLUMN:]), ends[-1] if ends else 0
            if whole:
                yield Groups(unit, own[:whole].encode(), keys, ends)
            if whole < len(rows):
                yield Groups(unit, own[whole:].encode(), [], [])
        rows = following
