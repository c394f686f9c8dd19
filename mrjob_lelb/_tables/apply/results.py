"""What the function returns, as one table.

Results are gathered into pieces, each with the schema that holds its own groups. Such a schema is
*witnessed*: it names the group that gave it its columns, and for each column the group that gave it its type.
Whoever brings two together, in a task or in the driver, can so name both groups if they disagree.
"""

from __future__ import annotations

import contextlib
import functools
from itertools import groupby
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import escape, shorten, unescape
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import Array, ArrowTable, DataType, concatenated, counting, unchunked
from mrjob_lelb._io.arrow.schemas import Schema
from mrjob_lelb._io.arrow.text import csv_lines
from mrjob_lelb._io.quoting import restored
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.writing.rows import Layout
from mrjob_lelb._io.writing.typed import TypedRows
from mrjob_lelb._tables.apply.reading import first_refused
from mrjob_lelb._tables.keys import readable

#: A piece's first column: its group's key and a row number, by which the driver restores key order.
RANK = "\0rank"
_NUMBER_BYTES = 8
_WITNESS, _IS_EMPTY = b"group", b"empty"


class Returned(NamedTuple):
    """What the function gave for one group."""

    key: bytes
    row: int  # of the input, where the key's values are
    columns: dict[str, Array]


def group_name(key: bytes) -> str:
    return repr(shorten(readable(key)))


def piece_of(returned: Sequence[Returned], keys: ArrowTable, declared: Schema | None) -> ArrowTable:
    """`keys` has the key columns of the input."""
    alike = groupby(returned, lambda each: [(name, own.type) for name, own in each.columns.items()])
    tables = [_table_of(list(some), keys) for _, some in alike]
    schema = agreed(table.schema for table in tables) if declared is None else declared
    piece = pa.concat_tables([conformed_to(schema, table) for table in tables]).combine_chunks()
    numbers = counting(len(piece)).view(pa.binary(_NUMBER_BYTES)).cast(pa.binary())
    ranks = concatenated(pc.binary_slice(unchunked(piece[0]), 0, -_NUMBER_BYTES), pc.binary_reverse(numbers))
    return piece.set_column(0, RANK, ranks)


def _table_of(returned: Sequence[Returned], keys: ArrowTable) -> ArrowTable:
    """Of groups whose results have the same columns and types."""
    first = returned[0]
    own = {name: pa.concat_arrays([each.columns[name] for each in returned]) for name in first.columns}
    lengths = [len(next(iter(each.columns.values()))) for each in returned]
    ends = pc.cumulative_sum(pa.array([0, *lengths], pa.int32()))
    groups = pc.list_parent_indices(pa.ListArray.from_arrays(ends, pa.nulls(sum(lengths))))
    rows = pa.array([each.row for each in returned], pa.int64()).take(groups)
    columns = {**{name: keys[name].take(rows) for name in keys.column_names if name not in own}, **own}
    witness = {_WITNESS: first.key.hex()}
    fields = [pa.field(name, column.type, metadata=witness) for name, column in columns.items()]
    ranks = pa.array([each.key + bytes(_NUMBER_BYTES) for each in returned], pa.binary()).take(groups)
    about = witness if len(groups) else {**witness, _IS_EMPTY: "1"}
    return pa.table([ranks, *columns.values()], schema=pa.schema([(RANK, pa.binary()), *fields], about))


def agreed(witnessed: Iterable[Schema]) -> Schema | None:
    """The schema that holds them all, in the column order of the first group in key order.

    A result with no rows has types by chance. It counts only if there is no other.
    """
    own = (each.remove(0) if each.names[0] == RANK else each for each in witnessed)
    ordered = sorted(own, key=lambda each: (_IS_EMPTY in each.metadata, _witness(each)))
    filled = [each for each in ordered if _IS_EMPTY not in each.metadata]
    return functools.reduce(_widened, filled or ordered[:1]) if ordered else None


def _widened(schema: Schema, other: Schema) -> Schema:
    _check_names(schema, other)
    for place, field in enumerate(schema):
        others = other.field(field.name)
        kind = schemas.common_type(field.type, others.type) or _with_floats_inside(field.type, others.type)
        if kind is None:
            raise DataError(
                f"the results disagree: the column {field.name!r} is {field.type} for {_origin(field)}, "
                f"and {others.type} for {_origin(others)}"
            )
        if kind != field.type:
            schema = schema.set(place, others.with_type(kind))
    return schema


