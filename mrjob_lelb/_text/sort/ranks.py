"""Putting an Arrow table in the order that its lines would have, without making them.

A line is its fields in turn, so the ties that it breaks are broken by each column's texts in turn. Only a
column's distinct values are spelled. Their ranks are packed into one integer a row, and that is sorted.
"""

from __future__ import annotations

from itertools import chain
from typing import Any, NamedTuple, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._engine.columns import Array, lines_of
from mrjob_lelb._io.tables import typed

_INT64 = 1 << 63


class Coded(NamedTuple):
    """A column as some values, and each row's place among them."""

    values: Array
    places: Array

    def expanded(self) -> Array:
        return self.values.take(self.places)


def coded(column: Array) -> Coded:
    """The values are distinct, if their type lets that be found quickly."""
    if not _equals_as_its_text(column.type):
        return Coded(column, pa.array(range(len(column)), pa.int32()))
    found = column.dictionary_encode("encode")
    return Coded(found.dictionary, found.indices)


def spelled(table: Any, number: int) -> Coded:
    """A column's fields as its lines have them, with the comma that follows."""
    values, places = coded(table.column(number).chunk(0))
    is_last = number == table.num_columns - 1
    return Coded(lines_of(typed.joined_as_lines([values] if is_last else [values, None])), places)


def in_order(table: Any, keys: Sequence[Coded]) -> Any:
    """`keys` have bytes that sort as they should. Each column of `table` is one chunk."""
    packed, size = pa.repeat(_int64(0), len(table)), 1
    fields = (spelled(table, number) for number in range(table.num_columns))
    for number, (texts, places) in enumerate(chain(keys, fields), -len(keys)):
        if size * len(texts) >= _INT64:  # the integer is full, and has often decided already
            order = pc.array_sort_indices(packed)
            ordered = table.take(order)
            if number >= 0 and _ties_are_copies(packed.take(order), ordered.columns[number:]):
                return ordered
            packed, size = _ranks(packed), len(table)
        if len(texts) > 1:
            packed = pc.add(pc.multiply(packed, _int64(len(texts))), _ranks(texts).take(places))
            size *= len(texts)
    return table.take(pc.array_sort_indices(packed))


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
    is_time = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
    return bool(pa.types.is_integer(kind) or is_time or kind in (pa.string(), pa.large_string(), pa.bool_()))


def _ranks(values: Array) -> Array:
    """From 0, and the same for equal values."""
    return pc.subtract(pc.rank(values, tiebreaker="dense").cast(pa.int64()), _int64(1))


def _int64(number: int) -> Any:
    return pa.scalar(number, pa.int64())
