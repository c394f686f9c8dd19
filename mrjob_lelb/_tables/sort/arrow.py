"""A sort's keys for whole Arrow columns, and the order of a typed table.

Ties are ordered by the whole row, as its line of CSV would sort. No line is made for that. A line is its
fields in turn, so each column's texts break the ties in turn. Only a column's distinct values are spelled.
Their ranks are packed into one integer for each row, and those integers are sorted.
"""

from __future__ import annotations

from itertools import chain
from typing import Any, Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import Array, Coded, bytes_of, coded, concatenated, translated
from mrjob_lelb._io.arrow.text import csv_fields
from mrjob_lelb._tables.sort.keys import FIELD_END, INVERSE, Key

NAME = "arrow"
_INT64 = 1 << 63


def encoded(key: Key, encode: Callable[[bytes], bytes], fields: Array) -> Array:
    """What `encode` gives for each text. Python sees only the distinct ones, and no plain text."""
    if key.is_plain_text:
        return text_keys(fields, key.reverse)
    distinct = coded(fields)
    return distinct.spread(pa.array(map(encode, distinct.values.to_pylist()), pa.binary()))


def text_keys(fields: Array, reverse: bool) -> Array:
    if b"\0" in bytes(bytes_of(fields)):
        fields = pc.replace_substring(fields, b"\0", b"\0\1")
    keys = concatenated(fields, FIELD_END)
    return translated(keys, INVERSE) if reverse else keys


def spelled(columns: Sequence[Array], place: int) -> Coded:
    """A column's fields as lines have them, with the comma that follows."""
    values, places = coded(columns[place])
    return Coded(concatenated(csv_fields(values), b"," if place < len(columns) - 1 else b""), places)


def sorted_by(keys: Sequence[Coded], columns: Sequence[Array]) -> tuple[Array, list[Array]]:
    """The indices that put the rows in order, and the columns in that order. `keys` are encoded."""
    rows = len(columns[0])
    packed, size = pa.repeat(_int64(0), rows), 1
    fields = (spelled(columns, place) for place in range(len(columns)))
    for place, field in enumerate(chain(keys, fields), -len(keys)):
        if size * len(field.values) >= _INT64:  # the integer is full, and has often decided already
            order = pc.array_sort_indices(packed)
            ordered = [column.take(order) for column in columns]
            if place >= 0 and _ties_are_copies(packed.take(order), ordered[place:]):
                return order, ordered
            packed, size = _ranks(packed), rows
        if len(field.values) > 1:
            packed = pc.add(
                pc.multiply(packed, _int64(len(field.values))), field.spread(_ranks(field.values))
            )
            size *= len(field.values)
    order = pc.array_sort_indices(packed)
    return order, [column.take(order) for column in columns]


def _ties_are_copies(rising: Array, columns: Sequence[Array]) -> bool:
    ties = pc.equal(rising[1:], rising[:-1])
    for column in columns if ties.true_count else ():
        if not _equals_as_its_text(column.type):
            return False
        one, other = column[1:], column[:-1]
        differs = pc.not_equal(one, other)
        if column.null_count:
            differs = pc.or_(differs.fill_null(False), pc.xor(one.is_null(), other.is_null()))
        if pc.any(pc.and_(ties, differs)).as_py():
            return False
    return True


def _equals_as_its_text(kind: Any) -> bool:
    """Not so for floats: 0 equals -0."""
    return bool(
        pa.types.is_integer(kind)
        or pa.types.is_boolean(kind)
        or schemas.is_moment(kind)
        or schemas.is_string(kind)
    )


def _ranks(values: Array) -> Array:
    """From 0, and the same for equal values."""
    return pc.subtract(pc.rank(values, tiebreaker="dense").cast(pa.int64()), _int64(1))


def _int64(number: int) -> Any:
    return pa.scalar(number, pa.int64())
