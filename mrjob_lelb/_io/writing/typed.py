"""Rows that came from Parquet, and keep its types."""

from __future__ import annotations

from json.encoder import encode_basestring  # type: ignore[attr-defined,unused-ignore]
from typing import Any, Callable, Iterable, Mapping

from pyarrow import types

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._io.tables import typed
from mrjob_lelb._io.writing.fields import json_number, json_template
from mrjob_lelb._io.writing.tables import TableRows


class TypedRows(TableRows):
    """Their lines are CSV, in which a null differs from an empty text."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        super().__init__(table)
        self._schema = typed.schema_of(self._table)

    def table(self, data: bytes) -> Any:
        return typed.from_lines(data, self._schema)

    def values(self, data: bytes) -> Iterable[tuple[Any, ...]]:
        return zip(*(column.to_pylist() for column in self.table(data).columns))

    def json_lines(self, data: bytes) -> bytes:
        spelled = []
        for name, column in zip(self._schema.names, self.table(data).columns):
            spell = _speller(column.type)
            present = zip(typed.texts(column).to_pylist(), column.is_valid().to_pylist())
            try:
                spelled.append([spell(text.decode()) if is_valid else "null" for text, is_valid in present])
            except UnicodeDecodeError:
                raise DataError(f"JSON holds only Unicode, and the column {name!r} has other bytes") from None
        return "".join(map(json_template(self.names or ()).__mod__, zip(*spelled))).encode()


def _speller(kind: Any) -> Callable[[str], str]:
    """From a value's text to its JSON."""
    if types.is_dictionary(kind):
        return _speller(kind.value_type)
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return json_number
    return str if types.is_boolean(kind) or types.is_nested(kind) else encode_basestring
