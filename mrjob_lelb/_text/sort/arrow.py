"""The Arrow twin. It builds the same keys as `Order`."""

from __future__ import annotations

from typing import Callable, Iterator, Sequence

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
from mrjob_lelb._io.tables.arrow import Fields
from mrjob_lelb._text.sort.inverse import INVERSE
from mrjob_lelb._text.sort.keys import FIELD_END, Key
from mrjob_lelb._text.sort.order import Order
from mrjob_lelb._text.sort.radix import sorted_places


class Engine:
    """As the standard library's."""

    name = "arrow"

    def __init__(self, order: Order, cuts: Sequence[bytes], unique: bool) -> None:
        self.fields = Fields(order.table, [key.field for key in order.keys])
        self._order = order
        self._cuts = pa.array(cuts, pa.binary())
        self._unique = unique

    def partition(self, data: bytes) -> Iterator[tuple[int, bytes | memoryview, int]]:
        lines = lines_of(data)
        starts = self._without_ties(data, lines)
        order, ranges = grouped(ranges_of(starts if self._unique else self._keys(starts, lines), self._cuts))
        rows = _as_ended(data, lines).take(order)
        offsets, text = offsets_of(rows), bytes_of(rows)
        return ((number, text[offsets[row] : offsets[row + count]], count) for number, row, count in ranges)

    def sort(self, data: bytes) -> bytes:
        if not data:
            return data
        lines = lines_of(data)
        starts = self._without_ties(data, lines)
        order = sorted_places(self._keys(starts, lines))
        if self._unique:
            order = order.filter(_firsts_of_runs(starts.take(order)))
        return bytes(bytes_of(_as_ended(data, lines).take(order)))

    def below(self, data: bytes, limit: bytes) -> tuple[bytes, int]:
        lines = lines_of(data)
        kept = lines.filter(pc.less(self._keys(self._without_ties(data, lines), lines), limit))
        return bytes(bytes_of(with_line_ends(kept))), len(lines)

    def _keys(self, starts: Array, lines: Array) -> Array:
        return pc.binary_join_element_wise(starts, lines, b"") if self._order.keys else starts

    def _without_ties(self, data: bytes, lines: Array) -> Array:
        if self._order.keys:
            return starts_of(self._order, self.fields, data)
        return _text_keys(lines, reverse=True) if self._order.reverse else lines


def starts_of(order: Order, fields: Fields, data: bytes) -> Array:
    """`Order.without_ties` of every line, where a line is not its own key."""
    if not order.keys:
        return _text_keys(lines_of(data), reverse=True)
    try:
        return end_to_end(list(map(encoded, order.keys, order.encoders, fields.columns(data))))
    except ValueError:  # `Order` names the row
        return pa.array(map(order.without_ties, lines_of(data).to_pylist()), pa.binary())


def encoded(key: Key, encode: Callable[[bytes], bytes], fields: Array) -> Array:
    """What `encode` gives for each field. Python sees only the distinct ones, and no plain text."""
    if key.is_plain_text:
        return _text_keys(fields, key.reverse)
    distinct = fields.dictionary_encode()
    return pa.array(map(encode, distinct.dictionary.to_pylist()), pa.binary()).take(distinct.indices)


def end_to_end(columns: Sequence[Array]) -> Array:
    return columns[0] if len(columns) == 1 else pc.binary_join_element_wise(*columns, b"")


def _as_ended(data: bytes, lines: Array) -> Array:
    """The lines of `data` with their LFs, without a copy: each starts one byte later for each line before."""
    without_ends = pa.Array.from_buffers(pa.int32(), len(lines) + 1, [None, lines.buffers()[1]])
    one = pa.scalar(1, pa.int32())
    lines_before = pc.subtract(pc.cumulative_sum(pa.repeat(one, len(lines) + 1)), one)
    offsets = pc.add(without_ends, lines_before)
    return pa.Array.from_buffers(pa.binary(), len(lines), [None, offsets.buffers()[1], pa.py_buffer(data)])


def _firsts_of_runs(values: Array) -> Array:
    """For each value, whether it differs from the one before."""
    return pa.concat_arrays([pa.array([True]), pc.not_equal(values[1:], values[:-1])])


def _text_keys(fields: Array, reverse: bool) -> Array:
    if b"\0" in bytes(bytes_of(fields)):
        fields = pc.replace_substring(fields, b"\0", b"\0\1")
    keys = pc.binary_join_element_wise(fields, b"", FIELD_END)
    if not reverse:
        return keys
    _, offsets, data = keys.buffers()
    inverted = pa.py_buffer(data.to_pybytes().translate(INVERSE))
    return pa.Array.from_buffers(pa.binary(), len(keys), [None, offsets, inverted])
