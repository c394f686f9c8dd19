"""`Style` for whole Arrow columns."""

from __future__ import annotations

from typing import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._engine.columns import Array, bytes_of
from mrjob_lelb._tables.keyed.style import Style


def joined(style: Style, columns: Sequence[Array], before: bytes, after: bytes) -> Array:
    """`Style.joined` of each row, between two constants. It takes at least one column."""
    pieces = [
        piece
        for place, column in enumerate(columns)
        for piece in (style.separator, _written(style, place, column))
    ]
    return pc.binary_join_element_wise(before, *pieces[1:], after, b"")


def _written(style: Style, place: int, values: Array) -> Array:
    text = bytes(bytes_of(values))
    if not style.is_json and style.is_plain(text) and style.separator not in text:
        return values
    coded = values.dictionary_encode()
    distinct = [style.written(place, value) for value in coded.dictionary.to_pylist()]
    return pa.array(distinct, pa.binary()).take(coded.indices)
