"""A user's step in its tasks. Each method feeds the job's processes, and takes what they give.

The functions named `work` run in the job's process, and exchange only plain data with the rest.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from itertools import chain, groupby
from typing import Any, BinaryIO, Iterable, Iterator, Sequence

from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import Kernel, Seen
from mrjob_lelb._engine.parts import Parts, first_lines, part_name
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.spill import gathered
from mrjob_lelb._io.splits import Chunk
from mrjob_lelb._mrjob.instances import quick_parsers
from mrjob_lelb._user.mapping.map_side import MapSide
from mrjob_lelb._user.mapping.sample_side import SampleSide
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.process.host import Host
from mrjob_lelb._user.process.progress import telling_progress
from mrjob_lelb._user.records.codec import key_of
from mrjob_lelb._user.records.ordering import framed, marks_order
from mrjob_lelb._user.records.sorting import Sorter
from mrjob_lelb._user.reducing.pieces import Merging
from mrjob_lelb._user.reducing.reducer import Reduction
from mrjob_lelb._user.settings import WARNING, Settings
from mrjob_lelb._user.step import JobStep


class UserKernel(Kernel):
    """Runs one step of a user's job."""

    runs_users_code = True

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        self._settings = Settings.of(spec.code.settings)
        self._host = Host(self, self._settings)
        self._sampler = SampleSide(self, self._host, self._settings)

    @staticmethod
    def warm_up() -> None:
        """In a process that many tasks are forked from, do what each of them would."""
        quick_parsers.prepare(for_many=True)

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        MapSide(self, self._host, self._settings, sender.split).send(chunks, sender)

    def map_to_output(self, chunks: Iterable[Chunk], split: int, parts: Parts) -> None:
        MapSide(self, self._host, self._settings, split).write(chunks, self._writer(parts, marks=False))

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        return self._sampler.count(list(chunks))

    def trial_rows(self) -> list[bytes]:
        return self._sampler.rows

    def check_combiner(self, rows: list[bytes]) -> None:
        self._sampler.judge(rows)

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        notices = _summed(delivery.notices)
        batches = self._batches(delivery)
        first = next(batches, None)
        # Hadoop, too, keeps nothing of a reducer with no input. But a step with none at all runs one.
        if first is None and (notices["sent_any"] or delivery.reducer):
            return
        sorter = Sorter(self.spec.budget, self._host.directory)

        def work(step: JobStep, batches: Iterator[Any], emit: Emit) -> Any:
            step.streams.stdout.emit = lambda *rows: emit(rows)
            reduction = Reduction(self.spec, step, self._settings, notices, sorter, emit)
            blaming = self._host.blaming(lambda: _on_key("the reducer", reduction.key))
            interval = self.spec.watch.interval if self.spec.watch else None
            with telling_progress(
                interval, reduction.progress, lambda now: emit([*now]), reduction.clock.lapped
            ), blaming:
                return reduction.run(chain.from_iterable(batches))

        def take(given: Any) -> None:
            if isinstance(given, list):
                self.status.advance(*given)
            elif isinstance(given, bytes):
                pending.write(given)
            else:
                write(given)

        write = self._writer(parts, marks_order(self.spec))
        with contextlib.closing(_PendingFile(self.context, delivery.reducer)) as pending:
            figures = self._host.run("reducer", work, chain([first] if first else [], batches), take)
        self.note_keys(figures["heaviest"])
        self.figures["slowest_keys"] = figures["slowest_keys"]
        self.figures["units"] = {unit: [self._records[unit], cpu] for unit, cpu in figures["units"].items()}
        if figures["warning"]:
            self.tally[WARNING + figures["warning"]] = 1

    def _batches(self, delivery: Delivery) -> Iterator[list[tuple[int, bytes]]]:
        self._records: Counter[int] = Counter()
        blocks = (block for _, own in delivery.units() for block in own)
        for some in gathered(blocks, lambda block: len(block.payload), self.spec.budget.batch):
            for block in some:
                self._records[block.unit] += block.rows
            yield [(block.unit, block.payload) for block in some]

    def _writer(self, parts: Parts, marks: bool) -> Emit:
        """Takes the batches of an `Output`."""
        most = self.spec.limit.stop

        def write(batch: tuple[bytes, list[bytes], list[int]]) -> None:
            data, keys, ends = batch
            rows = data.count(b"\n")
            if most is not None and parts.rows + rows > most:
                rows = most - parts.rows
                data = first_lines(data, rows)
            if rows:
                parts.write(framed(data, keys, ends) if marks else data, rows)

        return write


class MergeKernel(UserKernel):
    """The merge stage of a `@splittable`. Its maps only bring the pieces of each key to one reducer."""

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        for chunk in chunks:
            for label, same in groupby(chunk.data.splitlines(keepends=True), key_of):
                lines = list(same)
                sender.send(Block(self.spec.plan.unit_of(label), len(lines), b"".join(lines)))

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        batches = self._batches(delivery)
        first = next(batches, None)

        def work(step: JobStep, batches: Iterator[Any], emit: Emit) -> None:
            step.streams.stdout.emit = lambda *rows: emit(rows)
            merging = Merging(step, self.spec.output.ordered)
            with self._host.blaming(lambda: _on_key("the merge", merging.key)):
                merging.run(
                    line for batch in batches for _, payload in batch for line in payload.splitlines()
                )

        if first:
            self._host.run(
                "reducer", work, chain([first], batches), self._writer(parts, self.spec.output.ordered)
            )


class _PendingFile:
    """What a reducer leaves for the merge stage. There is no file unless there is something."""

    def __init__(self, context: TaskContext, reducer: int) -> None:
        self._context, self._reducer = context, reducer
        self._stream: BinaryIO | None = None

    def write(self, data: bytes) -> None:
        path = f"{self._context.output}/pending/{part_name(self._reducer)}"
        self._stream = self._stream or self._context.files.create(path)
        self._stream.write(data)

    def close(self) -> None:
        if self._stream:
            self._stream.close()


def _summed(notices: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What all maps together have told a reducer."""
    last_keys = [bytes.fromhex(notice["last_key"]) for notice in notices if "last_key" in notice]
    return {
        "sent_any": any(notice.get("sent_any") for notice in notices),
        "respelled": any(notice.get("respelled") for notice in notices),
        "filled": {unit for notice in notices for unit in notice.get("filled", ())},
        "last_key": min(last_keys, default=None),
    }


def _on_key(who: str, key: bytes | None) -> str:
    return who if key is None else f"{who} on key {shorten(key)}"
