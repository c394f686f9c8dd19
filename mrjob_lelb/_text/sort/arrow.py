"""Sorting batches of lines with Arrow. It builds the same keys as `Order`."""

from __future__ import annotations

from typing import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._io.arrow.arrays import (
    Array,
    bytes_of,
    concatenated,
    firsts_of_runs,
    grouped,
    lines_of,
    offsets_of,
    ranges_of,
    sorted_places,
    with_line_ends,
)
from mrjob_lelb._io.tables.arrow_fields import ArrowFields
from mrjob_lelb._tables.sort.arrow import encoded, text_keys
from mrjob_lelb._tables.sort.order import Order


class Engine:
    """The methods of `stdlib.Engine`, on Arrow arrays."""

    name = "arrow"

    def __init__(self, order: Order, cuts: Sequence[bytes]) -> None:
        self.fields = ArrowFields(order.table, [key.field for key in order.keys], order.null)
        self._order = order
        self._cuts = pa.array(cuts, pa.binary())
        self._unique = order.unique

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
            order = order.filter(firsts_of_runs(starts.take(order)))
        return bytes(bytes_of(_as_ended(data, lines).take(order)))

    def below(self, data: bytes, limit: bytes) -> tuple[bytes, int]:
        lines = lines_of(data)
        kept = lines.filter(pc.less(self._keys(self._without_ties(data, lines), lines), limit))
        return bytes(bytes_of(with_line_ends(kept))), len(lines)

    def _keys(self, starts: Array, lines: Array) -> Array:
        return concatenated(starts, lines) if self._order.keys else starts

    def _without_ties(self, data: bytes, lines: Array) -> Array:
        if self._order.keys:
            return starts_of(self._order, self.fields, data)
        return text_keys(lines, reverse=True) if self._order.reverse else lines


def starts_of(order: Order, fields: ArrowFields, data: bytes) -> Array:
    """`Order.without_ties` of every line, where a line is not its own key."""
    if not order.keys:
        return text_keys(lines_of(data), reverse=True)
    try:
        columns = list(map(encoded, order.keys, order.encoders, fields.columns(data)))
        return columns[0] if len(columns) == 1 else concatenated(*columns)
    except ValueError:  # `Order` names the row
        return pa.array(map(order.without_ties, lines_of(data).to_pylist()), pa.binary())


def _as_ended(data: bytes, lines: Array) -> Array:
    """The lines of `data` with their LFs, without a copy: each starts one byte later for each line before."""
    without_ends = pa.Array.from_buffers(pa.int32(), len(lines) + 1, [None, lines.buffers()[1]])
    one = pa.scalar(1, pa.int32())
    lines_before = pc.subtract(pc.cumulative_sum(pa.repeat(one, len(lines) + 1)), one)
    offsets = pc.add(without_ends, lines_before)
    return pa.Array.from_buffers(pa.binary(), len(lines), [None, offsets.buffers()[1], pa.py_buffer(data)])
