"""The rows that a map skips under --max-bad-records, and those that it reads although they look wrong."""

from __future__ import annotations

import json
import os
from typing import Any, BinaryIO, Iterable, Iterator

from mrjob_lelb._core.errors import InputError
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.splits import Chunk, Rejected


class BadRecords:
    """Writes them to a file of this attempt's own. Only the winner's figures name that file to the driver."""

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        self._spec = spec
        self._context = context
        self._count = 0
        self._path = ""
        self._stream: BinaryIO | None = None
        self._wide_rows: list[int] = []  # their number, then the first one's source and offset

    def sifted(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """The chunks that have rows. What their format left out is kept here."""
        for chunk in chunks:
            for rejected in chunk.rejected:
                self.add(rejected)
            if chunk.data:
                yield chunk

    def add(self, rejected: Rejected) -> None:
        if self._spec.sample:  # the job itself will meet the row
            return
        source, offset, row, cause = rejected
        most = self._spec.sources[source].reading.max_bad_records
        self._count += 1
        if self._count > most:
            raise InputError(too_many(cause, most) if most else cause, source, offset)
        if not self._stream:
            self._path = f"{self._spec.job_dir}/bad-records/{os.urandom(8).hex()}"
            self._stream = self._context.files.create(self._path)
        self._stream.write(json.dumps([source, offset, row.decode("latin-1"), cause]).encode() + b"\n")

    def note_wide(self, count: int, source: int, offset: int) -> None:
        """Rows that have more fields than the header are read all the same, and get a warning."""
        self._wide_rows = self._wide_rows or [0, source, offset]
        self._wide_rows[0] += count

    def figures(self) -> dict[str, Any]:
        """For the task's stats, once it has read its input."""
        if self._stream:
            self._stream.close()
        found = {"bad_records": self._path, "wide_rows": self._wide_rows}
        return {name: value for name, value in found.items() if value}


def without_advice(cause: str) -> str:
    return cause.partition("; mend the row")[0]


def too_many(cause: str, most: int) -> str:
    return f"{without_advice(cause)}; more rows cannot be read than --max-bad-records {most} allows"
