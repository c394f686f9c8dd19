"""The cells of `group` in plain Python. The definition in `jobs/` uses them too.

A cell is a tuple: its key, its count, its states, and the group's tagged keys. A row that was read is its
summary cell, followed by what each slot adds to the key of a value cell.
"""

from __future__ import annotations

import heapq
from array import array
from functools import lru_cache
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any, Sequence

from mrjob_lelb._engine.runs import rows_below
from mrjob_lelb._io import tagged
from mrjob_lelb._io.splits import Batch
from mrjob_lelb._io.tables.fields import Fields
from mrjob_lelb._io.writing.rows import Piece
from mrjob_lelb._tables.group.grouping import Grouping, Input, folded, group_of, rank_of
from mrjob_lelb._tables.group.partial import Partial, ValueFiles, Values, results
from mrjob_lelb._tables.keys import KEY_END, escaped, key_of
from mrjob_lelb._tables.numbers import sortable
from mrjob_lelb._tables.rows import Row, Rows, without_blank_lines

NAME = "stdlib"


class Cells:
    """Makes, merges and finishes the cells of one grouping."""

    batch_class: Any = Rows

    def __init__(self, grouping: Grouping, numbers: Sequence[int] = ()) -> None:
        """`numbers` are those of the keys' and the inputs' fields, where the grouping has them by name."""
        self._grouping = grouping
        self._cell_width = 2 + len(grouping.folds) + len(grouping.keys)
        self._number = lru_cache(1 << 12)(grouping.number)
        self.fields = Fields(
            grouping.table, numbers or [*grouping.keys, *(each.field for each in grouping.inputs)]
        )

    def read(self, batch: Batch) -> Rows:
        data = without_blank_lines(self._grouping.table, batch.data)
        columns = self.fields.values(data)
        return Rows(list(map(self._row, zip(*columns) if columns else repeat((), data.count(b"\n")))))

    def row_with(self, batch: Batch, field: int, text: bytes) -> int:
        """The index of the first row in which the field has this text."""
        return Fields(self._grouping.table, [field]).texts(batch.data)[0].index(text)

    def weight(self, rows: Rows) -> int:
        """The memory that rows take, with the cells that they may become."""
        return rows.size * (2 + len(self._grouping.slots))

    def cell_count(self, rows: Rows) -> int:
        """Before any local reduce."""
        return sum(1 + sum(map(bool, row[self._cell_width :])) for row in rows.rows)

    def cells(self, rows: Rows, reduce: bool, summarise: bool = False) -> Rows:
        """With `summarise`, at least the summaries are reduced."""
        nothing = (b"",) * (self._cell_width - 2)
        values = [
            (row[0] + end, b"1", *nothing) for row in rows.rows for end in row[self._cell_width :] if end
        ]
        summaries = Rows([row[: self._cell_width] for row in rows.rows])
        cells = Rows((self.reduced(summaries) if summarise else summaries).rows + values)
        return self.reduced(cells) if reduce else cells

    def of_no_rows(self) -> Rows:
        """The summary of the one group that there is without keys."""
        return Rows([(KEY_END, b"0", *[b""] * len(self._grouping.folds))])

    def reduced(self, cells: Rows) -> Rows:
        """In order, and each key once. Of JSON's 1 and "1", which are one key, the text is written."""
        folds = ["count", *(fold for fold, _ in self._grouping.folds)]
        merged = []
        for key, alike in groupby(cells.sorted().rows, itemgetter(0)):
            columns = list(zip(*alike))[1:]
            merged.append((key, *map(folded, folds, columns), *map(max, columns[len(folds) :])))
        return Rows(merged)

    def total(self, cells: Rows) -> int:
        """How many cells these were before any local reduce."""
        return sum(int(cell[1]) for cell in cells.rows)

    # The rest takes cells that are reduced.

    def largest_groups(self, cells: Rows, count: int) -> list[tuple[int, bytes]]:
        """Each with its number of rows."""
        summaries = [(int(cell[1]), cell[0]) for cell in cells.rows if cell[0].endswith(KEY_END)]
        return heapq.nlargest(count, summaries, key=itemgetter(0))

    def partial(self, cells: Rows, files: ValueFiles) -> Partial:
        """The cells are of one group."""
        group = group_of(cells.key_at(0))
        keys, states = self._summary(cells[:1]) if cells.key_at(0) == group else ((), ())
        slots = {}
        for source, slot in self._grouping.slots.items():
            own = cells[rows_below(cells, group + slot) : rows_below(cells, group + bytes([slot[0] + 1]))]
            if len(own):
                runs = [(self.total(own), files.put(*self._run(own)))] if source.is_number else []
                slots[slot] = Values(len(own), own.key_at(0), own.key_at(len(own) - 1), runs)
        return Partial(group, keys, states, slots)

    def finished(self, cells: Rows, top: int | None) -> Piece:
        """The rows of whole groups, as a piece. Under --top: at least the top ones, with their ranks."""
        files = ValueFiles()
        groups = (Rows(list(own)) for _, own in groupby(cells.rows, lambda cell: group_of(cell[0])))
        rows = [self.finished_group(self.partial(own, files), files, top) for own in groups]
        return b"".join(rows) if top is None else Rows.joined(rows)

    def finished_group(self, whole: Partial, files: ValueFiles, top: int | None) -> Piece:
        numbers = results(self._grouping, whole, files)
        line = self._grouping.line(whole.keys, numbers)
        return (
            line + b"\n" if top is None else Rows.of_keys([rank_of(whole.group, numbers[0]) + b"\t" + line])
        )

    def _summary(self, cell: Rows) -> tuple[Sequence[bytes], Sequence[bytes]]:
        """A summary cell's keys and states."""
        keys_start = 2 + len(self._grouping.folds)
        return cell.rows[0][keys_start:], cell.rows[0][1:keys_start]

    def _run(self, cells: Rows) -> tuple[bytes, bytes]:
        """As `ValueFiles.put` takes them."""
        return cells.as_piece(), array("q", [int(cell[1]) for cell in cells.rows]).tobytes()

    def _row(self, values: Sequence[bytes]) -> Row:
        grouping, keys = self._grouping, values[: len(self._grouping.keys)]
        taken = {each: self._taken(each, value) for each, value in zip(grouping.inputs, values[len(keys) :])}
        states = [
            b"" if (text := taken[each]) is None else b"1" if fold == "count" else text
            for fold, each in grouping.folds
        ]
        ends = [
            b""
            if (text := taken[each]) is None
            else slot + (sortable(text) if each.is_number else escaped(text))
            for each, slot in grouping.slots.items()
        ]
        return (key_of(map(tagged.text_of, keys)), b"1", *states, *keys, *ends)

    def _taken(self, source: Input, value: bytes) -> bytes | None:
        """None for a value that does not count. In text, an empty field is null."""
        if source.is_number:
            return self._number(source.field, value[1:]) or None
        return tagged.text_of(value) if self._grouping.table.typed else value[1:] or None
