"""`numbers.py` for whole Arrow columns. Arrow takes the usual numbers, and leaves the others to Python.

An *exact* column is 64-bit integers or decimals, whichever holds its numbers. Where neither does, as for
`inf` or 80 digits, it is their spellings.
"""

from __future__ import annotations

from decimal import Decimal
from typing import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from mrjob_lelb._io.arrow import arrays
from mrjob_lelb._io.arrow.arrays import Array, DataType, concatenated, patched, translated
from mrjob_lelb._tables import numbers

_PLAIN = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$"
_SWAPPED_MARKS = bytes.maketrans(b".,", b",.")
_INT64_DIGITS, _DECIMAL128_DIGITS, _DECIMAL256_DIGITS = 18, 38, 76
_EXACT_DOUBLE_DIGITS = 15
_SIZES = pa.array([b"%03d" % size for size in range(10**numbers.SIZE_DIGITS)], pa.binary())


def spelled(texts: Array, slowly: Callable[[bytes], bytes], decimal_mark: str | None = None) -> Array:
    """Each text's number in its one spelling. `slowly` does that for any text that is not plain digits."""
    plain = translated(texts, _SWAPPED_MARKS) if decimal_mark == "," else texts
    if arrays.native_columns and len(texts):
        return patched(*_in_c(plain, sortable=False), slowly, texts)
    trimmed = plain
    ends_in_zero = pc.and_(pc.ends_with(plain, "0"), pc.match_substring(plain, "."))
    if ends_in_zero.true_count:
        bare = pc.ascii_rtrim(pc.ascii_rtrim(plain.view(pa.string()), "0"), ".")
        trimmed = pc.if_else(ends_in_zero, bare.view(pa.binary()), plain)
    unusual = pc.or_(pc.invert(pc.match_substring_regex(plain, _PLAIN)), pc.equal(trimmed, b"-0"))
    unusual = pc.or_(unusual, pc.greater(pc.binary_length(texts), numbers.MOST_PLACES))
    return patched(trimmed, pc.and_(unusual, pc.not_equal(texts, b"")), slowly, texts)


def as_text(exact: Array) -> Array:
    """The spelling of each number. A null is empty."""
    if exact.type == pa.binary():
        return exact.fill_null(b"")
    texts = exact.cast(pa.string()).view(pa.binary()).fill_null(b"")
    if types.is_integer(exact.type) or types.is_null(exact.type):
        return texts
    return spelled(texts, lambda text: numbers.spelled(Decimal(text.decode())))


def exact_of_spelled(texts: Array) -> Array:
    whole, places = (pc.max(sizes).as_py() or 0 for sizes in _sizes(texts))
    kind = None if _endless(texts).true_count else _holding(whole, places)
    return or_null(texts).cast(kind or pa.binary())


def exact_of_typed(column: Array) -> Array | None:
    """A date or a time is the number that stores it. None for a type whose texts must be read."""
    kind = column.type
    if types.is_temporal(kind):
        return column.view(pa.int32() if kind.bit_width == 32 else pa.int64()).cast(pa.int64())
    if types.is_decimal(kind) or types.is_uint64(kind):
        scale = getattr(kind, "scale", 0)
        return column.cast(
            _holding(max(getattr(kind, "precision", 20) - scale, _INT64_DIGITS + 1), scale) or kind
        )
    return column.cast(pa.int64()) if types.is_integer(kind) or types.is_boolean(kind) else None


def end_to_end(columns: Sequence[Array]) -> Array:
    """Of exact columns."""
    return pa.concat_arrays(columns if len({each.type for each in columns}) == 1 else _widened(columns, 0))


def summable(exact: Array) -> Array:
    """In a type that holds the sum of all its numbers."""
    return _widened([exact], len(str(len(exact))))[0]


def _widened(columns: Sequence[Array], more_digits: int) -> list[Array]:
    filled = [each for each in columns if each.null_count < len(each)]
    kind = None
    if all(each.type != pa.binary() for each in filled):
        ends = [end for each in filled for end in pc.min_max(each).as_py().values()]
        whole = max((Decimal(end).adjusted() + 1 for end in ends), default=0)
        kind = _holding(
            max(whole, 0) + more_digits, max((getattr(each.type, "scale", 0) for each in filled), default=0)
        )
    if kind is None:
        return [or_null(as_text(each)).view(pa.binary()) for each in columns]
    return [_cast(each, kind) for each in columns]


