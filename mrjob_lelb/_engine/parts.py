"""Output parts: which unit goes to which file."""

from __future__ import annotations

import contextlib
from typing import ContextManager, Iterable, NamedTuple, Sequence

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.once import once_per_spec
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import Entry, Files
from mrjob_lelb._io.writing import Output
from mrjob_lelb._io.writing.formats import Writer
from mrjob_lelb._io.writing.rows import Piece, Rows


def part_name(number: int) -> str:
    return f"part-{number:05d}"


def listed_parts(files: Files, directory: str) -> list[Entry]:
    """What our own tasks left: files, or under --partition-by, directories."""
    return [entry for entry in files.children(directory) if not entry.hidden] if files.stat(directory) else []


def lay_out(plan: Plan, ordered: bool) -> tuple[list[int], list[int]]:
    """Return each unit's part and each part's reducer. Every reducer has a part, if an empty one."""
    if not (ordered and plan.in_key_order):
        return [unit.reducer for unit in plan.units], list(range(len(plan.reducers)))
    parts: list[int] = []
    writers: list[int] = []
    for unit in plan.units:
        if not writers or writers[-1] != unit.reducer:
            writers.append(unit.reducer)
        parts.append(len(writers) - 1)
    return parts, writers + sorted(set(range(len(plan.reducers))).difference(writers))


@once_per_spec
def _layout_of(spec: Spec) -> tuple[list[int], list[list[int]]]:
    """Each unit's part, and each reducer's parts."""
    of_unit, writers = lay_out(spec.plan, spec.output.ordered)
    of_reducer: list[list[int]] = [[] for _ in spec.plan.reducers]
    for part, writer in enumerate(writers):
        of_reducer[writer].append(part)
    return of_unit, of_reducer


class Part(NamedTuple):
    """Where one part is written, and how."""

    files: Files
    path: str
    output: Output
    rows: Rows
    budget: Budget
    scratch: str

    def open(self, first: bool) -> Writer:
        if self.output.partition_by:
            from mrjob_lelb._engine.partitions import PartitionWriter

            return PartitionWriter(*self)
        return self.output.open(self.files.create(self.path), self.rows, first, self.budget.total)

    def continued(self) -> ContextManager[Writer]:
        """For more rows, after those that the part has."""
        if self.output.partition_by:
            from mrjob_lelb._engine.partitions import PartitionWriter, partitions_in

            return contextlib.closing(PartitionWriter(*self, partitions_in(self.files, self.path)))
        return self.output.continued(self.files, self.path, self.rows, self.budget.total)


class Parts:
    """One task's parts. Units are written in rising order, and only the rows that a limit can use."""

    def __init__(self, spec: Spec, context: TaskContext, own: Iterable[int], of_unit: Sequence[int]) -> None:
        self.rows = 0
        self._spec = spec
        self._context = context
        self._most_rows = spec.limit.stop
        self._of_unit = of_unit
        self._table_rows = spec.output.load_rows()
        self._unopened = sorted(own, reverse=True)
        self._open_next()

    @classmethod
    def of_map(cls, spec: Spec, context: TaskContext, split: int) -> Parts:
        return cls(spec, context, [split], [])

    @classmethod
    def of_reducer(cls, spec: Spec, context: TaskContext, reducer: int) -> Parts:
        of_unit, of_reducer = _layout_of(spec)
        return cls(spec, context, of_reducer[reducer], of_unit)

    @property
    def full(self) -> bool:
        return self._most_rows is not None and self.rows >= self._most_rows

    def write(self, piece: Piece, rows: int, unit: int | None = None) -> None:
        """Add whole lines, or a table: to a unit's part, or else to the current one."""
        if unit is not None:
            self._turn_to(unit)
        if self._most_rows is not None and self.rows + rows > self._most_rows:
            rows = self._most_rows - self.rows
            piece = self._table_rows.cut(piece, 0, rows)
        self._writer.write(piece)
        self.rows += rows

    def close(self) -> None:
        self._writer.close()
        while self._unopened:
            self._open_next()
            self._writer.close()

    def _turn_to(self, unit: int) -> None:
        while self._part < self._of_unit[unit]:
            self._writer.close()
            self._open_next()

    def _open_next(self) -> None:
        self._part = self._unopened.pop()
        spec, context = self._spec, self._context
        path = f"{context.output}/parts/{part_name(self._part)}{spec.output.suffix}"
        part = Part(context.files, path, spec.output, self._table_rows, spec.budget, context.scratch)
        self._writer = part.open(first=self._part == 0)
