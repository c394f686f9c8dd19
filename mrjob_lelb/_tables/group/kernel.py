"""`group` in its tasks. The local reduce and the final reduce both merge the cells that have one key."""

from __future__ import annotations

import tempfile
from collections import Counter
from itertools import repeat
from typing import Iterable, Iterator

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._core.errors import InputError
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._engine.combiner import ConditionalCombiner
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import TOP_KEYS, Seen
from mrjob_lelb._engine.once import once_per_spec
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.ranges import RangeRouter
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.runs import in_key_order, joined, rows_below
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import LocalFiles
from mrjob_lelb._io.splits import Batch, Chunk, batches
from mrjob_lelb._io.writing.rows import Piece
from mrjob_lelb._tables.group.grouping import BadNumber, Grouping, group_of
from mrjob_lelb._tables.group.partial import Partial, ValueFiles, leave_shared, merged
from mrjob_lelb._tables.group.stdlib import Cells
from mrjob_lelb._tables.kernel import TableKernel, note_wide_rows
from mrjob_lelb._tables.keys import readable
from mrjob_lelb._tables.ranking import Ranking
from mrjob_lelb._tables.rows import Rows

_KEY_OVERHEAD = 128  # of a key in a Python list and set
_RUN_VALUES = 1 << 16  # the most in one of a percentile's files


def hot_groups(plan: Plan) -> set[bytes]:
    """Those that the plan cuts several times. A group's only cut moves to its start, to keep it whole."""
    cuts_in = Counter(group_of(unit.start) for unit in plan.units)
    return {group for group, cuts in cuts_in.items() if group and cuts > 1}


@once_per_spec
def shared_groups_of(spec: Spec) -> dict[bytes, int]:
    """The groups that several reducers share, each with the last unit of the part that its row follows."""
    hot, units = hot_groups(spec.plan), spec.plan.units
    shared: dict[bytes, int] = {}
    for before, (earlier, later) in enumerate(zip(units, units[1:])):
        if earlier.reducer != later.reducer and group_of(later.start) in hot:
            shared.setdefault(group_of(later.start), before)
    return shared


class GroupKernel(TableKernel):
    """The plan cuts the cells into ranges, so a hot group is spread over reducers by its values."""

    twins = "mrjob_lelb._tables.group"

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        twin = self.load_twin(spec)
        self.name = twin.NAME
        self.grouping = Grouping(spec.plan.key, spec.code.settings, lenient=bool(spec.sample))
        self.cells: Cells = twin.Cells(self.grouping)

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        spec, grouping, cells = self.spec, self.grouping, self.cells
        hot, combiner = hot_groups(spec.plan), ConditionalCombiner(spec)
        router = RangeRouter(
            spec.plan, True, sender.split, lambda cut: cut if group_of(cut) in hot else group_of(cut) or cut
        )

        def send(some: Rows, are_reduced: bool) -> None:
            def locally_reduced(unit: int, own: Rows) -> Rows:
                if are_reduced or combiner.wants(unit):
                    own = own if are_reduced else cells.reduced(own)
                    combiner.observe(unit, cells.total(own), len(own))
                return own

            self.send_by_range(some.by_range(router.cuts), router, sender, locally_reduced)
            combiner.flushed()

        read: Iterator[Rows] = map(self._read, batches(chunks, spec.budget.batch))
        if spec.limit.pushed_down and spec.limit.stop:
            read = self._of_first_groups(read, spec.limit.stop)
        for some, are_reduced in self._as_cells(filter(len, read), combiner):
            send(some, are_reduced)
        if not grouping.keys and sender.split == 0:  # as in SQL, even no rows make one group
            self.send_by_range(
                cells.of_no_rows().by_range(router.cuts), router, sender, lambda unit, own: own
            )
            self.tally["records"] += 1
        seen = {
            "fields": cells.fields.found,
            "numbers": grouping.numbers_in,
            "digits": grouping.unread_digits_in,
        }
        self.findings.update({name: sorted(fields) for name, fields in seen.items()})

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        cells = self.cells
        largest: Counter[bytes] = Counter()
        with tempfile.TemporaryDirectory(dir=self.context.scratch) as scratch:
            finisher = _Finisher(self, parts, delivery.reducer, scratch)
            for unit, blocks in delivery.units():
                if parts.full:
                    break
                arriving = (cells.batch_class.decode(block.payload) for block in blocks)
                for some in in_key_order(arriving, self.spec.budget, scratch, cells.reduced):
                    finisher.add(some, unit)
                    # A group's rows add up, since it may go on in the next cells.
                    largest.update({group: rows for rows, group in cells.largest_groups(some, TOP_KEYS)})
                    largest = Counter(dict(largest.most_common(TOP_KEYS)))
            finisher.finish()
        if self.grouping.keys:
            self.note_keys((rows, readable(group)) for group, rows in largest.items())

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        read = filter(len, map(self._read, batches(chunks, self.spec.budget.batch)))
        cells = (self.cells.cells(rows, reduce=False) for rows in read)
        return Seen.of(row for some in cells for row in zip(some.keys(), repeat(1), some.row_bytes()))

    def _read(self, batch: Batch) -> Rows:
        table = self.grouping.table
        with batch.naming_rows():
            try:
                rows = self.cells.read(batch)
            except BadNumber as error:
                row = self.cells.row_with(batch, error.field, error.text)
                raise InputError(str(error), *batch.place_of(row)) from None
        if table.header and not table.typed:
            note_wide_rows(self, self.cells.fields, batch, table.width)
        self.tally.update(input_records=len(rows), records=self.cells.cell_count(rows))
        return rows

    def _of_first_groups(self, read: Iterator[Rows], keep: int) -> Iterator[Rows]:
        """Hive's rule: every row of the first `keep` groups so far. If those do not fit, all rows pass."""
        first: list[bytes] = []
        for rows in read:
            if len(first) == keep:
                rows = rows.up_to(first[-1])
            first = sorted({*first, *rows.distinct_keys()})[:keep]
            yield rows.up_to(first[-1]) if len(first) == keep else rows
            if sum(map(len, first)) + _KEY_OVERHEAD * len(first) > self.spec.budget.reduce_buffer:
                break
        yield from read

    def _as_cells(self, read: Iterable[Rows], combiner: ConditionalCombiner) -> Iterator[tuple[Rows, bool]]:
        """Each with whether they are reduced. Cells that are far smaller than their rows wait for more."""
        buffer = self.spec.budget.combining_buffer
        summarise = (
            not self.grouping.keys and self.spec.shuffle.combine == "auto"
        )  # all rows have one summary
        waiting: list[Rows] = []

        def all_waiting() -> Rows:
            return waiting.pop() if len(waiting) == 1 else self.cells.reduced(joined(waiting))

        for held in gathered(read, self.cells.weight, buffer):
            reduces = combiner.wants_most
            if waiting and not reduces:
                yield all_waiting(), True
            waiting.append(self.cells.cells(joined(held), reduces, summarise))
            if not reduces or sum(some.size for some in waiting) > buffer // 3:
                yield all_waiting(), reduces
        if waiting:
            yield all_waiting(), True


