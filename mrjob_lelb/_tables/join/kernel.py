"""What the kernels of both methods share: reading the two sides. A source's `argument` is its side."""

from __future__ import annotations

from functools import partial
from itertools import groupby
from typing import Iterable, Iterator

from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.splits import BadRow, Batch, Chunk, Rejected, batches
from mrjob_lelb._tables.join import stdlib
from mrjob_lelb._tables.join.joiner import Alone, Output
from mrjob_lelb._tables.join.joining import SIDES, Joining
from mrjob_lelb._tables.kernel import TableKernel
from mrjob_lelb._tables.rows import Rows, without_blank_lines


class JoinKernel(TableKernel):
    """Its findings list the key fields that each side's rows had, after a 0 that stands for any row."""

    twins = "mrjob_lelb._tables.join"

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        self._twin = self.load_twin(spec)
        self.name = self._twin.NAME
        self._joining = Joining(spec.plan.key, spec.code.settings)
        self._rows: type[Rows] = self._twin.BATCH_CLASS
        self._readers: list[stdlib.Reader] = [self._twin.Reader(self._joining, side) for side in SIDES]

    def _batches(self, chunks: Iterable[Chunk]) -> Iterator[tuple[int, Batch]]:
        for side, own in groupby(chunks, lambda chunk: self.spec.sources[chunk.source].argument):
            yield from ((side, batch) for batch in batches(own, self.spec.budget.batch))

    def _read(self, side: int, batch: Batch, counted: bool = True) -> tuple[Rows, Rows]:
        """The rows that can match, and of those with a null key, the ones that come out."""
        reader = self._readers[side]
        try:
            rows, nulls = reader.read(batch)
        except BadRow:
            rows, nulls = reader.read(Batch([Chunk(0, 0, b"".join(self._readable(side, batch)))]))
        if counted and (rows or nulls):
            self.tally["input_records"] += len(rows) + len(nulls)
            self.findings[f"fields {side}"] = [0, *reader.fields.found]
        return rows, nulls if self._joining.alone[side] is False else nulls[:0]

    def _readable(self, side: int, batch: Batch) -> Iterator[bytes]:
        """The batch's sound rows. Any other fails the task, unless --max-bad-records allows it."""
        joining, reader = self._joining, stdlib.Reader(self._joining, side)
        table = joining.tables[side]
        for chunk in batch.chunks:
            position = 0
            for line in chunk.data.split(b"\n")[:-1]:
                try:
                    if not joining.result_schema:
                        reader.read(Batch([Chunk(0, 0, line + b"\n")]))
                    elif without_blank_lines(table, line + b"\n"):
                        table.values(line)
                    yield line + b"\n"
                except BadRow as error:
                    self.bad_records.add(Rejected(chunk.source, chunk.offset_of(position), line, str(error)))
                position += len(line) + 1

    def _alone_to(self, output: Output) -> list[Alone]:
        return [
            Alone(wanted, partial(output.write_alone, side))
            for side, wanted in enumerate(self._joining.alone)
        ]
