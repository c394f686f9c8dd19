"""Operations on Arrow arrays that pyarrow lacks, or does slowly. C does some where it was built."""

from __future__ import annotations

import importlib
import struct
import sys
from typing import Any, Callable, NamedTuple, Sequence

import pyarrow as pa
import pyarrow.compute as pc

try:
    native: Any = importlib.import_module("mrjob_lelb._io._lines")
    native_columns: Any = importlib.import_module("mrjob_lelb._io.arrow._columns")
except ImportError:  # they are not shipped to a cluster's workers
    native = native_columns = None

# pyarrow has no type annotations.
Array = Any
ArrowTable = Any
DataType = Any

HEAD_BYTES = 8
_IPC_OPTIONS = pa.ipc.IpcWriteOptions(use_threads=False)
_DIGIT_BITS = 12  # Arrow sorts integers by counting, up to a range of 4,096
_UNSORTED_BITS = 4
_PROBED_ROWS = 2048

if int(pa.__version__.partition(".")[0]) < 16:
    raise ImportError(f"pyarrow {pa.__version__} is older than 16")


def as_value(data: bytes, start: int, end: int, kind: Any) -> Array:
    """An array of one value, with no copy and no check of the encoding."""
    return pa.Array.from_buffers(
        kind, 1, [None, pa.py_buffer(struct.pack("=ii", start, end)), pa.py_buffer(data)]
    )


def lines_of(data: bytes, start: int = 0) -> Array:
    """The lines of `data`, which ends in LF, without their LF."""
    if native:
        return binary_array(*native.lines(memoryview(data)[start:]))
    return pc.split_pattern(as_value(data, start, len(data) - 1, pa.binary()), b"\n").values


def with_line_ends(lines: Array) -> Array:
    return concatenated(lines, b"\n")


def bytes_of(values: Array) -> memoryview:
    """A binary array's values, end to end."""
    if not len(values):
        return memoryview(b"")
    offsets = offsets_of(values)
    return memoryview(values.buffers()[2] or b"").cast("B")[offsets[0] : offsets[-1]]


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
    if native and keys.type == pa.binary():
        return _int32_array(native.ranges(*buffers_of(keys), *buffers_of(cuts)))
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


def sorted_places(keys: Array) -> Array:
    """The indices that sort a binary array.

    Without C, keys whose first bytes mostly decide get a few stable counting sorts, by their first 60 bits.
    Only the keys that agree in those are then compared. That is three times as fast as comparing all.
    """
    if native and len(keys):
        return _int32_array(native.order(*buffers_of(keys)))
    if len(keys) < 2 * _PROBED_ROWS or len(pc.unique(heads_of(keys[:_PROBED_ROWS]))) <= 0.95 * _PROBED_ROWS:
        return pc.array_sort_indices(keys)
    starts = pc.shift_right(heads_of(keys), unsigned(_UNSORTED_BITS))
    order = pc.array_sort_indices(_digit(starts, 0))
    for shift in range(_DIGIT_BITS, 64 - _UNSORTED_BITS, _DIGIT_BITS):
        order = order.take(pc.array_sort_indices(_digit(starts, shift).take(order)))
    is_first = firsts_of_runs(starts.take(order))
    is_tied = pc.invert(pc.and_(is_first, pa.concat_arrays([is_first[1:], pa.array([True])])))
    tied = order.filter(is_tied)
    return pc.replace_with_mask(order, is_tied, tied.take(pc.array_sort_indices(keys.take(tied))))


def heads_of(keys: Array) -> Array:
    """Each key's first eight bytes, filled up with zeros, as a number. The numbers sort as those bytes do."""
    heads = pc.binary_slice(keys, 0, HEAD_BYTES).view(pa.string())
    filled = pc.ascii_rpad(heads, HEAD_BYTES, "\0").view(pa.binary())
    if sys.byteorder == "little":
        filled = pc.binary_reverse(filled)
    return pa.Array.from_buffers(pa.uint64(), len(keys), [None, pa.py_buffer(bytes_of(filled))])


def firsts_of_runs(values: Array) -> Array:
    """For each value, whether it differs from the one before."""
    return pa.concat_arrays([pa.array([True]), pc.not_equal(values[1:], values[:-1])])[: len(values)]


