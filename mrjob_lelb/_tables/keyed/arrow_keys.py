"""The keys of `keys.py`, for whole Arrow columns."""

from __future__ import annotations

from typing import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._engine.columns import Array, bytes_of
from mrjob_lelb._tables.keyed.keys import ESCAPE, FIELD_END, KEY_END, escaped, fields_of


def all_escaped(fields: Array) -> Array:
    data = bytes_of(fields)
    octets = pa.Array.from_buffers(pa.uint8(), len(data), [None, pa.py_buffer(data)])
    if not data or pc.min(octets).as_py() > ord(ESCAPE):
        return fields
    return pa.array(map(escaped, fields.to_pylist()), pa.binary())


def keys_of(columns: Sequence[Array], rows: int) -> Array:
    if not columns:
        return pa.repeat(pa.scalar(KEY_END, pa.binary()), rows)
    pieces = [piece for column in columns for piece in (FIELD_END, all_escaped(column))]
    return pc.binary_join_element_wise(*pieces[1:], KEY_END, b"")


def columns_of(keys: Array, count: int) -> list[Array]:
    """The fields that `keys_of` was given."""
    if ESCAPE in bytes(bytes_of(keys)):
        rows = [fields_of(key, count) for key in keys.to_pylist()]
        return [pa.array(column, pa.binary()) for column in zip(*rows)]
    fields = pc.split_pattern(pc.replace_substring(keys, KEY_END, b""), FIELD_END)
    return [pc.list_element(fields, place) for place in range(count)]
