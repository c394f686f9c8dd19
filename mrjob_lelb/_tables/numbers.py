"""Exact numbers: read as people write them, spelled in one way, and as bytes that sort in their order.

Equal numbers have equal spellings, and no number is spelled as the empty text.
"""

from __future__ import annotations

import re
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal, InvalidOperation

from mrjob_lelb._core.keytext import shorten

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

# Full-width forms, and the minus sign of typesetters.
_TO_ASCII = {**{0xFEE0 + code: code for code in range(33, 127)}, 0x2212: ord("-")}
_SYMBOL = "[$%€£¥₹]"
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}


def _as_people_write(mark: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"(?!0)\d{{1,3}}(?P<gap>[{thousands}'\u2019\s])\d{{3}}(?:(?P=gap)\d{{3}})*"
    return re.compile(
        rf"[-+(]?{_SYMBOL}?\s?[-+(]?(?=[{mark}]?\d)(?P<whole>{grouped}|\d*)"
        rf"(?:[{mark}](?P<rest>\d+(?:[eE][-+]?\d+)?))?(?P<after>\s?{_SYMBOL}?[-)]?)"
    )


_WRITTEN = {".": _as_people_write(".", ","), ",": _as_people_write(",", ".")}


def read_number(field: bytes, decimal_mark: str | None) -> Decimal | None:
    """None for what is no number, NaN too. Raises ValueError for a number whose meaning is in doubt."""
    text = field.decode(errors="replace").strip()
    plain = _as_python_spells(text if text.isascii() else text.translate(_TO_ASCII), decimal_mark)
    try:
        number = Decimal(plain or "nan")
    except InvalidOperation:
        raise ValueError(f'the exponent of "{shorten(field)}" is too large') from None
    return None if number.is_nan() else number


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


def _as_python_spells(text: str, mark: str | None) -> str | None:
    if "_" not in text and (mark != "," or "." not in text):  # to Python, 2013_01 is a number
        try:
            float(text)
            return text
        except ValueError:
            pass
    readings = {each: _reading(text, each) for each in _WRITTEN}
    if mark and readings[mark]:
        return readings[mark]
    if not any(readings.values()):
        return None
    if mark:
        raise ValueError(f'"{shorten(text.encode())}" does not fit --decimal-mark {mark}')
    raise ValueError(
        f'"{shorten(text.encode())}" has a decimal comma, a thousands separator, a symbol or an odd sign; '
        "say how to read such numbers with --decimal-mark , or --decimal-mark ."
    )


def _reading(text: str, mark: str) -> str | None:
    written = _WRITTEN[mark].fullmatch(text)
    if not written:
        return None
    around = text[: written.start("whole")] + written["after"]
    sign = _SIGNS.get(re.sub(r"[^-+()]", "", around))
    if sign is None or len(re.findall(_SYMBOL, around)) > 1:
        return None
    return f"{sign}0{''.join(filter(str.isdecimal, written['whole']))}.{written['rest'] or 0}"
