"""Writing Parquet."""

from __future__ import annotations

import contextlib
from typing import Any, BinaryIO, Iterable

import pyarrow as pa
import pyarrow.parquet as pq

from mrjob_lelb._io.writing.rows import Rows
from mrjob_lelb._io.writing.text import in_batches

_ROW_GROUP_BYTES = 32 << 20


class ParquetWriter:
    """Gathers rows until they make a row group, which is as large as the task's `memory` allows."""

    def __init__(self, stream: BinaryIO, rows: Rows, compression: str, memory: int) -> None:
        self._stream = stream
        self._rows = rows
        self._file = _opened(stream, rows.table(b"").schema, compression)
        self._memory = memory
        self._held: list[Any] = []
        self._held_bytes = 0

    def write(self, data: bytes) -> None:
        for some in in_batches(data, self._memory):
            self.write_table(self._rows.table(some))

    def write_table(self, table: Any) -> None:
        self._held.append(table)
        self._held_bytes += table.nbytes
        if self._held_bytes >= min(self._memory // 8, _ROW_GROUP_BYTES):
            self._flush()

    def close(self) -> None:
        with self._stream:
            self._flush()
            self._file.close()

    def _flush(self) -> None:
        if self._held:
            self._file.write_table(pa.concat_tables(self._held))
        self._held, self._held_bytes = [], 0


def join_files(paths: Iterable[str], stream: BinaryIO, compression: str) -> None:
    """Files that have one schema, as one."""
    with contextlib.ExitStack() as closing:
        joined = None
        for path in paths:
            with open(path, "rb") as source:
                file = pq.ParquetFile(source)
                joined = joined or closing.enter_context(_opened(stream, file.schema_arrow, compression))
                for group in range(file.num_row_groups):
                    joined.write_table(file.read_row_group(group))


def _opened(stream: BinaryIO, schema: Any, compression: str) -> Any:
    return pq.ParquetWriter(stream, schema, compression=compression or "snappy")
