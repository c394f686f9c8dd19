"""The kernel of a user's step. It feeds input to the child processes, and takes their output.

The functions named `work` run in the job's process, and exchange only plain data with the rest.
"""

from __future__ import annotations

import contextlib
from typing import ContextManager, Iterable

from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import Kernel, Seen
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.slices import MERGE, REDUCE
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.splits import Chunk
from mrjob_lelb._mrjob.instances import quick_parsers
from mrjob_lelb._user.mapping.map_side import MapSide
from mrjob_lelb._user.mapping.sample_side import SampleSide
from mrjob_lelb._user.process.host import Host
from mrjob_lelb._user.process.preloading import preloader
from mrjob_lelb._user.records.key_order import marks_order
from mrjob_lelb._user.reducing.reduce_side import ReduceSide
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.slicing.output import RowWriter
from mrjob_lelb._user.step import quickest_json_codec


class UserKernel(Kernel):
    """Runs one step of a user's job."""

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        self._settings = Settings.of(spec.code.settings)
        self._host = Host(self, self._settings)
        self._sampler = SampleSide(self, self._host, self._settings)

    @staticmethod
    def warm_up() -> None:
        """In a process that many tasks are forked from, do what each of them would. Call it before each."""
        quick_parsers.prepare(for_many=True)
        quickest_json_codec(native=True)
        preloader.hear_from_tasks()
        preloader.import_learnt()

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        MapSide(self, self._host, self._settings, sender.split, chunks).send(sender)

    def map_to_output(self, chunks: Iterable[Chunk], split: int, parts: Parts) -> None:
        with self._writing(parts, marks=False) as writer:
            MapSide(self, self._host, self._settings, split, chunks).write(writer)

    def run_slice(self, split: int, sender: Sender | None) -> None:
        work = self.spec.round.slices[split]
        with self._writing(None, marks_order(self.spec)) as writer:
            if self.spec.round.phase == MERGE:
                ReduceSide(self, self._host, self._settings, writer).merge(work)
            elif self.spec.round.phase == REDUCE:
                ReduceSide(self, self._host, self._settings, writer).reduce_slice(work)
            elif sender:
                MapSide(self, self._host, self._settings, split, work).send(sender)
            else:
                MapSide(self, self._host, self._settings, split, work).write(writer)

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        return self._sampler.count(list(chunks))

    def trial_rows(self) -> list[bytes]:
        return self._sampler.rows

    def check_combiner(self, rows: list[bytes]) -> None:
        self._sampler.judge(rows)

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        if delivery.reducer == 0:
            self._sampler.judge(
                [bytes.fromhex(row) for own in delivery.notices for row in own.get("trial", ())]
            )
        with self._writing(parts, marks_order(self.spec)) as writer:
            ReduceSide(self, self._host, self._settings, writer).reduce(delivery)

    def _writing(self, parts: Parts | None, marks: bool) -> ContextManager[RowWriter]:
        return contextlib.closing(RowWriter(self, parts, marks, self._settings.output_schema))
