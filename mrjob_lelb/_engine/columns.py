"""What both Arrow twins need: lines as arrays, and rows grouped by range."""

from __future__ import annotations

import struct
from typing import Any, Sequence

import pyarrow as pa
import pyarrow.compute as pc

Array = Any

if int(pa.__version__.partition(".")[0]) < 16:
    raise ImportError(f"pyarrow {pa.__version__} is older than 16")


def as_value(data: bytes, start: int, end: int, kind: Any) -> Array:
    """An array of one value, with no copy and no check of the encoding."""
    return pa.Array.from_buffers(
        kind, 1, [None, pa.py_buffer(struct.pack("=ii", start, end)), pa.py_buffer(data)]
    )


def lines_of(data: bytes, start: int = 0) -> Array:
    """The lines of `data`, which ends in LF, without their LF."""
    return pc.split_pattern(as_value(data, start, len(data) - 1, pa.binary()), b"\n").values


def with_line_ends(lines: Array) -> Array:
    return pc.binary_join_element_wise(lines, b"", b"\n")


def bytes_of(values: Array) -> memoryview:
    """A binary array's values, end to end."""
    if not len(values):
        return memoryview(b"")
    offsets = offsets_of(values)
    return memoryview(values.buffers()[2]).cast("B")[offsets[0] : offsets[-1]]


def offsets_of(values: Array) -> memoryview:
    """Where each value of a binary array starts in its buffer, and where the last one ends."""
    first, end = values.offset, values.offset + len(values) + 1
    return memoryview(values.buffers()[1]).cast("B")[first * 4 : end * 4].cast("i")


def buffers_of(values: Array) -> tuple[memoryview, Any]:
    """A binary array's offsets and bytes, as the native kernels take them."""
    return offsets_of(values), values.buffers()[2] or b""


def binary_array(offsets: bytes, data: bytes) -> Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) // 4 - 1, buffers)


def ranges_of(keys: Array, cuts: Array) -> Array:
    """For each key, how many of the cuts are not above it."""
    if hasattr(pc, "search_sorted"):
        return pc.search_sorted(cuts, keys, side="right")
    # The same by bisecting all keys at once, for the pyarrow releases that Python 3.10 can have.
    found = pa.repeat(pa.scalar(-1, pa.int32()), len(keys))
    last = pa.scalar(len(cuts) - 1, pa.int32())
    for power in reversed(range(len(cuts).bit_length())):
        tried = pc.min_element_wise(pc.add(found, pa.scalar(1 << power, pa.int32())), last)
        found = pc.if_else(pc.less_equal(cuts.take(tried), keys), tried, found)
    return pc.add(found, 1)


def grouped(numbers: Array) -> tuple[Array, Sequence[tuple[int, int, int]]]:
    """The order that brings equal numbers together, and each number with its start and length there."""
    order = pc.array_sort_indices(numbers)
    runs = pc.run_end_encode(numbers.take(order))
    ends = runs.run_ends.to_pylist()
    return order, [
        (n, start, end - start) for n, start, end in zip(runs.values.to_pylist(), [0, *ends], ends)
    ]
