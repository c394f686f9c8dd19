"""Numbers as bytes that sort in their order, exactly, however many digits they have."""

from __future__ import annotations

from mrjob_lelb._tables.tables.numbers import read_number
from mrjob_lelb._text.sort.inverse import INVERSE

_DIGITS = bytes.maketrans(bytes(range(10)), b"0123456789")


def encode_number(field: bytes, decimal_mark: str | None) -> bytes | None:
    """None for what is no number. Raises ValueError for a number whose meaning is in doubt."""
    number = read_number(field, decimal_mark)
    if number is None:
        return None
    if not number:
        return b"\x03"
    if number.is_infinite():
        return b"\x01" if number < 0 else b"\x05"
    digits = bytes(number.as_tuple().digits).translate(_DIGITS).rstrip(b"0")
    size = _encode_exponent(number.adjusted()) + digits + b"\0"
    return b"\x02" + size.translate(INVERSE) if number < 0 else b"\x04" + size


def _encode_exponent(exponent: int) -> bytes:
    if -127 <= exponent <= 126:
        return bytes([exponent + 128])
    return (b"\0" if exponent < 0 else b"\xff") + (exponent + (1 << 63)).to_bytes(8, "big")
