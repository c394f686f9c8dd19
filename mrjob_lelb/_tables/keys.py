"""A row's key fields as one string of bytes, which sorts as their texts do, field by field. A null is first.

`group` and `join` route, sort and match rows by these bytes, and their samples and plans hold them. So they
must never change. `arrow_rows.key_bytes` gives the same for whole columns.

A key has no tab or LF, so it can start a line. It ends in `KEY_END`, so whatever follows it sorts within it.
"""

from __future__ import annotations

import re
from typing import Iterable

NULL_FIELD, FIELD_END, KEY_END = b"\x00", b"\x01", b"\x02"
#: This byte and those below it are written as two, of which it is the first. That keeps their order.
ESCAPE = b"\x0b"

_LOW = re.compile(b"[\x00-\x0b]")
_ESCAPED = re.compile(b"\x0b(.)")
_SHIFT = ord("a")


def escaped(text: bytes) -> bytes:
    return _LOW.sub(lambda low: ESCAPE + bytes([low[0][0] + _SHIFT]), text) if _LOW.search(text) else text


def unescaped(field: bytes) -> bytes:
    return _ESCAPED.sub(lambda pair: bytes([pair[1][0] - _SHIFT]), field)


def key_of(texts: Iterable[bytes | None]) -> bytes:
    return FIELD_END.join([NULL_FIELD if text is None else escaped(text) for text in texts]) + KEY_END


def texts_in(key: bytes) -> list[bytes]:
    """For messages. A null is empty."""
    return list(map(unescaped, key[:-1].replace(NULL_FIELD, b"").split(FIELD_END)))


def readable(key: bytes) -> bytes:
    """As a report names it: the fields, with commas between them."""
    return b", ".join(texts_in(key))
