"""A field as an exact number."""

from __future__ import annotations

import re
from decimal import Decimal, InvalidOperation

from mrjob_lelb._core.keytext import shorten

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
    spelled = _spelled(text if text.isascii() else text.translate(_TO_ASCII), decimal_mark)
    try:
        number = Decimal(spelled or "nan")
    except InvalidOperation:
        raise ValueError(f'the exponent of "{shorten(field)}" is too large') from None
    return None if number.is_nan() else number


def _spelled(text: str, mark: str | None) -> str | None:
    """The number as Python spells it."""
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
