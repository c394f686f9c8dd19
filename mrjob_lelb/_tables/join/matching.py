"""How two typed key columns match: by value, whatever their types, or not at all.

Each column is turned into texts that are equal exactly where the values are.
"""

from __future__ import annotations

from decimal import Decimal
from typing import Callable

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrjob_lelb._io import tagged
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import Array, DataType, decoded, patched
from mrjob_lelb._io.arrow.schemas import TAGGED, is_moment, is_number
from mrjob_lelb._io.arrow.text import texts
from mrjob_lelb._tables import arrow_numbers
from mrjob_lelb._tables.arrow_rows import key_texts
from mrjob_lelb._tables.join.joining import by_value
from mrjob_lelb._tables.numbers import spelled


def matching_texts(one: DataType, other: DataType) -> Callable[[Array], Array] | None:
    """What gives those texts, for a column of either type. None if the types cannot be compared."""
    both = (one, other)
    if TAGGED in both and all(kind == TAGGED or is_number(kind) for kind in both):
        return _number_texts
    if one == other or any(kind == TAGGED or types.is_null(kind) or schemas.is_bytes(kind) for kind in both):
        return key_texts
    if all(map(is_number, both)):
        return _number_texts
    if all(map(types.is_time, both)):
        return _time_texts
    if all(map(is_moment, both)):  # a time with no zone is no instant, but a date may stand for either
        has_zone = {bool(kind.tz) for kind in both if types.is_timestamp(kind)}
        return _time_texts if len(has_zone) < 2 else None
    common = schemas.common_type(one, other)
    return None if common is None else lambda column: texts(schemas.cast_exactly(column, common))


def _number_texts(column: Array) -> Array:
    column = decoded(column)
    values = key_texts(column)
    if column.type == TAGGED:
        return patched(
            values,
            pc.match_substring_regex(column.storage, f"^{tagged.LITERAL.decode()}.*[-.eE]"),
            by_value,
            values,
        )
    if not types.is_floating(column.type):
        return values if types.is_integer(column.type) else _or_null(arrow_numbers.as_text(column), column)
    # A whole float is every digit of its value, and any other is the digits that it prints as.
    doubles = column.cast(pa.float64())
    is_unusual = pc.or_(pc.match_substring(values, "e"), pc.greater(pc.abs(doubles), 1 << 24))
    return patched(values, pc.and_(is_unusual, pc.is_finite(doubles)), _float_text, values, doubles)


def _float_text(text: bytes, value: float) -> bytes:
    return b"%d" % value if value.is_integer() else spelled(Decimal(text.decode()))


def _or_null(values: Array, column: Array) -> Array:
    return pc.if_else(column.is_valid(), values, None)


def _time_texts(column: Array) -> Array:
    """Without the zone's Z, the zeros that end a fraction, and midnight."""
    values = pc.replace_substring_regex(texts(column), r"(\.[0-9]*[1-9])0*Z?$|\.0*Z?$|Z$", r"\1")
    return pc.replace_substring_regex(values, " 00:00:00$", "")
