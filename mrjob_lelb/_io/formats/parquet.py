"""Parquet, which pyarrow reads. A place in such a file is a row's number."""

from __future__ import annotations

import contextlib
import io
import os
from itertools import accumulate, groupby
from typing import Any, BinaryIO, Iterable, Iterator, NamedTuple, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from mrjob_lelb._core.errors import DataError, LELBError
from mrjob_lelb._io.codecs import naming_faults
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import Format
from mrjob_lelb._io.splits import Chunk, Source, Span
from mrjob_lelb._io.tables import Table, typed

_FIRST_ROWS = 64  # they show how large a row is once it is decoded
_BUFFER_BYTES = 1 << 16  # for each column. Without one, a row group is read at once.
_MANY_GROUPS = 16
_WINDOW_BYTES_FOR_A_GROUP = 1 << 16


class _Group(NamedTuple):
    """A row group, and its share of the file's bytes."""

    number: int
    first_row: int
    rows: int
    start: int
    end: int

    def row_at(self, offset: int) -> int:
        """As if its rows lay evenly over its bytes."""
        return self.rows * (min(max(offset, self.start), self.end) - self.start) // (self.end - self.start)


class Parquet(Format):
    """A span has the row groups whose middle lies in it. Rows travel as the CSV lines of `typed`."""

    needs_pyarrow = True

    def __init__(self, schema: str = "", only_fields: Sequence[int] = ()) -> None:
        self._schema = schema

    def inspect(self, files: Files, source: Source) -> Source:
        with _opened(files, source) as file:
            typed.check(file.schema, source.name)
            rows = sum(group.rows for group in file.groups)
            return source._replace(rows=rows, settings={"schema": typed.serialised(file.schema)})

    def table(self, files: Files, sources: Sequence[Source]) -> Table:
        common = typed.loaded(sources[0].settings["schema"])
        for source in sources:
            schema = typed.loaded(source.settings["schema"])
            try:
                if schema.names != common.names:
                    raise pa.ArrowInvalid("their names or their order")
                common = common if schema.equals(common) else typed.widened(common, schema)
            except pa.ArrowException as error:
                message = f"its columns differ from those of {sources[0].name}: {error}"
                raise LELBError(f"{source.name}: {message}") from None
        return typed.table_of(common)

    def read(self, stream: BinaryIO, source: Source, span: Span, size: int) -> Iterator[Chunk]:
        with _naming_faults(source):
            file = _File(stream, source)
            for first_row, batch in file.batches_in(span, size // 2):  # numbers grow as text
                yield file.chunk(span.source, first_row, batch)

    def sample(self, stream: BinaryIO, source: Source, windows: Sequence[Span], size: int) -> Iterator[Chunk]:
        """A group is decoded from its start. Where there are many, that start stands for all of it."""
        with _naming_faults(source):
            file = _File(stream, source)
            wanted = {group: rows for group in file.groups if (rows := _rows_in(group, windows))}
            if len(file.groups) >= _MANY_GROUPS:
                most = max(sum(each.end - each.start for each in windows) // _WINDOW_BYTES_FOR_A_GROUP, 2)
                wanted = _moved_to_starts(wanted, most)
            for group, ranges in wanted.items():
                for first_row, batch in file.batches_of(group, size // 2):
                    start = first_row - group.first_row
                    for each in ranges:
                        first, end = max(each.start - start, 0), min(each.stop - start, len(batch))
                        if first < end:
                            yield file.chunk(windows[0].source, first_row + first, batch[first:end])
                    if start + len(batch) >= ranges[-1].stop:
                        break

    def row_bytes(self, files: Files, source: Source) -> float:
        return source.size / max(source.rows, 1)

    def values(self, source: Source, chunk: Chunk) -> Iterable[Any]:
        rows: list[Any] = typed.from_lines(chunk.data, typed.loaded(source.settings["schema"])).to_pylist()
        return rows

    def places(self, files: Files, source: Source, offsets: Sequence[int]) -> list[str]:
        return [f"{source.name}, row {offset + 1:,}" for offset in offsets]


def record_batches(
    files: Files, sources: Sequence[Source], spans: Sequence[Span], size: int
) -> Iterator[Any]:
    """The rows of the spans as Arrow decodes them, about `size` bytes at a time, in their table's types."""
    for number, own in groupby(spans, lambda span: span.source):
        with _opened(files, sources[number]) as file:
            for span in own:
                yield from (batch for _, batch in file.batches_in(span, size))


class _File:
    """An open file, of which only the source's `fields` are read, if it names any."""

    def __init__(self, stream: BinaryIO, source: Source) -> None:
        sized = pa.PythonFile(_Sized(stream, source), "r")
        self._file = pq.ParquetFile(
            sized, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        common = source.settings.get("schema")
        self.schema = typed.loaded(common) if common else self._file.schema_arrow
        names = self.schema.names
        self._places = [at - 1 for at in source.settings.get("only_fields", ()) if at <= len(names)]
        if "only_fields" not in source.settings or len(set(names)) < len(names) or "." in "".join(names):
            self._places = list(range(len(names)))  # pyarrow picks columns by name, and reads a dot as a path
        self._places = self._places or [0]
        described = [self._file.metadata.row_group(n) for n in range(self._file.num_row_groups)]
        rows = [0, *accumulate(group.num_rows for group in described)]
        weights = [0, *accumulate(group.total_byte_size + 1 for group in described)]
        # Each group gets a byte at least, so each has a middle.
        spare = source.size - len(described)
        edges = [n + spare * weight // max(weights[-1], 1) for n, weight in enumerate(weights)]
        self.groups = [
            _Group(n, rows[n], rows[n + 1] - rows[n], edges[n], edges[n + 1]) for n in range(len(described))
        ]
        self._row_bytes = 0.0

    def batches_in(self, span: Span, size: int) -> Iterator[tuple[int, Any]]:
        for group in self.groups:
            if span.start <= (group.start + group.end) // 2 < span.end:
                yield from self.batches_of(group, size)

    def batches_of(self, group: _Group, size: int) -> Iterator[tuple[int, Any]]:
        """Each batch, with the number of its first row."""
        if not group.rows:
            return
        if not self._row_bytes:
            first = next(self._decoded(group, _FIRST_ROWS))
            self._row_bytes = max(first.nbytes / len(first), 1)
        stored = self._file.metadata.row_group(group.number).total_byte_size / group.rows
        row_bytes = max(self._row_bytes, stored * len(self._places) / len(self.schema))
        schema = pa.schema([self.schema.field(place) for place in self._places], self.schema.metadata)
        first_row = group.first_row
        for batch in self._decoded(group, max(int(size / row_bytes), 1)):
            yield first_row, batch if batch.schema.equals(schema) else batch.cast(schema)
            first_row += len(batch)
        if first_row != group.first_row + group.rows:
            raise pa.ArrowInvalid("a row group has fewer rows than it says")

    def chunk(self, source: int, first_row: int, batch: Any) -> Chunk:
        columns = [None] * len(self.schema)
        for place, column in zip(self._places, batch.columns):
            columns[place] = column
        return Chunk(source, first_row, typed.joined_as_lines(columns), "rows")

    def _decoded(self, group: _Group, rows: int) -> Iterator[Any]:
        names = self.schema.names
        wanted = [names[place] for place in self._places] if len(self._places) < len(names) else None
        batches: Iterator[Any] = self._file.iter_batches(rows, [group.number], wanted, use_threads=False)
        return batches


def _rows_in(group: _Group, windows: Sequence[Span]) -> list[range]:
    near = (each for each in windows if each.start < group.end and each.end > group.start)
    ranges = (range(group.row_at(each.start), group.row_at(each.end)) for each in near)
    return sorted(filter(None, ranges), key=lambda rows: rows.start)


def _moved_to_starts(wanted: dict[_Group, list[range]], most_groups: int) -> dict[_Group, list[range]]:
    """As many rows, from the starts of fewer groups. A sample that has most rows stays as it is."""
    rows = sum(len(each) for ranges in wanted.values() for each in ranges)
    if rows * 4 >= sum(group.rows for group in wanted):
        return wanted
    chosen = list(wanted)[:: -(-len(wanted) // most_groups)]
    return {group: [range(-(-rows // len(chosen)))] for group in chosen}


@contextlib.contextmanager
def _opened(files: Files, source: Source) -> Iterator[_File]:
    with naming_faults(source.name), files.open(source.path) as stream, _naming_faults(source):
        yield _File(stream, source)


@contextlib.contextmanager
def _naming_faults(source: Source) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = str(error).partition("\n")[0]
        if "crypt" in cause.lower():
            raise DataError(f"{source.name}: the Parquet file is encrypted; decrypt it first") from None
        raise DataError(f"{source.name}: the Parquet file is cut short or damaged: {cause}") from None


class _Sized(io.RawIOBase):
    """A stream that can seek from its end, which Hadoop's cannot. Its errors do not pass for Arrow's."""

    def __init__(self, stream: BinaryIO, source: Source) -> None:
        self._stream = stream
        self._source = source

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._stream.seek(offset + self._source.size if whence == os.SEEK_END else offset)

    def tell(self) -> int:
        return self._stream.tell()

    def read(self, size: int = -1) -> bytes:
        with naming_faults(self._source.name):
            return self._stream.read(size)
