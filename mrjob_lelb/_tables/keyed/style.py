"""Writing new rows in the format of a table."""

from __future__ import annotations

import re
from typing import Sequence

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.tables.json_rows import as_field, as_json

#: What JSON writes without quotes.
JSON_LITERAL = rb"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|true|false"
_is_literal = re.compile(JSON_LITERAL).fullmatch


class Style:
    """Some columns of a row. A row is `opening`, its columns with `separator` between them, and `closing`.

    Only JSON uses the columns' names and types. There an empty value is null, and one that is not of the
    type "text" has no quotes where it needs none.
    """

    def __init__(self, table: Table, names: Sequence[str], types: Sequence[str]) -> None:
        self.table = table
        self.names = names
        self.types = types
        self.is_json = table.format == "jsonl"
        self.opening, self.separator, self.closing = (
            (b"{", b",", b"}") if self.is_json else (b"", table.separator, b"")
        )
        self.labels = [as_field(as_json(name)) + b":" for name in names] if self.is_json else []

    def line(self, values: Sequence[bytes]) -> bytes:
        return self.opening + self.joined(values) + self.closing

    def joined(self, values: Sequence[bytes]) -> bytes:
        if not self.is_json:
            plain = self.separator.join(values)
            if self.is_plain(plain) and plain.count(self.separator) < len(values):
                return plain
        return self.separator.join([self.written(place, value) for place, value in enumerate(values)])

    def written(self, place: int, value: bytes) -> bytes:
        if self.is_json:
            if not value or (self.types[place] != "text" and _is_literal(value)):
                return self.labels[place] + (value or b"null")
            return self.labels[place] + as_field(as_json(value.decode(errors="surrogateescape")))
        if self.table.quoted:
            return self.table.quoting.written(value)
        if self.separator in value or b"\n" in value:
            raise DataError(f'the value "{shorten(value)}" holds a separator or a line break; add --csv')
        return value

    def is_plain(self, text: bytes) -> bool:
        """Whether values that have no separator, and nothing but this text, are written as they are."""
        return len(text.translate(None, b'"\r\n\v' + self.table.escape)) == len(text)
