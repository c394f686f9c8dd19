"""`numbers.py` for whole Arrow columns. Arrow takes the usual numbers, and leaves the others to Python."""

from __future__ import annotations

from decimal import Decimal
from typing import Any, Callable

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._engine.columns import Array
from mrjob_lelb._tables.group import numbers

_PLAIN = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$"
_SWAPPED_MARKS = bytes.maketrans(b".,", b",.")
_INT64_DIGITS, _DECIMAL128_DIGITS, _DECIMAL256_DIGITS = 18, 38, 76
_EXACT_DOUBLE_DIGITS = 15
_SIZES = pa.array([b"%03d" % size for size in range(10**numbers.SIZE_DIGITS)], pa.binary())


def patched(values: Array, wrong: Array, right: Callable[..., bytes], *given: Array) -> Array:
    """`values`, but where they are `wrong`, what `right` makes of that row of the `given` columns."""
    if not wrong.true_count:
        return values
    rows = zip(*(column.filter(wrong).to_pylist() for column in given))
    return pc.replace_with_mask(values, wrong, pa.array([right(*row) for row in rows], pa.binary()))


def spelled(texts: Array, slowly: Callable[[bytes], bytes], decimal_mark: str | None = None) -> Array:
    """Each text's number in its one spelling. `slowly` does that for any text that is not plain digits."""
    plain = _translated(texts, _SWAPPED_MARKS) if decimal_mark == "," else texts
    trimmed = plain
    ends_in_zero = pc.and_(pc.ends_with(plain, "0"), pc.match_substring(plain, "."))
    if ends_in_zero.true_count:
        bare = pc.ascii_rtrim(pc.ascii_rtrim(plain.view(pa.string()), "0"), ".")
        trimmed = pc.if_else(ends_in_zero, bare.view(pa.binary()), plain)
    unusual = pc.or_(pc.invert(pc.match_substring_regex(plain, _PLAIN)), pc.equal(trimmed, b"-0"))
    unusual = pc.or_(unusual, pc.greater(pc.binary_length(texts), numbers.MOST_PLACES))
    return patched(trimmed, pc.and_(unusual, pc.not_equal(texts, b"")), slowly, texts)


def as_text(values: Array) -> Array:
    """The spelling of a column of any numeric type."""
    texts = values.cast(pa.string()).view(pa.binary()).fill_null(b"")
    if pa.types.is_integer(values.type):
        return texts
    return spelled(texts, lambda text: numbers.spelled(Decimal(text.decode())))


def as_exact(texts: Array, terms: int) -> Array | None:
    """The numbers in a type that holds the sum of any `terms` of them. None if Arrow has no such type."""
    if _endless(texts).true_count:
        return None
    whole, places = (pc.max(sizes).as_py() or 0 for sizes in _sizes(texts))
    digits = whole + places + len(str(terms))
    if digits > _DECIMAL256_DIGITS:
        return None
    exact: Any = pa.decimal256(_DECIMAL256_DIGITS, places)
    if digits <= _DECIMAL128_DIGITS:
        fits_int64 = digits <= _INT64_DIGITS and not places
        exact = pa.int64() if fits_int64 else pa.decimal128(_DECIMAL128_DIGITS, places)
    return or_null(texts).cast(exact)


def or_null(texts: Array) -> Array:
    """As strings that Arrow can cast."""
    return pc.if_else(pc.equal(texts, b""), None, texts).view(pa.string())


def sortable(texts: Array) -> Array:
    negative = pc.starts_with(texts, "-")
    whole, _ = _sizes(texts)  # with the sign
    sizes = pc.if_else(negative, pc.subtract(numbers.ZERO_SIZE + 1, whole), pc.add(numbers.ZERO_SIZE, whole))
    digits = texts
    if negative.true_count:
        mirrored = pc.replace_substring(_translated(texts, numbers.MIRRORED), "-", "")
        digits = pc.if_else(negative, pc.binary_join_element_wise(mirrored, numbers.NEGATIVE_END, b""), texts)
    values = pc.if_else(
        pc.equal(texts, b""), texts, pc.binary_join_element_wise(_SIZES.take(sizes), digits, b"")
    )
    return patched(values, _endless(texts), numbers.sortable, texts)


def from_sortable(values: Array) -> Array:
    digits = pc.binary_replace_slice(values, 0, numbers.SIZE_DIGITS, "")
    mirrored = pc.replace_substring(_translated(digits, numbers.MIRRORED), numbers.NEGATIVE_END, "")
    negative = pc.ends_with(values, numbers.NEGATIVE_END)
    texts = pc.if_else(negative, pc.binary_join_element_wise(b"-", mirrored, b""), digits)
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


def _sizes(texts: Array) -> tuple[Array, Array]:
    """How many bytes each number has before its point, and after it."""
    lengths, points = pc.binary_length(texts), pc.find_substring(texts, ".")
    is_whole = pc.less(points, 0)
    places = pc.subtract(pc.subtract(lengths, points), 1)
    return pc.if_else(is_whole, lengths, points), pc.if_else(is_whole, 0, places)


def _endless(texts: Array) -> Array:
    return pc.or_(pc.ends_with(texts, "Infinity"), pc.equal(texts, b"NaN"))


def _translated(texts: Array, table: bytes) -> Array:
    _, offsets, data = texts.buffers()
    translated = pa.py_buffer(data.to_pybytes().translate(table) if data else b"")
    return pa.Array.from_buffers(pa.binary(), len(texts), [None, offsets, translated], offset=texts.offset)
