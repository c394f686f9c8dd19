"""Reading a run's result: as bytes for stdout and `cat_output()`, and as values for `Result`."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from functools import cached_property
from itertools import chain
from typing import Any, Callable, Iterator

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import unescape
from mrjob_lelb._io import hive
from mrjob_lelb._io.any_files import AnyFiles
from mrjob_lelb._io.files import Entry, Files, is_uri, visible_files
from mrjob_lelb._io.writing import Output
from mrjob_lelb._io.writing.formats import ARROW_STREAMS
from mrjob_lelb._io.writing.rows import JSON_ROWS, Layout, Piece, Rows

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
        rows = self._reader()
        if self._read_pair:
            return (self._read_pair(line) for data in self._pieces(rows) for line in data.split(b"\n")[:-1])
        self._survey(rows)
        if not self._output.partition_by:
            return (row for piece in self._pieces(rows) for row in rows.values(piece))
        return (row for part, columns in self._partitions() for row in self._widened(rows, part, columns))

    def to_arrow(self) -> Any:
        import pyarrow as pa

        return pa.concat_tables(self.tables()).combine_chunks()

    def tables(self) -> Iterator[Any]:
        """All have one schema, and the first has no rows."""
        import pyarrow as pa

        rows = self._reader()
        self._survey(rows)
        if not self._output.partition_by:
            yield from map(rows.table, chain([rows.empty], self._pieces(rows)))
            return
        for part, columns in self._partitions():
            for table in map(rows.table, chain([rows.empty], self._pieces(rows, [part]))):
                for column in columns:
                    table = table.append_column(column.name, pa.repeat(self._scalar(column), len(table)))
                yield table

    def as_files(self, stem: str, as_table: bool) -> str | None:
        """A path from which another run can read the rows, unless only `tables` keeps their columns.

        A copy, if one is needed, gets `stem` and a suffix.
        """
        output, rows = self._output, self._output.load_rows()
        if output.file_format.keeps_types:
            is_named = is_uri(self._path) or self._parts()[0].name.endswith(output.suffix)
            return self._path if is_named else None
        if output.rows == JSON_ROWS and not output.format:
            with open(f"{stem}.jsonl", "wb") as copy:
                copy.writelines(printed_slices(_FILES, output, self._path))
            return f"{stem}.jsonl"
        has_columns = output.format or (output.rows != Layout().rows and rows.named and rows.names)
        return None if output.format == ARROW_STREAMS or (as_table and has_columns) else self._path

    def _partitions(self) -> Iterator[tuple[Entry, list[hive.Column]]]:
        """Each part with what its directories say, as --hive would read them."""
        parts, depth = self._parts(), len(self._output.partition_by) + 1
        found = [hive.columns_of("/".join(part.path.split("/")[-depth:])) for part in parts]
        return zip(parts, hive.typed(found))

    def _widened(self, rows: Rows, part: Entry, columns: list[hive.Column]) -> Iterator[tuple[Any, ...]]:
        is_text = self._output.file_format.is_text
        values = [column.value if is_text else self._scalar(column).as_py() for column in columns]
        return ((*row, *values) for piece in self._pieces(rows, [part]) for row in rows.values(piece))

    def _scalar(self, column: hive.Column) -> Any:
        from mrjob_lelb._io.arrow.schemas import partition_value

        return partition_value(column, self._stored_schema)

    @cached_property
    def _stored_schema(self) -> Any:
        import pyarrow as pa

        file_format = self._output.file_format
        return (
            pa.schema([]) if file_format.is_text else next(file_format.read(_FILES, self._parts()[0])).schema
        )

    def _parts(self) -> list[Entry]:
        if is_uri(self._path) and not self._path.startswith("s3://"):
            raise LELBError(
                f"{self._path}: the result is on the cluster; to read it here, give the run a file:// output"
            )
        if not _FILES.stat(self._path):
            raise LELBError(f"{self._path}: the result is no longer there")
        return parts_of(_FILES, self._path)

    def _reader(self) -> Rows:
        from mrjob_lelb._io.writing.records import PairRows

        output, parts = self._output, self._parts()
        rows = PairRows(self._read_pair) if self._read_pair else output.load_rows()
        if rows.names and output.partition_by:
            rows.types = [
                kind for name, kind in zip(rows.names, rows.types) if name not in output.partition_by
            ]
        return output.file_format.reader(rows, output.every_header or output.header, _FILES, parts)

    def _survey(self, rows: Rows) -> None:
        if rows.names is None or rows.has_tentative_types:
            rows.survey(self._pieces(rows))

    def _pieces(self, rows: Rows, parts: list[Entry] | None = None) -> Iterator[Piece]:
        """As they travelled: a row of text is on one line."""
        for number, part in enumerate(parts or self._parts()):
            header = self._output.every_header or ("" if number else self._output.header)
            yield from rows.lines_of(
                rows.whole(self._output.file_format.read(_FILES, part, len(unescape(header))))
            )


def parts_of(files: Files, path: str) -> list[Entry]:
    """A result is a directory of parts, or one file."""
    found = files.stat(path)
    return [found] if found and not found.is_dir else visible_files(files, path)


def printed_slices(files: Files, output: Output, path: str) -> Iterator[bytes]:
    """All parts, with one header. As in mrjob, an empty slice ends each part."""
    repeated_header = len(unescape(output.every_header))
    for number, part in enumerate(parts_of(files, path)):
        yield from output.file_format.printed(files, part, output.load_rows, repeated_header if number else 0)
        yield b""


def _remove(directory: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked task may collect its copy of the reader
        shutil.rmtree(directory, ignore_errors=True)
