"""The merge of a `@splittable` key whose pieces several tasks have reduced. It runs in a round of its own."""

from __future__ import annotations

import os
from itertools import groupby
from typing import IO, Iterable

from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.slices import Run, Unmerged
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.slicing.output import ROWS, RUN
from mrjob_lelb._user.slicing.portions import Portion, write_portion
from mrjob_lelb._user.splitting import internal_protocol, splitting_of
from mrjob_lelb._user.step import JobStep

#: An instance's message, for `OutputsWriter.add`.
UNMERGED = "unmerged"


class OutputsWriter:
    """In a reduce task or slice: keeps the outputs of its pieces, and lists them in its figures."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._path = f"{kernel.spec.job_dir}/unmerged/{os.urandom(8).hex()}"
        self._stream: IO[bytes] | None = None
        self._listed: list[Unmerged] = []

    def add(self, task: int, position: int | None, key: bytes, outputs: list[list[bytes]]) -> None:
        """Each of the `outputs` is a piece's number, the key as it is packed, and the piece's lines."""
        self._stream = self._stream or self._kernel.context.files.create(self._path)
        start = self._listed[-1].run.end if self._listed else 0
        end = start + write_portion(self._stream, Portion(task, 0, 0, 0, (key, outputs)))
        run = Run(task, position or 0, 0, 0, 0, self._path, start, end)
        self._listed.append(Unmerged(key.hex(), position is not None, run))

    def close(self) -> None:
        if self._stream:
            self._stream.close()
            self._kernel.figures["unmerged"] = self._listed


class Merging:
    """Calls `merge` on the outputs of each split key's pieces.

    In the job's process. It holds a key's outputs in memory, as `merge` must have them.
    """

    def __init__(self, step: JobStep, marks_order: bool, emit: Emit) -> None:
        self.key: bytes | None = None  # that `merge` is at
        self._step, self._marks_order, self._emit = step, marks_order, emit

    def run(self, portions: Iterable[Portion]) -> None:
        reducer, unpack = self._step.started("reducer"), self._step.packing().unpack
        reducer.output.emit = lambda *rows: self._emit((ROWS, *rows))
        splitting, read = splitting_of(reducer.call), internal_protocol(reducer.job).read
        assert splitting
        assert splitting.merge
        by_key = groupby(portions, lambda portion: (portion.task, portion.position, portion.content[0]))
        for (task, position, self.key), own in by_key:
            pieces = sorted(outputs for portion in own for outputs in portion.content[1])
            self._emit((RUN, task, position))
            if self._marks_order:
                reducer.output.begin(self.key)
            pairs = [[tuple(read(line)) for line in lines] for _, _, *lines in pieces]
            reducer.output.add(splitting.merge(unpack(pieces[0][1])[0], pairs), reducer.writer())
            reducer.output.finish()
