"""The Arrow twin. It builds the same keys as `Order`, and leaves to it what Arrow would read differently."""

from __future__ import annotations

import contextlib
from typing import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._engine.columns import (
    Array,
    bytes_of,
    grouped,
    lines_of,
    offsets_of,
    ranges_of,
    with_line_ends,
)
from mrjob_lelb._kinds.sort.numbers import INVERSE
from mrjob_lelb._kinds.sort.order import FIELD_END, Order


class Engine:
    name = "arrow"

    def __init__(self, order: Order, cuts: Sequence[bytes]) -> None:
        self._order = order
        self._cuts = pa.array(cuts, pa.binary())

    def partition(self, data: bytes) -> Iterator[tuple[int, bytes | memoryview, int]]:
        lines = lines_of(data)
        order, ranges = grouped(ranges_of(self._keys(data, lines), self._cuts))
        rows = with_line_ends(lines).take(order)
        starts, text = offsets_of(rows), bytes_of(rows)
        return ((number, text[starts[row] : starts[row + count]], count) for number, row, count in ranges)

    def sort(self, data: bytes) -> bytes:
        lines = lines_of(data)
        return bytes(bytes_of(with_line_ends(lines).take(pc.array_sort_indices(self._keys(data, lines)))))

    def below(self, data: bytes, limit: bytes) -> tuple[bytes, int]:
        lines = lines_of(data)
        kept = lines.filter(pc.less(self._keys(data, lines), limit))
        return bytes(bytes_of(with_line_ends(kept))), len(lines)

    def _keys(self, data: bytes, lines: Array) -> Array:
        order = self._order
        if order.key is None:
            return lines
        if len(order.separator) == 1 and b"\0" not in data and not (order.quoted and b'"' in data):
            if not order.keys:
                return _text_keys(lines, reverse=True) if order.reverse else lines
            with contextlib.suppress(ValueError):  # `Order` then names the row
                return pc.binary_join_element_wise(*self._field_keys(data, lines), lines, b"")
        return pa.array(map(order.key, lines.to_pylist()), pa.binary())

    def _field_keys(self, data: bytes, lines: Array) -> Iterator[Array]:
        order = self._order
        if b"\r" in data:
            lines = lines_of(data.replace(b"\r\n", b"\n"))
        rows = pc.split_pattern(lines, order.separator, max_splits=order.last_field)
        order.most_fields = max(order.most_fields, pc.max(pc.list_value_length(rows)).as_py())
        starts, ends = rows.offsets[:-1], rows.offsets[1:]
        for key, encode in zip(order.keys, order.encoders):
            places = pc.add(starts, key.field - 1)
            fields = rows.values.take(pc.if_else(pc.less(places, ends), places, None)).fill_null(b"")
            if key.numeric:
                distinct = fields.dictionary_encode()
                yield pa.array(map(encode, distinct.dictionary.to_pylist()), pa.binary()).take(
                    distinct.indices
                )
            else:
                yield _text_keys(fields, key.reverse)


def _text_keys(fields: Array, reverse: bool) -> Array:
    keys = pc.binary_join_element_wise(fields, b"", FIELD_END)
    if not reverse:
        return keys
    _, offsets, data = keys.buffers()
    inverted = pa.py_buffer(data.to_pybytes().translate(INVERSE))
    return pa.Array.from_buffers(pa.binary(), len(keys), [None, offsets, inverted])
