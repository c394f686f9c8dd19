"""Rows and cells with the standard library.

A block is lines: the keys of all its cells, then their counts, then each of the other fields in turn.
"""

from __future__ import annotations

import heapq
from bisect import bisect_right
from collections import Counter, defaultdict
from decimal import Decimal
from itertools import chain, compress, groupby, repeat
from operator import itemgetter
from typing import Any, Iterable, Iterator, Sequence, Tuple

from mrjob_lelb._io.tables.stdlib import Fields
from mrjob_lelb._tables.group.aggregates import Folded, State
from mrjob_lelb._tables.group.grouping import Grouping, Piece, input_of
from mrjob_lelb._tables.group.numbers import parsed, sortable
from mrjob_lelb._tables.group.routing import group_of
from mrjob_lelb._tables.group.shelf import Shelf
from mrjob_lelb._tables.keyed.blank import without_blank_lines
from mrjob_lelb._tables.keyed.keys import KEY_END, escaped, keys_of

__all__ = ["NAME", "Cells", "Fields", "Rows"]

NAME = "stdlib"
_Cell = Tuple[bytes, int, Any]  # a key, a count, and the states if it is a summary
# What Python's objects take, beside the bytes of the text.
_FIELD_BYTES, _CELL_BYTES, _STATE_BYTES = 48, 160, 112
_ONE = Decimal(1)


class Rows:
    """Each row's group, and a column for each of the grouping's `inputs`."""

    def __init__(self, grouping: Grouping, groups: list[bytes], columns: list[list[bytes]]) -> None:
        self._grouping = grouping
        self._groups = groups
        self._columns = columns

    @classmethod
    def read(cls, grouping: Grouping, fields: Fields, data: bytes) -> Rows:
        data = without_blank_lines(grouping.table, data)
        found, keys = fields.lists(data), len(grouping.keys)
        columns = []
        for (field, reads), texts in zip(grouping.inputs, found[keys:]):
            values = {
                text: grouping.number(field, text) if reads == "numbers" else escaped(text)
                for text in dict.fromkeys(texts)
            }
            columns.append(list(map(values.__getitem__, texts)))
        return cls(grouping, keys_of(found[:keys], data.count(b"\n")), columns)

    @classmethod
    def joined(cls, tables: Sequence[Rows]) -> Rows:
        columns = [list(chain(*pieces)) for pieces in zip(*(table._columns for table in tables))]
        return cls(tables[0]._grouping, list(chain(*(table._groups for table in tables))), columns)

    def __len__(self) -> int:
        return len(self._groups)

    @property
    def size(self) -> int:
        """With the cells that they may become."""
        grouping, text = self._grouping, sum(map(len, chain(self._groups, *self._columns)))
        cells = _CELL_BYTES * (1 + len(grouping.slots)) + _STATE_BYTES * len(grouping.folds)
        return text + len(self) * (_FIELD_BYTES * (1 + len(self._columns)) + cells)

    @property
    def cell_count(self) -> int:
        """Before any local reduce."""
        columns = dict(zip(self._grouping.inputs, self._columns))
        return len(self) + sum(len(self) - columns[each].count(b"") for each in self._grouping.slots)

    def distinct_groups(self) -> Iterable[bytes]:
        return set(self._groups)

    def up_to(self, last: bytes) -> Rows:
        kept = [group <= last for group in self._groups]
        columns = [list(compress(column, kept)) for column in self._columns]
        return Rows(self._grouping, list(compress(self._groups, kept)), columns)

    def cells(self, reduce: bool) -> Cells:
        grouping = self._grouping
        columns = dict(zip(grouping.inputs, self._columns))
        # A summary is of a group, or without the local reduce of one row.
        owners: Sequence[Any] = self._groups if reduce else range(len(self))
        groups = dict(zip(owners, self._groups))
        states = [_folded(each, groups, owners, columns.get(input_of(each))) for each in grouping.folded]
        counts = Counter(owners).values()
        cells: list[_Cell] = list(zip(groups.values(), counts, zip(*states) if states else repeat(())))
        keys = self._value_keys()
        counted = Counter(keys).items() if reduce else zip(keys, repeat(1))
        return Cells(grouping, cells + [(key, count, None) for key, count in counted])

    def cell_keys(self) -> Iterable[bytes]:
        """For the sample, which only this twin takes."""
        return chain(self._groups, self._value_keys())

    def _value_keys(self) -> Iterator[bytes]:
        grouping = self._grouping
        for (field, reads), slot in grouping.slots.items():
            column = self._columns[grouping.inputs.index((field, reads))]
            values = {text: slot + (sortable(text) if reads == "numbers" else text) for text in set(column)}
            yield from [group + values[text] for group, text in zip(self._groups, column) if text]


