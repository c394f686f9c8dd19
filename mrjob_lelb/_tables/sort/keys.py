"""One key of a sort: how `-k` spells it, and its values as bytes that sort in its order."""

from __future__ import annotations

import re
from typing import Any, Callable, NamedTuple

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._tables.numbers import read_number
from mrjob_lelb._tables.options import parse_field

FIELD_END = b"\0\0"
#: For `bytes.translate`. It reverses the order of keys, if none of them starts another.
INVERSE = bytes(range(255, -1, -1))
#: Under --unique, a null stands as this text. It is no UTF-8, and sorts next to the empty text.
NULL_TEXT = b"\0\xff"
UNREAD = b"\xff"  # no number, or no date: last in both directions

_MODIFIERS = re.compile("[nr]+|[dr]+|[vir]+")
_AS_GNU_SPELLS = re.compile(r"([0-9]+)([nrVf]*)(?:,([0-9]+)([nrVf]*))?")
_DIGITS = re.compile(rb"0*([0-9]+)")
_DATE_BYTES = 10
_DIGIT_TEXTS = bytes.maketrans(bytes(range(10)), b"0123456789")


class Asked(NamedTuple):
    """A key as `-k` gave it."""

    field: int | str
    modifiers: str


class Key(NamedTuple):
    """A key of the key definition."""

    field: int  # from 1
    numeric: bool
    reverse: bool
    reading: str = ""  # "d", or any of "i" and "v"

    def to_json(self) -> list[Any]:
        """Plans of version 1 have the first three, and still match."""
        return list(self if self.reading else self[:3])

    @property
    def is_plain_text(self) -> bool:
        return not (self.numeric or self.reading)

    @property
    def noun(self) -> str | None:
        """What its values must be, if some can fail to be that."""
        return "number" if self.numeric else "date" if self.reading == "d" else None


def parse_key(text: str) -> Asked:
    gnu = _AS_GNU_SPELLS.fullmatch(text)
    if gnu:
        if gnu[3] and gnu[3] != gnu[1]:
            raise UsageError(f"-k {text}: a key is one field; give one -k for each")
        text = gnu[1] + ":" + (gnu[2] + (gnu[4] or "")).replace("V", "v").replace("f", "i")
        text = text.rstrip(":")
    field, colon, modifiers = text.rpartition(":")
    if colon and _MODIFIERS.fullmatch(modifiers):
        return Asked(parse_field(field), modifiers)
    if field.isdigit() and re.fullmatch("[ndvir]+", modifiers):
        raise UsageError(f"-k {text}: n and d go with r alone")
    return Asked(parse_field(text), "")  # a name may have a colon


def encode_text(field: bytes, reverse: bool) -> bytes:
    encoded = field.replace(b"\0", b"\0\1") + FIELD_END
    return encoded.translate(INVERSE) if reverse else encoded


def encoder_of(key: Key, decimal_mark: str | None, date_format: str | None) -> Callable[[bytes], bytes]:
    """No result starts another, so they can be put end to end. It raises ValueError for a value in doubt."""

    def directed(encoded: bytes | None) -> bytes:
        return UNREAD if encoded is None else encoded.translate(INVERSE) if key.reverse else encoded

    def text(field: bytes) -> bytes:
        folded = _casefolded(field) if "i" in key.reading else field
        return encode_text(_DIGITS.sub(_by_size, folded) if "v" in key.reading else folded, key.reverse)

    if key.numeric:
        return lambda field: directed(_encode_number(field, decimal_mark))
    if key.reading == "d":
        from mrjob_lelb._tables.sort.dates import read_date

        return lambda field: directed(_encode_date(read_date(field, date_format)))
    return text if key.reading else lambda field: encode_text(field, key.reverse)


def _casefolded(field: bytes) -> bytes:
    if field.isascii():
        return field.lower()
    return field.decode(errors="surrogateescape").casefold().encode(errors="surrogateescape")


def _by_size(digits: re.Match[bytes]) -> bytes:
    """A run of digits stands where "0" would, and then by its length."""
    length = len(digits[1])
    return b"0" + (bytes([length]) if length < 255 else b"\xff" + length.to_bytes(4, "big")) + digits[1]


def _encode_number(field: bytes, decimal_mark: str | None) -> bytes | None:
    """None for what is no number. Raises ValueError for a number whose meaning is in doubt."""
    number = read_number(field, decimal_mark)
    if number is None:
        return None
    if not number:
        return b"\x03"
    if number.is_infinite():
        return b"\x01" if number < 0 else b"\x05"
    digits = bytes(number.as_tuple().digits).translate(_DIGIT_TEXTS).rstrip(b"0")
    size = _encode_exponent(number.adjusted()) + digits + b"\0"
    return b"\x02" + size.translate(INVERSE) if number < 0 else b"\x04" + size


def _encode_exponent(exponent: int) -> bytes:
    if -127 <= exponent <= 126:
        return bytes([exponent + 128])
    return (b"\0" if exponent < 0 else b"\xff") + (exponent + (1 << 63)).to_bytes(8, "big")


def _encode_date(nanoseconds: int | None) -> bytes | None:
    """The first byte is never that of `UNREAD`, nor its inverse."""
    if nanoseconds is None:
        return None
    return (nanoseconds + (1 << (8 * _DATE_BYTES - 2))).to_bytes(_DATE_BYTES, "big")
