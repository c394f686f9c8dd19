"""What the kernels of tables share: choosing the kind of batch, and sending by ranges."""

from __future__ import annotations

from dataclasses import replace
from types import ModuleType
from typing import Callable, Iterable

from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.ranges import RangeRouter
from mrjob_lelb._engine.runs import cut_to_size, joined
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.splits import Batch
from mrjob_lelb._io.tables.fields import Fields
from mrjob_lelb._tables.rows import Rows


class TableKernel(Kernel):
    """A subclass works on the `Rows` of either twin. The annotations name the plain ones."""

    samples_with_twin = True

    @classmethod
    def load_twin(cls, spec: Spec) -> ModuleType:
        """Input that comes as Arrow batches stays so, whatever --kernel says."""
        if spec.code.settings["in_batches"]:
            spec = replace(spec, code=spec.code._replace(twin="arrow"))
        return super().load_twin(spec)

    def send_by_range(
        self,
        ranges: Iterable[tuple[int, Rows]],
        router: RangeRouter,
        sender: Sender,
        reduce: Callable[[int, Rows], Rows],
    ) -> None:
        """`reduce` is the local reduce: it gets each unit's rows before they leave."""
        units: dict[int, list[Rows]] = {}
        for number, rows in ranges:
            start = 0
            for unit, count in router.shares(number, len(rows)):
                units.setdefault(unit, []).append(rows if count == len(rows) else rows[start : start + count])
                start += count
        for unit in sender.remote_first(units):
            for rows in cut_to_size(reduce(unit, joined(units.pop(unit))), 2 * self.spec.budget.batch):
                sender.send(Block(unit, len(rows), rows.encode()))


def note_wide_rows(kernel: Kernel, fields: Fields, batch: Batch, header_width: int) -> None:
    """After `fields` has read the batch. A row is wide if it has a value beyond the header's last column."""
    if not 0 < header_width < fields.widest:
        return
    table, fields.widest = fields.table, 0
    wide = [
        row
        for row, line in enumerate(batch.data.split(b"\n"))
        if line.rstrip(table.separator + b"\r").count(table.separator) >= header_width
        and any(table.fields(line)[header_width:])
    ]
    if wide:
        kernel.bad_records.note_wide(len(wide), *batch.place_of(wide[0]))
