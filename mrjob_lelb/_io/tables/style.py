"""Writing new rows in the format of an input table, as `group` and `join` do."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from typing import Any, Sequence

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._io import tagged
from mrjob_lelb._io.quoting import Quoting, restored


class Style(ABC):
    """A row is `opening`, then its fields with `separator` between them, then `closing`."""

    opening = closing = b""
    separator: bytes

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

    @abstractmethod
    def field(self, place: int, value: bytes) -> bytes:
        """A tagged value as it stands in the column with that index."""

    @abstractmethod
    def field_array(self, place: int, column: Any) -> Any:
        """The same for an Arrow column of any type."""

    def header(self) -> bytes:
        return b""

    def fields(self, values: Sequence[bytes]) -> bytes:
        return self.separator.join([self.field(place, value) for place, value in enumerate(values)])

    def line(self, values: Sequence[bytes]) -> bytes:
        return self.opening + self.fields(values) + self.closing


class SeparatedStyle(Style):
    """CSV, or without `quoting` plain separated text. With `marks_empty`, the empty text is `""`."""

    def __init__(
        self, names: Sequence[str], separator: bytes, quoting: Quoting | None, marks_empty: bool
    ) -> None:
        super().__init__(names)
        self.separator = separator
        self._quoting = quoting
        self._marks_empty = marks_empty
        self._special = b'"\r\n\v' + quoting.escape if quoting else b"\n"

    def field(self, place: int, value: bytes) -> bytes:
        return b'""' if value == tagged.TEXT and self._marks_empty else self._written(value[1:])

    def field_array(self, place: int, column: Any) -> Any:
        import pyarrow as pa

        from mrjob_lelb._io.arrow.arrays import bytes_of
        from mrjob_lelb._io.arrow.text import texts

        values = texts(column).fill_null(b"")
        data = bytes(bytes_of(values))
        if self.separator not in data and not any(mark in data for mark in self._special):
            return values
        coded = values.dictionary_encode()
        return pa.array(map(self._written, coded.dictionary.to_pylist()), pa.binary()).take(coded.indices)

    def header(self) -> bytes:
        line = self.separator.join([self._written(os.fsencode(name)) for name in self.names]) + b"\n"
        return restored(line) if self._quoting else line

    def _written(self, text: bytes) -> bytes:
        if self._quoting:
            return self._quoting.written(text)
        if self.separator in text or b"\n" in text:
            raise DataError(f'the value "{shorten(text)}" holds a separator or a line break; add --csv')
        return text


class JsonStyle(Style):
    """An object on one line."""

    opening, separator, closing = b"{", b",", b"}"

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names)
        self._labels = [tagged.json_string(name.encode(errors="backslashreplace")) + b":" for name in names]

    def field(self, place: int, value: bytes) -> bytes:
        return self._labels[place] + tagged.json_of(value)

    def field_array(self, place: int, column: Any) -> Any:
        from mrjob_lelb._io.arrow.arrays import concatenated
        from mrjob_lelb._io.arrow.text import json_values

        return concatenated(self._labels[place], json_values(column))
