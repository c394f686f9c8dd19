"""Parquet, which pyarrow reads as Arrow batches. A place in such a file is a row's number."""

from __future__ import annotations

import contextlib
import io
import json
import os
from itertools import accumulate
from typing import Any, BinaryIO, Iterable, Iterator, NamedTuple, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from mrjob_lelb._core.errors import DamagedFileError, DataError, LELBError
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import Array, ArrowTable, packed, unpacked, without_dictionaries
from mrjob_lelb._io.arrow.schemas import Schema
from mrjob_lelb._io.arrow.text import python_values
from mrjob_lelb._io.codecs import naming_faults
from mrjob_lelb._io.files import Files, renames_by_copying
from mrjob_lelb._io.formats import Format
from mrjob_lelb._io.splits import ARROW, Chunk, Source, Span

_BUFFER_BYTES = 1 << 16  # for each column. Without one, a row group is read at once.
_FAR_BUFFER_BYTES, _ALL_FAR_BUFFERS = 1 << 20, 16 << 20  # an object store takes a request for each
_MANY_GROUPS = 16
_WINDOW_BYTES_FOR_A_GROUP = 1 << 16
_INDEX_BYTES = 4
_SIGNATURE_BYTES = 28
_SHORT_TEXT = 16  # bytes. Such texts need not be measured one by one.
_MOST_UNORDERED_CATEGORIES = 1000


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
    """A span has the row groups whose middle lies in it. Text columns may come with a dictionary."""

    in_batches = True

    def __init__(self, schema: str = "") -> None:
        """`schema` has the columns to read, and the types to give them. Default: the file's own."""
        self._schema = schema

    def inspect(self, files: Files, source: Source) -> Source:
        with naming_faults(source.name), files.open(source.path) as stream, _naming_faults(source):
            file = _File(stream, source, "")
            if file.is_signed():  # pyarrow would abort the process at a look at an encrypted column
                raise pa.ArrowInvalid("it has encrypted columns")
            if not len(file.schema):
                raise LELBError(f"{source.name}: it has no columns")
            schema = schemas.serialised(file.with_categories())
            return source._replace(rows=sum(group.rows for group in file.groups), settings={"schema": schema})

    def read(self, stream: BinaryIO, source: Source, span: Span, size: int) -> Iterator[Chunk]:
        with _naming_faults(source):
            file = _File(stream, source, self._schema)
            for group in file.groups:
                if span.start <= (group.start + group.end) // 2 < span.end:
                    for first_row, batch in file.batches_of(group, size):
                        yield Chunk(span.source, first_row, packed(batch), ARROW)

    def sample(self, stream: BinaryIO, source: Source, windows: Sequence[Span], size: int) -> Iterator[Chunk]:
        """A group is decoded from its start. Where there are many, that start stands for all of it."""
        with _naming_faults(source):
            file = _File(stream, source, self._schema)
            wanted = {group: rows for group in file.groups if (rows := _rows_in(group, windows))}
            if len(file.groups) >= _MANY_GROUPS:
                most = max(sum(each.end - each.start for each in windows) // _WINDOW_BYTES_FOR_A_GROUP, 2)
                wanted = _moved_to_starts(wanted, most)
            for group, ranges in wanted.items():
                for first_row, batch in file.batches_of(group, size, ranges[-1].stop):
                    start = first_row - group.first_row
                    for each in ranges:
                        first, end = max(each.start - start, 0), min(each.stop - start, len(batch))
                        if first < end:
                            window = packed(without_dictionaries(batch[first:end]))
                            yield Chunk(windows[0].source, first_row + first, window, ARROW)

    def row_bytes(self, files: Files, source: Source) -> float:
        return source.size / max(source.rows, 1)

    def values(self, source: Source, chunk: Chunk) -> Iterable[Any]:
        table = without_dictionaries(unpacked(chunk.data))
        names = table.column_names
        return [dict(zip(names, row)) for row in zip(*map(python_values, table.columns))]

    def places(self, files: Files, source: Source, offsets: Sequence[int]) -> list[str]:
        return [f"{source.name}, row {offset + 1:,}" for offset in offsets]


class _File:
    """An open file, of which only the columns of `schema` are read."""

    def __init__(self, stream: BinaryIO, source: Source, schema: str) -> None:
        self._name, self._is_far = source.name, renames_by_copying(source.path)
        self._stream = pa.PythonFile(_Sized(stream, source), "r")
        file = self._opened()
        self._metadata, own = file.metadata, file.schema_arrow
        #: The Parquet columns below each of the file's own: several for a struct or a map.
        self._leaves = [
            range(start, end) for start, end in _pairs(accumulate(map(_leaf_count, own.types), initial=0))
        ]
        #: What its directories say. A column that the file has itself is read from there.
        self._constants = {
            column.name: schemas.partition_value(column, own)
            for column in source.partition
            if column.name not in own.names
        }
        self.schema = schemas.loaded(schema) if schema else self._described(own)
        stored_names = [name for name in self.schema.names if name not in self._constants]
        self._places = schemas.places_in(own.names, stored_names)
        described = [self._metadata.row_group(n) for n in range(file.num_row_groups)]
        rows = [0, *accumulate(group.num_rows for group in described)]
        weights = [0, *accumulate(group.total_byte_size + 1 for group in described)]
        # Each group gets a byte at least, so each has a middle.
        spare = source.size - len(described)
        edges = [n + spare * weight // max(weights[-1], 1) for n, weight in enumerate(weights)]
        self.groups = [
            _Group(n, rows[n], rows[n + 1] - rows[n], edges[n], edges[n + 1]) for n in range(len(described))
        ]

    def is_signed(self) -> bool:
        """Whether its footer is followed by a signature, as in a file that has encrypted columns."""
        footer_bytes = int.from_bytes(self._stream.read_at(4, self._stream.size() - 8), "little")
        return bool(footer_bytes - self._metadata.serialized_size == _SIGNATURE_BYTES)

    def with_categories(self) -> Schema:
        """The schema, with the dictionaries of the first row group. Their order is a part of the type."""
        schema, group = self.schema, next((group for group in self.groups if group.rows), None)
        for place, field in enumerate(schema):
            if group and types.is_dictionary(field.type) and schemas.is_string(field.type.value_type):
                first = next(
                    self._opened().reader.iter_batches(1, [group.number], list(self._leaves[place]), False)
                )
                values = first.column(0).dictionary
                if field.type.ordered or len(values) <= _MOST_UNORDERED_CATEGORIES:
                    schema = schema.set(
                        place, field.with_metadata({schemas.CATEGORIES: json.dumps(values.to_pylist())})
                    )
        return schema

    def batches_of(
        self, group: _Group, size: int, most_rows: int | None = None
    ) -> Iterator[tuple[int, ArrowTable]]:
        """Batches of about `size` bytes once they are decoded, each with the number of its first row."""
        if not group.rows:
            return
        leaves = [leaf for place in sorted(self._places) for leaf in self._leaves[place]]
        stored = [self._metadata.row_group(group.number).column(leaf) for leaf in leaves]
        # A few stored bytes may stand for any length of text. So it is measured before it is decoded.
        coded = [leaf for leaf, column in zip(leaves, stored) if _is_coded_text(column)]
        row_bytes = (
            sum(max(each.total_uncompressed_size, 8 * each.num_values) for each in stored) / group.rows
        )
        row_bytes += sum(8 + len(str(value)) for value in self._constants.values())
        wanted = min(most_rows or group.rows, group.rows)
        at_once = min(max(int(size / max(row_bytes, 1)), 1), wanted)
        done = 0
        for read in self._opened(coded, len(leaves)).reader.iter_batches(
            at_once, [group.number], leaves, False
        ):
            for batch in _cut_to_size(read, size):
                yield group.first_row + done, self._conformed(batch)
                done += len(batch)
            if most_rows and done >= wanted:
                return
        if done != group.rows:
            raise pa.ArrowInvalid("a row group has fewer rows than it says")

    def _opened(self, coded: Sequence[int] = (), columns: int = 0) -> Any:
        wanted = min(_FAR_BUFFER_BYTES, _ALL_FAR_BUFFERS // columns) if columns and self._is_far else 0
        return pq.ParquetFile(
            self._stream,
            metadata=getattr(self, "_metadata", None),
            read_dictionary=list(coded),
            buffer_size=max(wanted, _BUFFER_BYTES),
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # as in Spark. Nanoseconds reach only the year 2262.
        )

    def _described(self, own: Schema) -> Schema:
        """With what pyarrow leaves out of a column's type, and with no metadata but Spark's."""
        metadata = own.metadata or {}
        geometries = json.loads(metadata.get(b"geo", "{}")).get("columns", {})
        fields = []
        for field, leaves in zip(own, self._leaves):
            leaf = self._metadata.schema.column(leaves.start)
            logical = json.loads(leaf.logical_type.to_json()) if not types.is_nested(field.type) else {}
            field = field.remove_metadata()
            if logical.get("Type") == "Interval":
                field = field.with_type(schemas.INTERVAL)
            noted = (
                {schemas.GEOMETRY: json.dumps(logical)}
                if logical.get("Type") in ("Geometry", "Geography")
                else {}
            )
            if field.name in geometries:  # without what holds only for this file's rows
                entry = {
                    name: value
                    for name, value in geometries[field.name].items()
                    if name not in ("bbox", "covering")
                }
                noted[schemas.GEOPARQUET] = json.dumps({**entry, "geometry_types": []})
            fields.append(field.with_metadata(noted) if noted else field)
        fields += [pa.field(name, value.type) for name, value in self._constants.items()]
        of_spark = {key: value for key, value in metadata.items() if key.startswith(b"org.apache.spark.")}
        schema = pa.schema(fields, of_spark)
        return schemas.with_other_columns(schema) if self._constants else schema

    def _conformed(self, batch: ArrowTable) -> ArrowTable:
        by_place = dict(zip(sorted(self._places), batch.columns))
        stored = map(by_place.__getitem__, self._places)
        columns = []
        for field in self.schema:
            constant, kind = self._constants.get(field.name), schemas.plain_type(field.type)
            column = next(stored) if constant is None else pa.repeat(constant, len(batch))
            try:
                keeps_dictionary = types.is_dictionary(column.type) and column.type.value_type == kind
                columns.append(column if keeps_dictionary else schemas.cast_exactly(column, kind))
            except pa.ArrowInvalid as error:
                raise DataError(
                    f"{self._name}: the column {field.name!r} is {column.type} here, and a value "
                    f"does not fit {kind}, which the other files need: {error}"
                ) from None
        return pa.table(columns, names=self.schema.names)


def _pairs(edges: Iterable[int]) -> Iterator[tuple[int, int]]:
    listed = list(edges)
    return zip(listed, listed[1:])


def _leaf_count(kind: Any) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_leaf_count(kind.field(place).type) for place in range(kind.num_fields)) or 1


def _is_coded_text(column: Any) -> bool:
    """Whether a column's pages in one row group are mostly indices into a dictionary of texts."""
    if column.physical_type != "BYTE_ARRAY" or not any("DICTIONARY" in name for name in column.encodings):
        return False
    dictionary = column.data_page_offset - (column.dictionary_page_offset or column.data_page_offset)
    return bool(column.total_compressed_size - dictionary <= _INDEX_BYTES * column.num_values + _BUFFER_BYTES)


def _cut_to_size(batch: ArrowTable, size: int) -> Iterator[ArrowTable]:
    pieces = min(sum(map(_decoded_bytes, batch.columns)) // (2 * size) + 1, len(batch))
    if pieces < 2:
        yield batch
        return
    for start, end in _pairs(len(batch) * piece // pieces for piece in range(pieces + 1)):
        yield from _cut_to_size(batch[start:end], size)


def _decoded_bytes(column: Array) -> int:
    kind = column.type
    if types.is_dictionary(kind) and schemas.is_bytes(kind.value_type):
        lengths = pc.binary_length(column.dictionary)
        longest = pc.max(lengths).as_py() or 0
        return int(
            longest * len(column)
            if longest <= _SHORT_TEXT
            else pc.sum(lengths.take(column.indices)).as_py() or 0
        )
    if types.is_struct(kind):
        return sum(map(_decoded_bytes, column.flatten()))
    if types.is_map(kind):
        return _decoded_bytes(column.values[column.offsets[0].as_py() : column.offsets[-1].as_py()])
    return _decoded_bytes(column.flatten()) if types.is_nested(kind) else int(column.nbytes)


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
def _naming_faults(source: Source) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = str(error).partition("\n")[0]
        if "crypt" in cause.lower():
            raise DamagedFileError(
                f"{source.name}: the Parquet file is encrypted; decrypt it first"
            ) from None
        raise DamagedFileError(f"{source.name}: the Parquet file is cut short or damaged: {cause}") from None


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
