"""Writing Parquet."""

from __future__ import annotations

from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from mrjob_lelb._io.writing.rows import Rows

_ROW_GROUP_BYTES = 32 << 20


class ParquetWriter:
    """Gathers rows until they make a row group, which is as large as the task's `memory` allows."""

    def __init__(self, stream: BinaryIO, rows: Rows, compression: str, memory: int) -> None:
        self._stream = stream
        self._rows = rows
        self._file = pq.ParquetWriter(stream, rows.table(b"").schema, compression=compression or "snappy")
        self._group_bytes = min(memory // 8, _ROW_GROUP_BYTES)
        self._held: list[Any] = []
        self._held_bytes = 0

    def write(self, data: bytes) -> None:
        if data:
            self.write_table(self._rows.table(data))

    def write_table(self, table: Any) -> None:
        self._held.append(table)
        self._held_bytes += table.nbytes
        if self._held_bytes >= self._group_bytes:
            self._flush()

    def close(self) -> None:
        with self._stream:
            self._flush()
            self._file.close()

    def _flush(self) -> None:
        if self._held:
            self._file.write_table(pa.concat_tables(self._held))
        self._held, self._held_bytes = [], 0