def _folded(
    aggregate: Folded, distinct: Iterable[Any], owners: Sequence[Any], numbers: list[bytes] | None
) -> Iterable[State]:
    states = dict.fromkeys(distinct, aggregate.create())
    add = aggregate.add
    if numbers is None:
        return [add(states[owner], _ONE, times) for owner, times in Counter(owners).items()]
    decimals = {number: parsed(number) for number in set(numbers)}
    for (owner, number), times in Counter(zip(owners, numbers)).items():
        decimal = decimals[number]
        if decimal is not None:
            states[owner] = add(states[owner], decimal, times)
    return states.values()


class Cells:
    """Summaries and values, in any order."""

    def __init__(self, grouping: Grouping, cells: list[_Cell]) -> None:
        self._grouping = grouping
        self._cells = cells

    @classmethod
    def decode(cls, grouping: Grouping, payload: bytes, count: int) -> Cells:
        lines = payload.split(b"\n")
        columns = [lines[start : start + count] for start in range(0, len(lines) - 1, count)]
        cells = [
            (key, int(times), grouping.summary_of(fields) if key.endswith(KEY_END) else None)
            for key, times, *fields in zip(*columns)
        ]
        return cls(grouping, cells)

    @classmethod
    def joined(cls, tables: Sequence[Cells]) -> Cells:
        return cls(tables[0]._grouping, list(chain(*(table._cells for table in tables))))

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, some: slice) -> Cells:
        return Cells(self._grouping, self._cells[some])

    @property
    def size(self) -> int:
        each = _CELL_BYTES + _STATE_BYTES * len(self._grouping.folds)
        return sum(len(cell[0]) for cell in self._cells) + each * len(self)

    @property
    def total(self) -> int:
        """How many cells these were before any local reduce."""
        return sum(cell[1] for cell in self._cells)

    def encode(self) -> bytes:
        no_states = self._grouping.no_states
        fields_of = self._grouping.summary_fields
        rows = [
            (key, b"%d" % count, *(no_states if states is None else fields_of(states)))
            for key, count, states in self._cells
        ]
        return b"\n".join([*chain(*zip(*rows)), b""])

    def by_range(self, cuts: Sequence[bytes]) -> Iterator[tuple[int, Cells]]:
        ranges: dict[int, list[_Cell]] = defaultdict(list)
        for cell in self._cells:
            ranges[bisect_right(cuts, cell[0])].append(cell)
        return ((number, Cells(self._grouping, cells)) for number, cells in ranges.items())

    def reduced(self) -> Cells:
        """Each key once."""
        folded = self._grouping.folded
        cells: dict[bytes, _Cell] = {}
        for cell in self._cells:
            key, count, states = cell
            if key in cells:
                _, so_far, earlier = cells[key]
                states = states and [each.merge(a, b) for each, a, b in zip(folded, earlier, states)]
                cell = key, so_far + count, states
            cells[key] = cell
        return Cells(self._grouping, list(cells.values()))

    def sorted(self) -> Cells:
        return Cells(self._grouping, sorted(self._cells, key=itemgetter(0)))

    # The rest is for cells that are reduced and sorted.

    def largest_groups(self, count: int) -> list[tuple[int, bytes]]:
        """Each with its number of rows."""
        summaries = [(rows, key) for key, rows, states in self._cells if states is not None]
        return heapq.nlargest(count, summaries, key=itemgetter(0))

    def inner_edges(self) -> tuple[int, int] | None:
        """Where the second group starts, and where the last does. None if there is only one."""
        starts = [place for place, cell in enumerate(self._cells) if place and cell[2] is not None]
        return (starts[0], starts[-1]) if starts else None

    def piece(self) -> Piece:
        """The cells of a single group."""
        return _piece(group_of(self._cells[0][0]), self._cells)

    def lines(self, ranked: bool, keep: int | None) -> bytes:
        """The rows of whole groups. Those that cannot be among the first `keep` may be missing."""
        grouping, shelf = self._grouping, Shelf()
        lines = [
            grouping.line(
                group, grouping.results(grouping.states_of(_piece(group, own), shelf), shelf), ranked
            )
            for group, own in groupby(self._cells, lambda cell: group_of(cell[0]))
        ]
        return b"\n".join([*lines, b""])


def _piece(group: bytes, cells: Iterable[_Cell]) -> Piece:
    summary, slot_end = None, len(group) + 1
    values = {}
    for slot, run in groupby(cells, lambda cell: cell[0][slot_end - 1 : slot_end]):
        keys, counts, states = zip(*run)
        if slot:
            values[slot] = [key[slot_end:] for key in keys], counts
        else:
            summary = states[0]
    return Piece(group, summary, values)
