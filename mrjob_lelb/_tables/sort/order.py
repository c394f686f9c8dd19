"""The order of a sort. A row's key is bytes that sort in that order: its encoded fields, then the line."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, Callable, Mapping

from mrjob_lelb._core.keytext import unescape
from mrjob_lelb._io.splits import BadRow
from mrjob_lelb._io.tables import JsonTable, Table
from mrjob_lelb._io.tables.fields import Fields
from mrjob_lelb._tables.sort.keys import NULL_TEXT, UNREAD, Key, encode_text, encoder_of


class Order:
    """Made from a key definition. Its `key` is the reference, row by row, for what the twins do."""

    def __init__(self, definition: Mapping[str, Any], unique: bool = False) -> None:
        self.table = _table_of(definition)
        self.unique = unique
        self.null = NULL_TEXT if unique else b""  # the text of a typed null
        self.keys = [Key(*key) for key in definition["keys"]]
        self.reverse: bool = definition["reverse"]  # of whole lines, where there are no keys
        self.last_field = max((key.field for key in self.keys), default=0)
        # The driver refuses a key that matches no number or date, and notes one that misses some.
        self.read: set[Key] = set()
        self.unread: set[Key] = set()
        self.unread_digits: set[Key] = set()
        self.encoders = [self._encoder(key, definition) for key in self.keys]
        self._json_fields = Fields(self.table, range(1, self.last_field + 1), self.null)
        self._places = [(key.field - 1, encode) for key, encode in zip(self.keys, self.encoders)]

    @property
    def key(self) -> Callable[[bytes], bytes] | None:
        """None where a line is its own key."""
        if self.keys:
            return lambda line: self.without_ties(line) + line
        return self.without_ties if self.reverse else None

    def without_ties(self, line: bytes) -> bytes:
        """The start of a row's key. Under `--unique`, rows that agree in it are one."""
        if not self.keys:
            return encode_text(line, reverse=True) if self.reverse else line
        try:
            if self.table.is_json:
                fields = [column[0] for column in self._json_fields.texts(line + b"\n")]
            else:
                fields = self.table.fields(line, self.last_field)
            if len(fields) < self.last_field:
                return b"".join([encode(b"".join(fields[at : at + 1])) for at, encode in self._places])
            return b"".join([encode(fields[at]) for at, encode in self._places])
        except ValueError as error:
            raise BadRow(line, str(error)) from None

    def _encoder(self, key: Key, definition: Mapping[str, Any]) -> Callable[[bytes], bytes]:
        encode = encoder_of(key, definition["decimal_mark"], definition.get("date_format"))

        def noting(field: bytes) -> bytes:
            encoded = encode(field)
            if encoded != UNREAD:
                self.read.add(key)
            elif field not in (b"", NULL_TEXT):
                self.unread.add(key)
                if re.search(rb"\d", field):
                    self.unread_digits.add(key)
            return encoded

        if key.is_plain_text:
            return encode
        remembered = lru_cache(1 << 14)(noting)
        return lambda field: remembered(field) if len(field) < 40 else noting(field)


def _table_of(definition: Mapping[str, Any]) -> Table:
    if "json_paths" in definition:
        return JsonTable(paths=definition["json_paths"])
    separator, escape = unescape(definition["separator"]), unescape(definition.get("escape", ""))
    return Table(separator, definition["csv"], escape)
