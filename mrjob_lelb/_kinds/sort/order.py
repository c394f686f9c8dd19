"""The order of a sort. A row's key is bytes that sort in that order: its encoded fields, then the line."""

from __future__ import annotations

import csv
import re
from functools import lru_cache
from typing import Any, Callable, Mapping, NamedTuple

from mrjob_lelb._core.ceilings import MAX_LINE_BYTES
from mrjob_lelb._core.keytext import unescape
from mrjob_lelb._kinds.sort.numbers import INVERSE, encode_number

FIELD_END = b"\0\0"
_NO_NUMBER = b"\xff"  # last in both directions


class Key(NamedTuple):
    field: int  # from 1
    numeric: bool
    reverse: bool


class BadRow(ValueError):
    def __init__(self, line: bytes, message: str) -> None:
        super().__init__(message)
        self.line = line


def encode_text(field: bytes, reverse: bool) -> bytes:
    encoded = field.replace(b"\0", b"\0\1") + FIELD_END
    return encoded.translate(INVERSE) if reverse else encoded


def split_fields(line: bytes, separator: bytes, quoted: bool, most: int = -1) -> list[bytes]:
    if line.endswith(b"\r"):
        line = line[:-1]
    if not quoted or b'"' not in line:
        return line.split(separator, most)
    # Latin-1 maps bytes to characters one to one. The csv module would stop at a NUL or CR.
    text = line.decode("latin-1").replace("\0", "\u0100").replace("\r", "\u0101")
    reader = csv.reader((text, ""), delimiter=separator.decode("latin-1"))
    fields = next(reader)
    if reader.line_num > 1:
        raise ValueError(
            "a quote is still open at the end of the line; --csv sorts lines, "
            "so remove line breaks inside quotes first, or leave --csv out"
        )
    return [field.replace("\u0100", "\0").replace("\u0101", "\r").encode("latin-1") for field in fields]


class Order:
    def __init__(self, definition: Mapping[str, Any]) -> None:
        self.separator = unescape(definition["separator"])
        self.quoted: bool = definition["csv"]
        self.keys = [Key(*key) for key in definition["keys"]]
        self.reverse: bool = definition["reverse"]  # of whole lines, where there are no keys
        self.last_field = max((key.field for key in self.keys), default=0)
        # The driver refuses a key that no row has, and a numeric key that matches no number.
        self.most_fields = 0
        self.numbers_in: set[int] = set()
        self.unread_digits_in: set[int] = set()
        self._decimal_mark: str | None = definition["decimal_mark"]
        self.encoders = [self._encoder(key) for key in self.keys]
        self._places = [(key.field - 1, encode) for key, encode in zip(self.keys, self.encoders)]
        if self.quoted:
            csv.field_size_limit(MAX_LINE_BYTES)

    @property
    def key(self) -> Callable[[bytes], bytes] | None:
        """None where a line is its own key."""
        return self._of_fields if self.keys else self._of_line if self.reverse or self.quoted else None

    def _of_line(self, line: bytes) -> bytes:
        if self.quoted and b'"' in line:
            self._of_fields(line)
        return encode_text(line, reverse=True) if self.reverse else line

    def _of_fields(self, line: bytes) -> bytes:
        try:
            fields = split_fields(line, self.separator, self.quoted, self.last_field)
            if len(fields) > self.most_fields:
                self.most_fields = len(fields)
            if len(fields) < self.last_field:
                return b"".join([encode(b"".join(fields[at : at + 1])) for at, encode in self._places]) + line
            return b"".join([encode(fields[at]) for at, encode in self._places]) + line
        except ValueError as error:
            raise BadRow(line, str(error)) from None

    def _encoder(self, key: Key) -> Callable[[bytes], bytes]:
        def number(field: bytes) -> bytes:
            encoded = encode_number(field, self._decimal_mark)
            if encoded is None:
                if re.search(rb"\d", field):
                    self.unread_digits_in.add(key.field)
                return _NO_NUMBER
            self.numbers_in.add(key.field)
            return encoded.translate(INVERSE) if key.reverse else encoded

        if not key.numeric:
            return lambda field: encode_text(field, key.reverse)
        remembered = lru_cache(1 << 14)(number)
        return lambda field: remembered(field) if len(field) < 32 else number(field)