def _cast(exact: Array, kind: DataType) -> Array:
    if exact.null_count == len(exact):
        return pa.nulls(len(exact), kind)
    if types.is_integer(exact.type) and types.is_decimal(kind):  # Arrow would want room for any such integer
        exact = exact.cast(pa.decimal128(_DECIMAL128_DIGITS, 0))
    return exact.cast(kind)


def _holding(whole: int, places: int) -> DataType | None:
    if whole <= _INT64_DIGITS and not places:
        return pa.int64()
    if whole + places <= _DECIMAL128_DIGITS:
        return pa.decimal128(_DECIMAL128_DIGITS, places)
    return pa.decimal256(_DECIMAL256_DIGITS, places) if whole + places <= _DECIMAL256_DIGITS else None


def or_null(texts: Array) -> Array:
    """As strings that Arrow can cast."""
    return pc.if_else(pc.equal(texts, b""), None, texts).view(pa.string())


def sortable(texts: Array) -> Array:
    if arrays.native_columns and len(texts):
        return patched(*_in_c(texts, sortable=True), numbers.sortable, texts)
    negative = pc.starts_with(texts, "-")
    whole, _ = _sizes(texts)  # with the sign
    sizes = pc.if_else(negative, pc.subtract(numbers.ZERO_SIZE + 1, whole), pc.add(numbers.ZERO_SIZE, whole))
    digits = texts
    if negative.true_count:
        mirrored = pc.replace_substring(translated(texts, numbers.MIRRORED), "-", "")
        digits = pc.if_else(negative, concatenated(mirrored, numbers.NEGATIVE_END), texts)
    values = pc.if_else(pc.equal(texts, b""), texts, concatenated(_SIZES.take(sizes), digits))
    return patched(values, _endless(texts), numbers.sortable, texts)


def from_sortable(values: Array) -> Array:
    digits = pc.binary_replace_slice(values, 0, numbers.SIZE_DIGITS, "")
    mirrored = pc.replace_substring(translated(digits, numbers.MIRRORED), numbers.NEGATIVE_END, "")
    negative = pc.ends_with(values, numbers.NEGATIVE_END)
    texts = pc.if_else(negative, concatenated(b"-", mirrored), digits)
    endless = pc.equal(pc.binary_length(values), numbers.SIZE_DIGITS)
    return patched(texts, endless, numbers.from_sortable, values)


def means(counts: Array, sums: Array, slowly: Callable[[bytes, bytes], bytes]) -> Array:
    """Where both sides of the fraction are exact as doubles, dividing them is the one rounding."""
    whole, places = _sizes(sums)
    spelled_counts = as_text(counts)
    digits = pc.add(pc.max_element_wise(whole, pc.binary_length(spelled_counts)), places)
    unusual = pc.or_(pc.greater(digits, _EXACT_DOUBLE_DIGITS), _endless(sums))
    numerators = or_null(pc.if_else(unusual, b"", pc.replace_substring(sums, ".", ""))).cast(pa.float64())
    scales = pc.power(pa.scalar(10, pa.int64()), pc.if_else(unusual, 0, places))
    denominators = pc.multiply(pc.if_else(pc.equal(counts, 0), None, counts), scales).cast(pa.float64())
    return patched(as_text(pc.divide(numerators, denominators)), unusual, slowly, spelled_counts, sums)


def _in_c(texts: Array, sortable: bool) -> tuple[Array, Array]:
    """The results, and which texts were left to Python."""
    column, unusual = arrays.native_columns.numbers(*arrays.buffers_of(texts), sortable)
    return arrays.binary_array(*column), pa.Array.from_buffers(
        pa.bool_(), len(texts), [None, pa.py_buffer(unusual)]
    )


def _sizes(texts: Array) -> tuple[Array, Array]:
    """How many bytes each number has before its point, and after it."""
    lengths, points = pc.binary_length(texts), pc.find_substring(texts, ".")
    is_whole = pc.less(points, 0)
    places = pc.subtract(pc.subtract(lengths, points), 1)
    return pc.if_else(is_whole, lengths, points), pc.if_else(is_whole, 0, places)


def _endless(texts: Array) -> Array:
    return pc.or_(pc.ends_with(texts, "Infinity"), pc.equal(texts, b"NaN"))
