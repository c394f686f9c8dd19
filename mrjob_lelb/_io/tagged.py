"""A table's value in plain Python: one byte that tells its sort, and then its text.

So a null, the empty text, the number 1 and the text "1" stay apart, and yet all are bytes.
"""

from __future__ import annotations

import re
from json.encoder import encode_basestring  # type: ignore[attr-defined,unused-ignore]

NULL = b""
TEXT = b"t"
LITERAL = b"l"  # what JSON writes without quotes: a number, a boolean, a list or an object

JSON_NUMBER = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?"
is_json_number = re.compile(JSON_NUMBER.encode()).fullmatch


def text_of(value: bytes) -> bytes | None:
    return value[1:] if value else None


def json_of(value: bytes) -> bytes:
    if value.startswith(TEXT):
        return json_string(value[1:])
    return value[1:] or b"null"


def json_string(text: bytes) -> bytes:
    quoted: str = encode_basestring(text.decode(errors="surrogateescape"))
    return quoted.encode(errors="surrogateescape")


def of_number(digits: bytes) -> bytes:
    """No digits are null. JSON has no infinity, so that becomes a text."""
    return digits and (LITERAL if is_json_number(digits) else TEXT) + digits
