"""A result whose pieces are Arrow tables. A value becomes text only here, and only for a format of text."""

from __future__ import annotations

import json
from typing import Any, Iterable, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._io import tagged
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import Array, ArrowTable, DataType, bytes_of, concatenated, decoded
from mrjob_lelb._io.arrow.schemas import TAGGED, Schema
from mrjob_lelb._io.arrow.text import csv_lines, csv_rows, python_values, texts
from mrjob_lelb._io.quoting import restored
from mrjob_lelb._io.tables.style import JsonStyle
from mrjob_lelb._io.writing.fields import check_utf8, distinct_names
from mrjob_lelb._io.writing.rows import Layout, Rows

_PORTION_BYTES = 4 << 20
_BITS = {16: 11, 32: 24, 64: 53}  # of the integers that a float of each width holds


def typed_layout(schema: Schema, tentative: Mapping[int, DataType] = {}) -> Layout:
    """`tentative` columns come as text or from JSON. Each has a type to fall back on."""
    wider = schemas.serialised(pa.schema([("", kind) for kind in tentative.values()]))
    settings = {"schema": schemas.serialised(schema), "tentative": list(tentative), "wider": wider}
    return Layout(f"{__name__}:TypedRows", settings, in_batches=True)


class TypedRows(Rows):
    """A piece has the columns of `schema`, in types that `conformed` can cast to theirs.

    So a column of numbers may come as exact digits, of which a text format keeps all.
    """

    _schema: Schema

    def __init__(self, schema: str, tentative: Sequence[int] = (), wider: str = "") -> None:
        self.take_surveys([schema])
        self._wider = dict(zip(tentative, schemas.loaded(wider).types)) if tentative else {}
        self.has_tentative_types = bool(tentative)

    def count(self, piece: ArrowTable) -> int:
        return len(piece)

    def cut(self, piece: ArrowTable, start: int, stop: int | None) -> ArrowTable:
        return piece[start:stop]

    def whole(self, slices: Iterable[ArrowTable]) -> Iterable[ArrowTable]:
        return slices

    def portions(self, piece: ArrowTable, memory: int) -> Iterator[ArrowTable]:
        at_once = len(piece) * min(memory // 16, _PORTION_BYTES) // (piece.nbytes + 1) + 1
        return (piece[start : start + at_once] for start in range(0, len(piece), at_once))

    def own_text(self, piece: ArrowTable) -> bytes:
        return restored(csv_lines(piece))

    def delimited(self, piece: ArrowTable, separator: str) -> bytes:
        lines = csv_rows(piece.columns, separator.encode())
        if piece.num_columns == 1:  # readers skip blank lines
            lines = pc.if_else(
                pc.match_substring_regex(lines, r"^\s*$"), concatenated(b'"', lines, b'"'), lines
            )
        return restored(bytes(bytes_of(concatenated(lines, b"\n"))))

    def json_lines(self, piece: ArrowTable) -> bytes:
        style, table = JsonStyle(self.names or ()), self.table(piece)
        fields = [style.field_array(place, column) for place, column in enumerate(table.columns)]
        lines = bytes(bytes_of(concatenated(b"{", pc.binary_join_element_wise(*fields, b","), b"}\n")))
        check_utf8(lines, "JSON")
        return lines

    def values(self, piece: ArrowTable) -> Iterable[tuple[Any, ...]]:
        return zip(*map(python_values, self.table(piece).columns))

    def table(self, piece: ArrowTable) -> ArrowTable:
        return conformed(piece, self._schema)

    def survey(self, pieces: Iterable[ArrowTable]) -> None:
        """Each tentative column gets the first type that holds all its values. Text holds any."""
        own = self._schema.types
        possible = {
            place: [pa.null(), pa.bool_(), pa.int64(), pa.float64()]
            if own[place] == TAGGED
            else [own[place], wider]
            for place, wider in self._wider.items()
        }
        for piece in pieces:
            for place, kinds in possible.items():
                column = decoded(piece.column(place)).drop_null()
                possible[place] = [kind for kind in kinds if not len(column) or _holds(kind, column)]
        for place, kinds in possible.items():
            kind = kinds[0] if kinds and kinds[0] != pa.null() else pa.string()
            self._schema = self._schema.set(place, self._schema.field(place).with_type(kind))

    def surveyed(self) -> Any:
        return schemas.serialised(self._schema)

    def take_surveys(self, surveys: Sequence[Any]) -> None:
        (survey,) = surveys
        self._schema = schemas.loaded(survey)
        self.names = distinct_names(self._schema.names)
        self.empty = pa.table([pa.nulls(0)] * len(self._schema), names=self._schema.names)


def conformed(table: ArrowTable, schema: Schema) -> ArrowTable:
    columns = []
    for column, field in zip(table.columns, schema):
        try:
            columns.append(column if column.type == field.type else _cast(decoded(column), field))
        except pa.ArrowInvalid as error:
            advice = "; name the input's encoding with --encoding" if "UTF8" in str(error) else ""
            raise DataError(
                f"a value does not fit the column {field.name!r}, {field.type}: {error}{advice}"
            ) from None
    return pa.Table.from_arrays(columns, schema=schema)


def _cast(column: Array, field: Any) -> Array:
    kind = field.type
    if types.is_null(column.type):
        return pa.nulls(len(column), kind)
    if types.is_dictionary(kind):
        column = _cast(column, field.with_type(kind.value_type))
        listed = json.loads((field.metadata or {}).get(schemas.CATEGORIES, "[]"))
        categories = pa.concat_arrays(
            [pa.array(listed, kind.value_type), column.drop_null().unique()]
        ).unique()
        places = pc.index_in(column, categories).cast(kind.index_type)
        return pa.DictionaryArray.from_arrays(places, categories, ordered=kind.ordered)
    is_digits = column.type == pa.binary() and not schemas.is_bytes(
        schemas.plain_type(getattr(kind, "storage_type", kind))
    )
    if column.type == TAGGED or is_digits:
        column = texts(column).cast(pa.string())
    return column.cast(kind)


def _holds(kind: DataType, column: Array) -> bool:
    """Whether values that came as text or from JSON are the same in this type: 7 is, and "007" is not."""
    try:
        cast, values = _cast(column, pa.field("", kind)), texts(column)
    except pa.ArrowException:
        return False
    if column.type == TAGGED and not pc.all(pc.starts_with(column.storage, tagged.LITERAL)).as_py():
        return False
    if types.is_floating(kind) or types.is_decimal(kind):
        is_whole = pc.match_substring_regex(values, "^-?[0-9]+$")
        is_exact = (
            types.is_decimal(kind)
            or (pc.max(pc.abs(cast.filter(is_whole))).as_py() or 0) < 2 ** _BITS[kind.bit_width]
        )
        return bool(is_exact and not pc.match_substring_regex(values, "^[-+]?0[0-9]|^[+ ]").true_count)
    return bool(types.is_temporal(kind) or texts(cast).equals(values))
