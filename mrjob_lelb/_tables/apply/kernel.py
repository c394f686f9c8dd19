"""`apply` in its tasks. A map runs none of the user's code, so only reducers and their slices load it."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from itertools import repeat
from typing import ContextManager, Iterable

import pyarrow as pa

from mrjob_lelb._backends.process import without_unused_modules
from mrjob_lelb._core.budget import gathered
from mrjob_lelb._core.errors import DataError
from mrjob_lelb._engine.arrow_routing import ArrowRouter
from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import Kernel, Seen
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.runs import cut_to_size, joined
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.arrow.arrays import Coded
from mrjob_lelb._io.splits import Batch, Chunk, batches
from mrjob_lelb._tables.apply.reading import RowReader
from mrjob_lelb._tables.apply.reducing import GroupSide
from mrjob_lelb._tables.apply.settings import Settings
from mrjob_lelb._tables.arrow_rows import ArrowRows
from mrjob_lelb._tables.kernel import note_wide_rows
from mrjob_lelb._user.process.preloading import preloader
from mrjob_lelb._user.slicing.output import RowWriter

_BLOCK_BYTES = 1 << 18  # beyond this, a block costs little beside its rows


class ApplyKernel(Kernel):
    """Every row travels to its group's reducer, in the columns that the function needs."""

    name = "arrow"

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        if not context.job_class:  # or the process may be the caller's
            pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own keeps a quarter more, and is no faster
        self._settings = Settings.of(spec.code.settings)
        self._reader = RowReader(self._settings)

    @staticmethod
    def warm_up() -> None:
        """In a process that many tasks are forked from, do what each of them would. Call it before each."""
        with contextlib.suppress(ImportError):  # whatever the frames are, pyarrow imports pandas if it can
            pa.table({}).to_pandas(use_threads=False)
        preloader.hear_from_tasks()
        preloader.import_learnt()

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        self._check_library()
        budget = self.spec.budget
        with self._without_pandas():
            units_of = ArrowRouter(self.spec.plan).units_of
            read = map(self._read, batches(chunks, budget.batch))
            routed = (ArrowRows([*rows.columns, key.spread(units_of(key.values))]) for key, rows in read)
            # Several batches leave at once: of a single one, each unit would get only a few rows.
            enough = min(len(self.spec.plan.units) * _BLOCK_BYTES, budget.map_buffer)
            for buffer in gathered(routed, lambda rows: rows.size, enough):
                self._send(joined(buffer), sender)
        self.tally["records"] = self.tally["input_records"]
        self.findings["fields"] = sorted(self._reader.fields.found)

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        with self._without_pandas():
            read = map(self._read, batches(chunks, self.spec.budget.batch))
            return Seen.of(row for _, rows in read for row in zip(rows.keys(), repeat(1), rows.row_bytes()))

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        with contextlib.closing(RowWriter(self, parts, marks_order=False)) as writer:
            GroupSide(self, self._settings, writer).reduce(delivery)

    def run_slice(self, split: int, sender: Sender | None) -> None:
        with contextlib.closing(RowWriter(self, None, marks_order=False)) as writer:
            GroupSide(self, self._settings, writer).reduce_slice(self.spec.round.slices[split])

    def _send(self, routed: ArrowRows, sender: Sender) -> None:
        """The last column has each row's unit."""
        units = dict(ArrowRows(routed.columns[:-1]).grouped(routed.columns[-1]))
        for unit in sender.remote_first(units):
            for rows in cut_to_size(units.pop(unit), self.spec.budget.batch):
                sender.send(Block(unit, len(rows), rows.encode()))

    def _read(self, batch: Batch) -> tuple[Coded, ArrowRows]:
        key, columns = self._reader.read(batch)
        fields = self._reader.fields
        if not fields.table.typed:
            note_wide_rows(self, fields, batch, fields.table.width if fields.table.names else 0)
        self.tally["input_records"] += len(columns[0])
        self.status.advance(self.tally["input_bytes"])
        return key, ArrowRows([key.spread(key.values), *columns])

    def _check_library(self) -> None:
        """Before any work is done that would be lost."""
        frames = self._settings.frames
        if frames != "arrow" and not importlib.util.find_spec(frames):
            raise DataError(
                f"--frames {frames} needs {frames}, which {sys.executable} lacks; "
                "install it there, or name it in --requirements"
            )

    def _without_pandas(self) -> ContextManager[None]:
        """pyarrow would import it, which takes longer than a small map. It then lacks it for good."""
        is_shared = self.context.shares_process or self.context.job_class
        return contextlib.nullcontext() if is_shared else without_unused_modules()
