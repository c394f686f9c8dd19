"""Dividing a result's pieces by the values of some columns, which the files then do not hold."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from itertools import groupby
from typing import Any, Iterable, Iterator, Optional, Sequence, Tuple

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._io import tagged
from mrjob_lelb._io.tables import json_rows
from mrjob_lelb._io.writing import Output
from mrjob_lelb._io.writing.records import exact_objects
from mrjob_lelb._io.writing.rows import Piece, Rows, delimited

Values = Tuple[Optional[bytes], ...]  # of the partition columns, as text. None is null.


class Partitioner(ABC):
    """Makes shares of pieces: the rows of one partition each, as bytes that can wait on disk."""

    #: These two write the shares to a partition's file, once they are `loaded`.
    output: Output
    rows: Rows

    @abstractmethod
    def shares(self, pieces: Sequence[Piece], memory: int) -> Iterable[tuple[Values, bytes]]:
        """Each partition's rows stay in order."""

    def loaded(self, shares: Sequence[bytes]) -> Iterable[Piece]:
        return [b"".join(shares)]


def partitioner_of(output: Output, rows: Rows) -> Partitioner:
    """Text needs no pyarrow. Raises where the columns cannot make partitions."""
    if rows.names is not None and set(rows.names) <= set(output.partition_by):
        raise UsageError("--partition-by names every column, which leaves none for the files")
    if not (isinstance(rows.empty, bytes) and output.file_format.is_text):
        return _OfTables(output, rows)
    return _OfFields(output, rows) if output.file_format.has_header else _OfObjects(output, rows)


class _OfText(Partitioner):
    """A share is finished text."""

    def __init__(self, output: Output, rows: Rows) -> None:
        self._whole = rows
        self._names = output.partition_by
        self.output = Output(every_header=output.every_header, compression=output.compression)
        self.rows = self.output.load_rows()

    def shares(self, pieces: Sequence[Piece], memory: int) -> Iterator[tuple[Values, bytes]]:
        for portion in self._whole.portions(b"".join(pieces), memory):
            yield from self._shares_of(portion)

    @abstractmethod
    def _shares_of(self, piece: bytes) -> Iterator[tuple[Values, bytes]]: ...


class _OfFields(_OfText):
    """CSV and TSV, which have no null but the empty field."""

    def __init__(self, output: Output, rows: Rows) -> None:
        super().__init__(output, rows)
        self._separator = output.file_format.separator
        self._places = [
            rows.names.index(name) if rows.names else int(name[len("column") :]) - 1 for name in self._names
        ]

    def _shares_of(self, piece: bytes) -> Iterator[tuple[Values, bytes]]:
        by_values = defaultdict(list)
        falling = sorted(self._places, reverse=True)
        whole: Any = self._whole
        for fields in whole.fields(piece):
            fields += [""] * (falling[0] + 1 - len(fields))
            by_values[tuple([fields[place] for place in self._places])].append(fields)
            for place in falling:
                del fields[place]
        for texts, own in by_values.items():
            values = tuple(text.encode(errors="surrogateescape") or None for text in texts)
            yield values, delimited(own, self._separator)


class _OfObjects(_OfText):
    """JSON lines. A key that a row lacks is null."""

    def _shares_of(self, piece: bytes) -> Iterator[tuple[Values, bytes]]:
        by_values = defaultdict(list)
        for row in exact_objects(self._whole.json_lines(piece)):
            values = tuple([tagged.text_of(json_rows.as_tagged(row.pop(name, None))) for name in self._names])
            by_values[values].append(json_rows.as_json(row))
        for values, own in by_values.items():
            yield values, "\n".join([*own, ""]).encode(errors="backslashreplace")


class _OfTables(Partitioner):
    """A share is an Arrow stream."""

    def __init__(self, output: Output, rows: Rows) -> None:
        import pyarrow as pa

        from mrjob_lelb._io.arrow import schemas
        from mrjob_lelb._io.writing.typed import TypedRows

        self._whole = rows
        self._keeps_types = output.file_format.keeps_types
        schema, names = rows.table(rows.empty).schema, list(rows.names or ())
        self._places = [names.index(name) for name in output.partition_by]
        self._others = [place for place in range(len(names)) if place not in self._places]
        self._keys = pa.schema([schema.field(place).with_name(names[place]) for place in self._places])
        for field in self._keys:
            if pa.types.is_nested(field.type):
                raise UsageError(f"--partition-by {field.name}: {field.type} cannot name a directory")
        kept = pa.schema([schema.field(place) for place in self._others], schema.metadata)
        self.output = output._replace(partition_by=())
        self.rows = TypedRows(schemas.serialised(schemas.with_partitions(kept, self._keys)))

    def shares(self, pieces: Sequence[Piece], memory: int) -> Iterator[tuple[Values, bytes]]:
        from mrjob_lelb._io.arrow.arrays import packed, without_dictionaries

        if isinstance(self._whole.empty, bytes):
            pieces = list(map(self._whole.table, self._whole.portions(b"".join(pieces), memory)))
        for table in _joined(map(without_dictionaries, pieces)):
            most = len(table) * (memory // 128) // (table.nbytes + 1) + 1
            for values, own in self._grouped(table):
                for start in range(0, len(own), most):
                    yield values, bytes(packed(own.slice(start, most)))

    def loaded(self, shares: Sequence[bytes]) -> Iterable[Piece]:
        from mrjob_lelb._io.arrow.arrays import unpacked

        return _joined(map(unpacked, shares))

    def _grouped(self, table: Any) -> Iterator[tuple[Values, Any]]:
        import pyarrow as pa
        import pyarrow.compute as pc

        from mrjob_lelb._io.arrow.text import texts
        from mrjob_lelb._io.writing.typed import conformed

        keys = table.select(self._places)
        columns = [
            texts(each) for each in (conformed(keys, self._keys) if self._keeps_types else keys).columns
        ]
        numbers = pa.repeat(0, len(table))  # of the partitions, in the order in which they appear
        for column in columns:
            own = column.dictionary_encode(null_encoding="encode").indices
            numbers = (
                pc.add(pc.multiply(numbers.cast(pa.int64()), len(table)), own).dictionary_encode().indices
            )
        order = pc.sort_indices(numbers)
        ends = pc.run_end_encode(numbers.take(order)).run_ends.to_pylist()
        starts = [0, *ends[:-1]]
        firsts = order.take(starts)
        rest = table.select(self._others).take(order)
        for start, end, *values in zip(starts, ends, *(each.take(firsts).to_pylist() for each in columns)):
            yield tuple(values), rest.slice(start, end - start)


def _joined(tables: Iterable[Any]) -> Iterator[Any]:
    """Neighbours that have one schema become one table, with one chunk in each column."""
    import pyarrow as pa

    return (
        pa.concat_tables(alike).combine_chunks() for _, alike in groupby(tables, lambda each: each.schema)
    )
