"""Numbers as bytes that sort in their order, exactly, however many digits they have."""

from __future__ import annotations

import re
from decimal import Decimal, InvalidOperation

from mrjob_lelb._keytext import shorten

INVERSE = bytes(range(255, -1, -1))
_DIGITS = bytes.maketrans(bytes(range(10)), b"0123456789")

_SPACE = "(?: |\u00a0|\u202f)"
_SYMBOL = "(?:[$%]|€|£|¥|₹)"
_SIGN = "(?:[-+(]|\u2212)"


def _as_people_write(mark: str, thousands: str) -> re.Pattern[bytes]:
    whole = rf"\d{{1,3}}(?:(?:[{thousands}']|\u2019|{_SPACE})\d{{3}})+|\d*".replace(r"\u2019", "\u2019")
    return re.compile(
        rf"(?P<sign>{_SIGN}?{_SYMBOL}?{_SPACE}?{_SIGN}?)(?=[{mark}]?\d)(?P<whole>{whole})"
        rf"(?:[{mark}](?P<rest>\d+(?:[eE][-+]?\d+)?))?{_SPACE}?{_SYMBOL}?\)?".encode()
    )


_WRITTEN = {".": _as_people_write(".", ","), ",": _as_people_write(",", ".")}


def encode_number(field: bytes, decimal_mark: str | None) -> bytes | None:
    """None for what is no number. Raises ValueError for a number whose meaning is in doubt."""
    text = _plain(field.strip(), decimal_mark)
    if text is None:
        return None
    try:
        number = Decimal(text.decode())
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


def _plain(field: bytes, mark: str | None) -> bytes | None:
    """The number as Python spells it."""
    if mark != "," or b"." not in field:
        try:
            float(field)
            return field
        except ValueError:
            pass
    written = _WRITTEN[mark].fullmatch(field) if mark else None
    if written:
        negative = re.search("[-(]|\u2212".encode(), written["sign"])
        return b"%s0%s.%s" % (
            b"-" if negative else b"",
            re.sub(rb"\D", b"", written["whole"]),
            written["rest"] or b"0",
        )
    if not any(pattern.fullmatch(field) for pattern in _WRITTEN.values()):
        return None
    if mark:
        raise ValueError(f'"{shorten(field)}" does not fit --decimal-mark {mark}')
    raise ValueError(
        f'"{shorten(field)}" has a decimal comma, a thousands separator or a symbol; '
        "say how to read such numbers with --decimal-mark , or --decimal-mark ."
    )


def _encode_exponent(exponent: int) -> bytes:
    if -127 <= exponent <= 126:
        return bytes([exponent + 128])
    return (b"\0" if exponent < 0 else b"\xff") + (exponent + (1 << 63)).to_bytes(8, "big")
