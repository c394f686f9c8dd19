"""A run's result as Python values, for `Result.rows` and `Result.to_arrow`."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from dataclasses import replace
from io import BytesIO
from typing import Any, Callable, Iterator

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import unescape
from mrjob_lelb._io.any_files import AnyFiles
from mrjob_lelb._io.files import Entry, Files, is_uri, read_file
from mrjob_lelb._io.writing import Output
from mrjob_lelb._io.writing.read_back import part_slices, parts_of, whole_lines
from mrjob_lelb._io.writing.rows import Rows
from mrjob_lelb._io.writing.text import SEPARATORS

_FILES: Files = AnyFiles()


class ResultReader:
    """Reads a directory of parts, or one file, as often as it is asked to."""

    def __init__(
        self, path: str, output: Output, read_pair: Callable[[bytes], tuple[Any, Any]] | None
    ) -> None:
        self._path = path
        self._output = output
        self._read_pair = None if output.format else read_pair

    def keep(self) -> str:
        """Move parts out of the scratch space, to where they last as long as this reader. Return where."""
        directory = tempfile.mkdtemp(prefix="mrjob-lelb-result-")
        weakref.finalize(self, _remove, directory, os.getpid())
        self._path = shutil.move(self._path, directory)
        return self._path

    def rows(self) -> Iterator[tuple[Any, ...]]:
        if self._output.format == "parquet":
            batches = (batch for file in self._parquet_files() for batch in file.iter_batches())
            return (
                row for batch in batches for row in zip(*(column.to_pylist() for column in batch.columns))
            )
        rows = self._rows()
        if self._read_pair:
            return (self._read_pair(line) for data in self._lines(rows) for line in data.split(b"\n")[:-1])
        self._survey(rows)
        return (row for data in self._lines(rows) for row in rows.values(data))

    def to_arrow(self) -> Any:
        import pyarrow as pa

        if self._output.format == "parquet":
            return pa.concat_tables([file.read() for file in self._parquet_files()])
        rows = self._rows()
        self._survey(rows)
        return pa.concat_tables([rows.table(b""), *map(rows.table, self._lines(rows))]).combine_chunks()

    def _parts(self) -> list[Entry]:
        if is_uri(self._path) and not self._path.startswith("s3://"):
            raise LELBError(
                f"{self._path}: the result is on the cluster; to read it here, give the run a file:// output"
            )
        if not _FILES.stat(self._path):
            raise LELBError(f"{self._path}: the result is no longer there")
        return parts_of(_FILES, self._path)

    def _parquet_files(self) -> Iterator[Any]:
        import pyarrow.parquet as pq

        parts = self._parts()
        return (
            pq.ParquetFile(BytesIO(read_file(_FILES, p.path)) if is_uri(p.path) else p.path) for p in parts
        )

    def _rows(self) -> Rows:
        """What reads the lines of the files, which a format has changed from those of the tasks."""
        from mrjob_lelb._io.tables import Table
        from mrjob_lelb._io.writing.records import JSONRows, PairRows
        from mrjob_lelb._io.writing.tables import TableRows

        self._parts()  # so that an error comes at once
        output = self._output
        if not output.format:
            return PairRows(self._read_pair) if self._read_pair else output.load_rows()
        if output.format == "jsonl":
            return JSONRows()
        table = Table("csv", SEPARATORS[output.format].encode())
        header = unescape(output.every_header or output.header)[:-1]
        names = [name.decode(errors="surrogateescape") for name in table.fields(header)] if header else []
        return TableRows(replace(table, names=names).to_json(), output.load_rows().types)

    def _survey(self, rows: Rows) -> None:
        if rows.names is None:
            rows.survey(self._lines(rows))

    def _lines(self, rows: Rows) -> Iterator[bytes]:
        """Each row on one line, as it travelled."""
        for number, part in enumerate(self._parts()):
            header = self._output.every_header or ("" if number else self._output.header)
            skip = len(unescape(header))
            yield from rows.lines_of(whole_lines(part_slices(_FILES, part, skip)))


def _remove(directory: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked task may collect its copy of the reader
        shutil.rmtree(directory, ignore_errors=True)