def _with_floats_inside(one: DataType, other: DataType) -> DataType | None:
    """As for `[1]` and `[0.5]`. The cast refuses an integer that it would round, but no decimal."""
    with contextlib.suppress(pa.ArrowException):
        if pa.types.is_nested(one) and "decimal" not in f"{one}{other}":
            both = [pa.schema([("", one)]), pa.schema([("", other)])]
            return pa.unify_schemas(both, promote_options="permissive").types[0]
    return None


def _check_names(schema: Schema, other: Schema) -> None:
    for one, another in ((schema, other), (other, schema)):
        if extra := [name for name in one.names if name != RANK and name not in another.names]:
            raise DataError(
                f"the results disagree: {_origin(one)} has a column {extra[0]!r}, "
                f"which {_origin(another)} lacks"
            )


def conformed_to(schema: Schema, piece: ArrowTable) -> ArrowTable:
    """The piece's ranks, and its columns in the order and the types of `schema`."""
    whole = schema.insert(0, piece.field(0))
    if not len(piece):
        return pa.table([pa.nulls(0, kind) for kind in whole.types], schema=whole)
    _check_names(schema, piece.schema)
    return pa.table([piece[0], *(_cast(piece, field) for field in schema)], schema=whole)


def _cast(piece: ArrowTable, field: Any) -> Array:
    def cast(column: Array) -> Array:
        if column.null_count and not field.nullable:
            raise ValueError("it is null")
        try:
            return schemas.cast_exactly(column, field.type)
        except (pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise ValueError(error) from None

    column = piece[field.name]
    try:
        return cast(column)
    except ValueError:
        row = first_refused(cast, column)
    key, value = piece[0][row].as_py()[:-_NUMBER_BYTES], shorten(str(column[row]).encode(errors="replace"))
    kind = f"{field.type}{'' if field.nullable else ' not null'}"
    raise DataError(
        f"the results disagree: the column {field.name!r} is {kind} "
        f"for {_origin(field)}, which cannot hold the value {value} of the group {group_name(key)}"
    )


def _witness(witnessed: Any) -> bytes:
    return bytes.fromhex((witnessed.metadata or {}).get(_WITNESS, b"").decode())


def _origin(witnessed: Any) -> str:
    key = _witness(witnessed)
    return f"the group {group_name(key)}" if key else "the declared schema"


def layout_of(schema: Schema, table: Table, lacks_columns: bool) -> Layout:
    """The result is written as the input was."""
    separator = "" if table.is_json else escape(table.separator)
    own = "parquet" if table.schema else {"": "jsonl", escape(b"\t"): "tsv"}.get(separator, "csv")
    settings = {"schema": schemas.serialised(schema), "separator": separator, "lacks_columns": lacks_columns}
    return Layout(f"{__name__}:ResultRows", settings, in_batches=True, file_format=own)


def header_of(schema: Schema, table: Table) -> bytes:
    if table.is_json or not table.names:
        return b""
    return restored(csv_lines(pa.table([[name] for name in schema.names], schema.names), table.separator))


class ResultRows(TypedRows):
    """Pieces that tasks have left, each with a schema of its own. No `separator` stands for JSON lines."""

    def __init__(self, schema: str, separator: str, lacks_columns: bool) -> None:
        self.lacks_columns = lacks_columns
        self._witnessed, self._separator = schemas.loaded(schema), unescape(separator)
        plain = self._witnessed
        if _witness(plain):
            plain = pa.schema([field.remove_metadata() for field in plain])
        super().__init__(schemas.serialised(plain))

    def whole(self, slices: Iterable[ArrowTable]) -> Iterator[ArrowTable]:
        for piece in filter(len, slices):
            is_ranked = piece.column_names[0] == RANK
            yield conformed_to(self._witnessed, piece).remove_column(0) if is_ranked else piece

    def own_text(self, piece: ArrowTable) -> bytes:
        return restored(csv_lines(piece, self._separator)) if self._separator else self.json_lines(piece)
