"""Numbers as bytes that sort in their order, exactly, however many digits they have."""

from __future__ import annotations

import re
from decimal import Decimal, InvalidOperation

from mrjob_lelb._core.keytext import shorten

INVERSE = bytes(range(255, -1, -1))
_DIGITS = bytes.maketrans(bytes(range(10)), b"0123456789")

_FULL_WIDTH = {0xFEE0 + code: code for code in range(33, 127)}
_SYMBOL = "[$%€£¥₹]"
_SIGN = "[-+(\u2212]"


def _as_people_write(mark: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d{{1,3}}(?:[{thousands}'\u2019\s]\d{{3}})+|\d*"
    return re.compile(
        rf"{_SIGN}?{_SYMBOL}?\s?{_SIGN}?(?=[{mark}]?\d)(?P<whole>{whole})"
        rf"(?:[{mark}](?P<rest>\d+(?:[eE][-+]?\d+)?))?\s?{_SYMBOL}?[-)]?"
    )


_WRITTEN = {".": _as_people_write(".", ","), ",": _as_people_write(",", ".")}


def encode_number(field: bytes, decimal_mark: str | None) -> bytes | None:
    """None for what is no number. Raises ValueError for a number whose meaning is in doubt."""
    text = field.decode(errors="replace").strip()
    try:
        number = Decimal(_plain(text if text.isascii() else text.translate(_FULL_WIDTH), decimal_mark))
    except InvalidOperation:
        raise ValueError(f'the exponent of "{shorten(field)}" is too large') from None
    if number.is_nan():
        return None
    if not number:
        return b"\x03"
    if number.is_infinite():
        return b"\x01" if number < 0 else b"\x05"
    digits = bytes(number.as_tuple().digits).translate(_DIGITS).rstrip(b"0")
    size = _encode_exponent(number.adjusted()) + digits + b"\0"
    return b"\x02" + size.translate(INVERSE) if number < 0 else b"\x04" + size


def _plain(text: str, mark: str | None) -> str:
    """The number as Python spells it, or "nan"."""
    if mark != "," or "." not in text:
        try:
            float(text)
            return text
        except ValueError:
            pass
    written = _WRITTEN[mark].fullmatch(text) if mark else None
    if written:
        sign = "-" if re.search("[-(\u2212]", text[: written.start("whole")] + text[-1]) else ""
        return f"{sign}0{''.join(filter(str.isdecimal, written['whole']))}.{written['rest'] or 0}"
    if not any(pattern.fullmatch(text) for pattern in _WRITTEN.values()):
        return "nan"
    if mark:
        raise ValueError(f'"{shorten(text.encode())}" does not fit --decimal-mark {mark}')
    raise ValueError(
        f'"{shorten(text.encode())}" has a decimal comma, a thousands separator, a symbol or an odd sign; '
        "say how to read such numbers with --decimal-mark , or --decimal-mark ."
    )


def _encode_exponent(exponent: int) -> bytes:
    if -127 <= exponent <= 126:
        return bytes([exponent + 128])
    return (b"\0" if exponent < 0 else b"\xff") + (exponent + (1 << 63)).to_bytes(8, "big")
