"""Exact numbers as text. Each has one spelling, so equal numbers are equal bytes. No number is empty."""

from __future__ import annotations

from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal

#: On either side of the point. Every float fits, and no sum can grow without bound.
MOST_PLACES = 400
#: Never rounds. Infinities of both signs add up to NaN.
EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])

#: A sortable number starts with this, plus or minus its digits before the point.
ZERO_SIZE = 500
SIZE_DIGITS = 3
MIRRORED = bytes.maketrans(b"0123456789", b"9876543210")
#: Ends a negative number, and sorts above all that can follow in a longer one.
NEGATIVE_END = b"~"
_REVERSED = bytes.maketrans(bytes(range(0x20, 0x7F)), bytes(range(0x7E, 0x1F, -1)))
_ENDLESS = {b"-Infinity": b"000", b"Infinity": b"998", b"NaN": b"999"}
_ENDLESS_BY_SIZE = {size: number for number, size in _ENDLESS.items()}


def spelled(number: Decimal | None) -> bytes:
    """With no exponent and no needless zero: 1.50, 15e-1 and +1.5 are all `1.5`."""
    if number is None:
        return b""
    return format(EXACT.normalize(number), "f").encode() if number else b"0"


def parsed(number: bytes) -> Decimal | None:
    return Decimal(number.decode()) if number else None


def is_within_limits(number: Decimal) -> bool:
    if not number or not number.is_finite():
        return True
    last_place = int(EXACT.normalize(number).as_tuple().exponent)
    return number.adjusted() < MOST_PLACES and last_place >= -MOST_PLACES


def sortable(number: bytes) -> bytes:
    """Bytes that sort as the number does: `12.5` is `50212.5`, and `-12.5` is `49887.4~`."""
    if not number or number in _ENDLESS:
        return _ENDLESS.get(number, b"")
    size = len(number.lstrip(b"-").partition(b".")[0])
    if number.startswith(b"-"):
        return b"%03d%b%b" % (ZERO_SIZE - size, number[1:].translate(MIRRORED), NEGATIVE_END)
    return b"%03d%b" % (ZERO_SIZE + size, number)


def from_sortable(value: bytes) -> bytes:
    if value.endswith(NEGATIVE_END):
        return b"-" + value[SIZE_DIGITS:-1].translate(MIRRORED)
    return value[SIZE_DIGITS:] or _ENDLESS_BY_SIZE.get(value, b"")


def falling(number: bytes) -> bytes:
    """Bytes that put the highest number first, and none last. Nothing that follows them changes that."""
    return sortable(number).translate(_REVERSED) + b"\x7f"
