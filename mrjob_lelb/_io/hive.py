"""Hive's layout, in which a directory `year=2013` gives every row below it a column."""

from __future__ import annotations

import datetime
import re
from collections import defaultdict
from typing import Any, Iterable, NamedTuple, Sequence
from urllib.parse import unquote

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten

NULL = "__HIVE_DEFAULT_PARTITION__"
INTEGER, DATE, TEXT = "int64", "date32", "string"  # as Arrow names them

_LONGEST_NAME = 255
# ASCII, but for letters, digits and `-._`. Spark would misread the escapes of other letters.
_SPECIAL = re.compile(r"[\0-,/:-@\[-^`{-\x7f]")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


class Column(NamedTuple):
    """What one directory says of the rows below it."""

    name: str
    text: str | None  # None is null
    type: str = TEXT

    @property
    def value(self) -> Any:
        if self.text is None or self.type == TEXT:
            return self.text
        return int(self.text) if self.type == INTEGER else datetime.date.fromisoformat(self.text)


def is_partition(name: str) -> bool:
    """Whether a directory's name is `name=value`. As in Spark, a leading `_` does not hide it."""
    return name.find("=") > 0 and not name.startswith(".")


def columns_of(path: str) -> list[Column]:
    """From the directories above a file, as text. Raises ValueError."""
    columns: dict[str, Column] = {}
    for directory in filter(is_partition, path.split("/")[:-1]):
        name, _, text = directory.partition("=")
        column = Column(_unescaped(name), None if text == NULL else _unescaped(text))
        if columns.setdefault(column.name, column) != column:
            raise ValueError(f"its directories give the column {column.name!r} two values")
    return list(columns.values())


def directory_of(name: str, value: bytes | None) -> str:
    """One name, whatever the value holds. An empty text becomes null, since Spark cannot read `name=`."""
    try:
        text = _escaped(value.decode()) if value else NULL
    except UnicodeDecodeError:
        raise DataError(
            f'--partition-by {name}: "{shorten(value or b"")}" is not UTF-8; '
            "name the input's encoding with --encoding"
        ) from None
    if value and (text == NULL or text.upper() == "NULL"):  # the second is null to DuckDB
        text = _escape(text[0]) + text[1:]
    escaped = _escaped(name)
    directory = f"{_escape(name[0]) + escaped[1:] if name[0] in '._' else escaped}={text}"  # not to be hidden
    if len(directory.encode(errors="surrogatepass")) > _LONGEST_NAME:
        raise DataError(
            f'--partition-by {name}: "{shorten(value or b"")}" makes a name of over {_LONGEST_NAME} bytes, '
            "which no directory can have"
        )
    return directory


def typed(paths: Sequence[Sequence[Column]]) -> list[list[Column]]:
    """The columns of many files, each with one type in all of them."""
    texts = defaultdict(set)
    for columns in paths:
        for column in columns:
            texts[column.name].add(column.text)
    types = {name: _type_of(own) for name, own in texts.items()}
    return [[column._replace(type=types[column.name]) for column in columns] for columns in paths]


def _type_of(texts: Iterable[str | None]) -> str:
    """The type whose values print as exactly these texts. So `007` stays text."""
    given = {text for text in texts if text is not None}
    if given and all(_INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 for text in given):
        return INTEGER
    return DATE if given and all(map(_is_date, given)) else TEXT


def _is_date(text: str) -> bool:
    try:
        return bool(_DATE.fullmatch(text) and datetime.date.fromisoformat(text))
    except ValueError:
        return False


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: _escape(found[0]), text)


def _escape(letter: str) -> str:
    return f"%{ord(letter):02X}"


def _unescaped(text: str) -> str:
    try:
        return unquote(text.encode().decode(), errors="strict")
    except UnicodeError:
        raise ValueError(f"{text!a}, in the name of its directory, is not UTF-8") from None