def counting(count: int, start: int = 0) -> Array:
    """As `range`, without a Python object for each number."""
    return pc.cumulative_sum(pa.repeat(pa.scalar(1, pa.int64()), count), start=start - 1)


def unsigned(number: int) -> Any:
    return pa.scalar(number, pa.uint64())


def concatenated(*pieces: Array | bytes) -> Array:
    """Row by row, the pieces end to end. One of them must be an array."""
    arrays = [piece for piece in pieces if not isinstance(piece, bytes)]
    if native_columns and all(
        len(each) and each.type == pa.binary() and not each.null_count for each in arrays
    ):
        given = tuple(piece if isinstance(piece, bytes) else buffers_of(piece) for piece in pieces)
        return binary_array(*native_columns.concatenate(len(arrays[0]), given))
    return pc.binary_join_element_wise(*pieces, b"")


def translated(texts: Array, table: bytes) -> Array:
    """`bytes.translate` of each value."""
    valid, offsets, data = texts.buffers()
    changed = pa.py_buffer(data.to_pybytes().translate(table) if data else b"")
    return pa.Array.from_buffers(pa.binary(), len(texts), [valid, offsets, changed], offset=texts.offset)


def patched(values: Array, wrong: Array, right: Callable[..., bytes], *given: Array) -> Array:
    """`values`, but where they are `wrong`, what `right` makes of that row of the `given` columns."""
    if not wrong.true_count:
        return values
    wrong = wrong.fill_null(False)
    rows = zip(*(column.filter(wrong).to_pylist() for column in given))
    return pc.replace_with_mask(values, wrong, pa.array([right(*row) for row in rows], pa.binary()))


def unchunked(column: Array) -> Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def decoded(column: Array) -> Array:
    """One array with no dictionary."""
    column = unchunked(column)
    return column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column


def without_dictionaries(table: ArrowTable) -> ArrowTable:
    return pa.table(list(map(decoded, table.columns)), names=table.column_names)


class Coded(NamedTuple):
    """A column as some values, and each row's index among them. So equal values are worked on once."""

    values: Array
    places: Array | None = None  # None where the values are the rows

    def spread(self, results: Array) -> Array:
        """From a result for each value, that of each row."""
        return results if self.places is None else results.take(self.places)


def coded(column: Array) -> Coded:
    """A null is a value too."""
    column = unchunked(column)
    if not isinstance(column, pa.DictionaryArray):
        if (
            pa.types.is_nested(column.type)
            or isinstance(column, pa.ExtensionArray)
            or pa.types.is_null(column.type)
        ):
            return Coded(column)
        found = column.dictionary_encode("encode")
        return Coded(found.dictionary, found.indices)
    if len(column.dictionary) > 2 * len(column):
        return coded(column.dictionary_decode())
    values, places = column.dictionary, column.indices.cast(pa.int32())
    if not column.null_count:
        return Coded(values, places)
    return Coded(pa.concat_arrays([values, pa.nulls(1, values.type)]), places.fill_null(len(values)))


def packed(table: ArrowTable) -> Any:
    """A table or a record batch as an IPC stream, in a buffer."""

    def written_to(sink: Any) -> Any:
        with pa.ipc.new_stream(sink, table.schema, options=_IPC_OPTIONS) as writer:
            writer.write(table)
        return sink

    buffer = pa.allocate_buffer(written_to(pa.MockOutputStream()).size())  # one that grows is copied
    written_to(pa.FixedSizeBufferWriter(buffer))
    return buffer


def unpacked(stream: Any) -> ArrowTable:
    """It shares the stream's memory. Bytes after the stream's end are ignored."""
    return pa.ipc.open_stream(stream).read_all()


def _digit(numbers: Array, shift: int) -> Array:
    return pc.bit_wise_and(pc.shift_right(numbers, unsigned(shift)), unsigned((1 << _DIGIT_BITS) - 1))


def _int32_array(data: bytes) -> Array:
    return pa.Array.from_buffers(pa.int32(), len(data) // 4, [None, pa.py_buffer(data)])
