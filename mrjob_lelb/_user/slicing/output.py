"""Where the rows of a user's job go: to the task's part, or to segments that the driver adds to a part."""

from __future__ import annotations

import os
from typing import BinaryIO

from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.slices import Segment
from mrjob_lelb._io.writing.formats import as_frame
from mrjob_lelb._io.writing.rows import Piece, first_lines
from mrjob_lelb._user.records.key_order import framed

#: An instance's messages, for `RowWriter.write` and `RowWriter.begin_run`.
ROWS, RUN = "rows", "run"


class RowWriter:
    """A planned task has `parts`. A slice has none, and begins a run before its first row."""

    def __init__(self, kernel: Kernel, parts: Parts | None, marks_order: bool, schema: str = "") -> None:
        """With the job's OUTPUT_SCHEMA, its lines become tables."""
        self._schema = schema
        self._kernel, self._parts, self._marks_order = kernel, parts, marks_order
        self._path = f"{kernel.spec.job_dir}/segments/{os.urandom(8).hex()}"
        self._stream: BinaryIO | None = None
        self._segments: list[Segment] = []
        self._rows = 0

    def begin_run(self, task: int, position: int) -> None:
        end = self._segments[-1].end if self._segments else 0
        self._segments.append(Segment(task, position, self._path, end, end))

    def write(self, data: bytes, keys: list[bytes], ends: list[int]) -> None:
        """Takes a batch of the job's `Output`."""
        rows, most = data.count(b"\n"), self._kernel.spec.limit.stop
        if self._parts and not self._segments and most is not None and self._parts.rows + rows > most:
            rows = most - self._parts.rows
            data = first_lines(data, rows)
        if rows:
            data = framed(data, keys, ends) if self._marks_order else data
            self.write_piece(self._as_table(data) if self._schema else data, rows)

    def write_piece(self, piece: Piece, rows: int) -> None:
        """Whole lines, or an Arrow table where the layout is `in_batches`."""
        if self._parts and not self._segments:
            self._parts.write(piece, rows)
            return
        data = piece if isinstance(piece, bytes) else as_frame(piece)
        self._stream = self._stream or self._kernel.context.files.create(self._path)
        self._stream.write(data)
        self._segments[-1] = self._segments[-1]._replace(end=self._segments[-1].end + len(data))
        self._rows += rows

    def _as_table(self, data: bytes) -> Piece:
        from mrjob_lelb._io.arrow.schemas import loaded
        from mrjob_lelb._user.tables.schema import table_of, wrapped

        return wrapped(data) if self._marks_order else table_of(data, loaded(self._schema))

    def close(self) -> None:
        if self._stream:
            self._stream.close()
            self._kernel.figures["segments"] = [each for each in self._segments if each.end > each.start]
            self._kernel.tally["rows_in_segments"] += self._rows
