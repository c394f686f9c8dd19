"""From a map's input to the rows that travel: typed, with their group's key and their place in the input."""

from __future__ import annotations

import shlex
from typing import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._core.errors import InputError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import Array, Coded, coded, concatenated, counting, decoded, sorted_places
from mrjob_lelb._io.arrow.text import texts
from mrjob_lelb._io.splits import Batch
from mrjob_lelb._io.tables import Table
from mrjob_lelb._tables.apply.settings import Settings
from mrjob_lelb._tables.apply.text_types import as_type
from mrjob_lelb._tables.arrow_rows import ArrowRows, ColumnReader, key_bytes
from mrjob_lelb._tables.sort.arrow import encoded
from mrjob_lelb._tables.sort.keys import Key, encoder_of

KEY, ORDER, PLACE, FIRST_COLUMN = range(4)
_OFFSET_BITS = 42  # of a place. The others hold the file's number.


class GroupedRows(ArrowRows):
    """Before the function's columns: the key, what --order-by sorts by, and the row's place in the input.

    No two rows agree in all three, so a group's rows have one order, whoever read them.
    """

    def key_at(self, row: int) -> bytes:
        key, order, place = (column[row].as_py() for column in self.columns[:FIRST_COLUMN])
        return bytes(key + (order or b"") + place.to_bytes(8, "big"))

    def sorted(self) -> GroupedRows:
        keys, order, places = self.columns[:FIRST_COLUMN]
        if order.null_count < len(order):
            keys = concatenated(keys, order)
        distinct = coded(keys)
        ranks = distinct.spread(pc.array_sort_indices(sorted_places(distinct.values)))
        if not pc.less(places[1:], places[:-1]).true_count:
            return self.taken(pc.array_sort_indices(ranks))  # which is stable
        return self.taken(
            pc.sort_indices(pa.table([ranks, places], ["0", "1"]), [("0", "ascending"), ("1", "ascending")])
        )


class RowReader:
    """One map's."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._table = settings, Table.from_json(settings.table)
        self._schema = schemas.loaded(settings.read)
        self._reader = ColumnReader(self._table, settings.fields)
        self.fields = self._reader.fields
        self._order = [(place, self._encoder(place, modifiers)) for place, modifiers in settings.order]

    def read(self, batch: Batch) -> tuple[Coded, list[Array]]:
        """Each row's key, and the other columns of `GroupedRows`."""
        with batch.naming_rows():
            read, rows = self._reader.read(batch)
            if self._settings.reads_all and (self._table.is_json or self.fields.widest > self._table.width):
                for line in filter(bytes.strip, batch.data.split(b"\n")):
                    self._table.values(line)
        columns = read if self._table.schema else [self._typed(*each, batch) for each in enumerate(read)]
        keys = [columns[place] for place in self._settings.keys]
        if len(keys) == 1:
            values, places = coded(keys[0])
            key = Coded(key_bytes([values], len(values)), places)
        else:
            key = Coded(key_bytes(keys, rows))
        order = [_naming_row(encode, columns[place], batch) for place, encode in self._order]
        places = pa.concat_arrays(
            [counting(chunk.rows, (chunk.source << _OFFSET_BITS) + chunk.offset) for chunk in batch.chunks]
        )
        own = [
            decoded(column).cast(kind)
            for column, kind in zip(columns[: self._settings.width], self._schema.types)
        ]
        return key, [concatenated(*order) if order else pa.nulls(rows), places[:rows], *own]

    def _typed(self, place: int, column: Array, batch: Batch) -> Array:
        field, is_declared = self._schema.field(place), place in self._settings.declared

        def typed(some: Array) -> Array:
            try:
                return as_type(some, field.type, self._table.decimal_mark, is_declared)
            except (ValueError, pa.ArrowNotImplementedError):
                value = shorten(texts(some[:1]).fill_null(b"")[0].as_py())
            if schemas.is_string(field.type):
                raise ValueError(f"the column {field.name!r} is not UTF-8: name the encoding with --encoding")
            origin = "as --types says" if is_declared else "by the first rows"
            wider = "float" if field.type == pa.int64() and "." in value else "string"
            raise ValueError(
                f"{value!r} does not fit the column {field.name!r}, which is {field.type} {origin}; "
                f"name its type, as in --types {shlex.quote(f'{field.name}:{wider}')}"
            )

        return _naming_row(typed, column, batch)

    def _encoder(self, place: int, modifiers: str) -> Callable[[Array], Array]:
        """As a key of `sort`, but for a column that is no text: without modifiers, that goes by value."""
        kind, reading = self._schema.field(place).type, "".join(sorted(set(modifiers) & set("div")))
        is_number = schemas.is_number(kind) or pa.types.is_duration(kind)
        if not modifiers.strip("r") and schemas.is_moment(kind):
            reading = "d"
        key = Key(place, "n" in modifiers or (is_number and not reading), "r" in modifiers, reading)
        encode = encoder_of(key, None if is_number else self._table.decimal_mark, None)
        return lambda column: encoded(key, encode, texts(column).fill_null(b""))


def _naming_row(convert: Callable[[Array], Array], column: Array, batch: Batch) -> Array:
    """`convert(column)`. If that raises ValueError, the error is that of the first row to cause one."""
    try:
        return convert(column)
    except ValueError:
        row = first_refused(convert, column)
    try:
        return convert(column[row : row + 1]) and convert(column)
    except ValueError as error:
        raise InputError(str(error), *batch.place_of(row)) from None


def first_refused(convert: Callable[[Array], object], column: Sequence[object]) -> int:
    """The first row for which `convert` raises ValueError, given that there is one."""
    low, high = 0, len(column)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            convert(column[low:middle])
            low = middle
        except ValueError:
            high = middle
    return low
