"""A row's key fields as one string of bytes, which sorts as they do, field by field.

A key has no tab or LF, so it can start a line. It ends in `KEY_END`, so whatever follows it sorts within it.
"""

from __future__ import annotations

import re
from typing import Iterable, Sequence

FIELD_END = b"\x01"
KEY_END = b"\x02"
#: This byte and those below it are written as two, of which it is the first. That keeps their order.
ESCAPE = b"\x0b"

_LOW = re.compile(b"[\x00-\x0b]")
_ESCAPED = re.compile(b"\x0b(.)")
_SHIFT = ord("a")


def escaped(field: bytes) -> bytes:
    return _LOW.sub(lambda low: ESCAPE + bytes([low[0][0] + _SHIFT]), field)


def all_escaped(fields: Sequence[bytes]) -> Sequence[bytes]:
    return list(map(escaped, fields)) if _LOW.search(b"".join(fields)) else fields


def key_of(fields: Iterable[bytes]) -> bytes:
    return FIELD_END.join(map(escaped, fields)) + KEY_END


def keys_of(columns: Sequence[Sequence[bytes]], rows: int) -> list[bytes]:
    """`key_of` each row."""
    if not columns:
        return [KEY_END] * rows
    first, *others = map(all_escaped, columns)
    return [key + KEY_END for key in (map(FIELD_END.join, zip(first, *others)) if others else first)]


def fields_of(key: bytes, count: int) -> list[bytes]:
    fields = key[:-1].split(FIELD_END)[:count]
    if ESCAPE not in key:
        return fields
    return [_ESCAPED.sub(lambda pair: bytes([pair[1][0] - _SHIFT]), field) for field in fields]


def readable(key: bytes) -> bytes:
    """As a report names it: the fields, with commas between them."""
    return b", ".join(fields_of(key, len(key)))