class _Finisher:
    """Takes a reducer's cells in key order, and writes its rows.

    The groups inside a batch are whole, and are finished together. Its first and last may go on in other
    batches, so they become partial results. Those are merged here, or by the driver if the group
    is shared.
    """

    def __init__(self, kernel: GroupKernel, parts: Parts, reducer: int, scratch: str) -> None:
        self._kernel, self._cells, self._parts, self._reducer = kernel, kernel.cells, parts, reducer
        self._top = kernel.spec.limit.stop if kernel.spec.limit.ranked else None
        self._ranking = Ranking(kernel)
        self._pending = f"{kernel.context.output}/pending"
        self._shared_files = ValueFiles(kernel.context.files, self._pending, reducer)
        self._shared: list[tuple[int, Partial]] = []
        self._own_files = ValueFiles(LocalFiles(), scratch)
        self._open: tuple[int, Partial] | None = None  # the group that may go on, after its last unit

    def add(self, cells: Rows, unit: int) -> None:
        first, last = group_of(cells.key_at(0)), group_of(cells.key_at(len(cells) - 1))
        second_start, last_start = rows_below(cells, first + b"\xff"), rows_below(cells, last)
        self._add_partials(cells[:second_start], unit)
        if first != last:
            self._close()
            if second_start < last_start:
                self._write(self._cells.finished(cells[second_start:last_start], self._top), unit)
            self._add_partials(cells[last_start:], unit)

    def finish(self) -> None:
        self._close()
        if self._shared:
            leave_shared(self._shared, self._kernel.context.files, self._pending, self._reducer)
        self._ranking.write(self._parts)

    def _add_partials(self, cells: Rows, unit: int) -> None:
        """The cells are of one group."""
        group = group_of(cells.key_at(0))
        if self._open and self._open[1].group != group:
            self._close()
        for start in range(0, len(cells), _RUN_VALUES):
            some = cells[start : start + _RUN_VALUES]
            if group in shared_groups_of(self._kernel.spec):
                self._shared.append((unit, self._cells.partial(some, self._shared_files)))
            else:
                partial = self._cells.partial(some, self._own_files)
                self._open = (
                    unit,
                    merged(self._kernel.grouping, self._open[1], partial) if self._open else partial,
                )

    def _close(self) -> None:
        if self._open:
            (unit, whole), self._open = self._open, None
            self._write(self._cells.finished_group(whole, self._own_files, self._top), unit)

    def _write(self, rows: Piece, unit: int) -> None:
        if self._top is None:
            self._parts.write(rows, rows.count(b"\n") if isinstance(rows, bytes) else len(rows), unit)
        else:
            self._ranking.add(rows)
