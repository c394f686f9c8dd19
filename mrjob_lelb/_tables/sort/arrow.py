"""A sort's keys for whole Arrow columns, and the order of a typed table.

Ties are ordered by the whole row, as its line of CSV would sort. No line is made for that. A line is its
fields in turn, so each column's texts break the ties in turn. Only a column's distinct values are spelled.
Their ranks are packed into one integer for each row, and those integers are sorted.
"""

from __future__ import annotations

import re
from itertools import chain
from typing import Any, Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import Array, Coded, bytes_of, coded, concatenated, ranges_of, translated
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


def spelled(column: Array, is_last: bool) -> Coded:
    """A column's fields as lines have them, with the comma that follows."""
    values, places = coded(column)
    return Coded(concatenated(csv_fields(values), b"" if is_last else b","), places)


def ranges_by_pieces(pieces: Sequence[Callable[[Array | None], Coded]], cuts: Array, rows: int) -> Array:
    """Each row's range, from no more of its key than decides it.

    Each of `pieces` gives the next part of the key for the rows with some indices, or for all rows.
    """
    starts, open_rows = Coded(pa.array([b""]), pa.repeat(pa.scalar(0, pa.int32()), rows)), None
    ranges, is_open = None, None
    runs = (len(run) for cut in cuts.to_pylist() for run in re.findall(b"\xff+", cut))
    above_all = b"\xff" * (max(runs, default=0) + 1)  # whatever may follow in a cut
    for piece_of in pieces:
        piece = piece_of(open_rows)
        if piece.places is None or starts.places is None:
            starts = Coded(concatenated(starts.spread(starts.values), piece.spread(piece.values)))
        elif len(piece.values) == 1:
            starts = Coded(concatenated(starts.values, piece.values[0].as_py()), starts.places)
        elif len(starts.values) == 1:
            starts = Coded(concatenated(starts.values[0].as_py(), piece.values), piece.places)
        else:
            step = _int64(len(piece.values))
            pairs, places = coded(pc.add(pc.multiply(starts.places, step), piece.places))
            earlier = pc.divide(pairs, step)
            later = pc.subtract(pairs, pc.multiply(earlier, step))
            starts = Coded(concatenated(starts.values.take(earlier), piece.values.take(later)), places)
        below = ranges_of(starts.values, cuts).cast(pa.int32())
        found = starts.spread(below)
        ranges = found if is_open is None else pc.replace_with_mask(ranges, is_open, found)
        # A row stays open while some cut goes on from its key so far.
        stays = starts.spread(
            pc.not_equal(ranges_of(concatenated(starts.values, above_all), cuts).cast(pa.int32()), below)
        )
        if not stays.true_count:
            break
        is_open = stays if is_open is None else pc.replace_with_mask(is_open, is_open, stays)
        open_rows = pc.indices_nonzero(is_open)
        starts = (
            coded(starts.values.filter(stays))
            if starts.places is None
            else Coded(starts.values, starts.places.filter(stays))
        )
    return ranges


def sorted_by(keys: Sequence[Coded], columns: Sequence[Array]) -> tuple[Array, list[Array]]:
    """The indices that put the rows in order, and the columns in that order. `keys` are encoded."""
    rows = len(columns[0])
    packed, size = pa.repeat(_int64(0), rows), 1
    fields = (spelled(column, place == len(columns)) for place, column in enumerate(columns, 1))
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
