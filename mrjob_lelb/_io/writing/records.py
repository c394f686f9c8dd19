"""Rows that name their own fields, as JSON objects do."""

from __future__ import annotations

import json
import math
from abc import abstractmethod
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._io.tables import json_rows
from mrjob_lelb._io.writing.fields import distinct_names
from mrjob_lelb._io.writing.rows import Rows, delimited

_EXACT_IN_A_DOUBLE = 1 << 53


class RecordRows(Rows):
    """The columns are all the names that any row has, in the order in which they first appear.

    In Parquet a column has the one type that holds all its values. Where there is none, and for
    lists and objects, it holds their JSON.
    """

    standalone_format = "jsonl"
    joins_surveys = True

    def __init__(self) -> None:
        self._kinds: dict[str, set[str]] = {}

    @abstractmethod
    def records(self, data: bytes) -> Iterable[Mapping[str, Any]]: ...

    def survey(self, slices: Iterable[bytes]) -> None:
        for data in slices:
            for record in self.records(data):
                for name, value in record.items():
                    self._kinds.setdefault(name, set()).add(_kind_of(value))
        self.take_surveys([])

    def surveyed(self) -> Any:
        return {name: sorted(kinds) for name, kinds in self._kinds.items() if kinds}

    def take_surveys(self, surveys: Sequence[Any]) -> None:
        for survey in surveys:
            for name, kinds in survey.items():
                self._kinds.setdefault(name, set()).update(kinds)
        self._kinds = self._kinds or {"value": set()}  # a table needs a column
        self.names = distinct_names(list(self._kinds))

    def fields(self, data: bytes) -> Iterator[Sequence[str]]:
        for record in self.records(data):
            yield [_as_text(record.get(name)) for name in self._kinds]

    def delimited(self, data: bytes, separator: str) -> bytes:
        return delimited(self.fields(data), separator)

    def values(self, data: bytes) -> Iterator[tuple[Any, ...]]:
        return (tuple(map(record.get, self._kinds)) for record in self.records(data))

    def json_lines(self, data: bytes) -> bytes:
        lines = [_as_json(record) + "\n" for record in self.records(data)]
        return "".join(lines).encode(errors="backslashreplace")  # which is JSON's own escape of a surrogate

    def table(self, data: bytes) -> Any:
        import pyarrow as pa

        records = list(self.records(data))
        columns = []
        for name, kinds in self._kinds.items():
            values = [record.get(name) for record in records]
            arrow_type = _arrow_type(kinds - {"null"})
            if arrow_type is None:
                values = [None if value is None else _as_json(value) for value in values]
            try:
                columns.append(pa.array(values, arrow_type or "string"))
            except UnicodeEncodeError as error:
                raise DataError(f"Parquet holds only Unicode, and {error.object[:60]!r} is none") from None
        return pa.table(columns, names=self.names)


class JSONRows(RecordRows):
    """Each line is an object. A blank one is a row with nothing in it."""

    def records(self, data: bytes) -> Iterator[Mapping[str, Any]]:
        return _objects(data, json.loads)

    def fields(self, data: bytes) -> Iterator[Sequence[str]]:
        """A number keeps its digits."""
        for record in exact_objects(data):
            yield [
                json_rows.as_field(record.get(name)).decode(errors="surrogateescape") for name in self._kinds
            ]

    def json_lines(self, data: bytes) -> bytes:
        return data


class PairRows(RecordRows):
    """What a user's job emits: a `key` unless that is None, then a `value`, or the items of a dict."""

    def __init__(self, read: Callable[[bytes], tuple[Any, Any]]) -> None:
        super().__init__()
        self._read = read

    def records(self, data: bytes) -> Iterator[Mapping[str, Any]]:
        for line in data.split(b"\n")[:-1]:
            try:
                key, value = self._read(line)
            except Exception as error:  # the protocol may be the user's own
                raise DataError(
                    f"the job's output protocol cannot read its row {shorten(line)}: {error!r}"
                ) from None
            record = {} if key is None else {"key": key}
            spreads = isinstance(value, dict) and value and all(isinstance(name, str) for name in value)
            yield {**record, **value} if spreads and not record.keys() & value else {**record, "value": value}


def exact_objects(data: bytes) -> Iterator[dict[str, Any]]:
    """In which a number is its digits."""
    number = json_rows.Number
    return _objects(
        data, json.JSONDecoder(parse_float=number, parse_int=number, parse_constant=number).decode
    )


def _objects(data: bytes, read: Callable[[str], Any]) -> Iterator[dict[str, Any]]:
    for line in data.split(b"\n")[:-1]:
        try:
            found = read(line.decode(errors="surrogateescape")) if line.strip() else {}
        except (ValueError, RecursionError) as error:
            raise DataError(f"a row is not JSON ({error}): {shorten(line)}") from None
        yield found if isinstance(found, dict) else {"value": found}


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return "" if value is None else value if isinstance(value, str) else _as_json(value)


def _as_json(value: Any) -> str:
    try:
        return _encode(value)
    except ValueError:  # NaN and infinity are no JSON
        return _encode(_without_nan(value))
    except TypeError as error:
        raise DataError(f"a value cannot be written as JSON: {error}") from None


def _spelled(value: Any) -> str:
    if not isinstance(value, bytes):
        raise TypeError(f"it is a {type(value).__name__}")
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise TypeError(f"the bytes {shorten(value)} are not UTF-8") from None


_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_spelled
).encode


def _without_nan(value: Any) -> Any:
    """Such numbers become the strings that Spark writes for them."""
    if isinstance(value, dict):
        return {_without_nan(name): _without_nan(each) for name, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_without_nan(each) for each in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def _kind_of(value: Any) -> str:
    if type(value) is int and abs(value) > _EXACT_IN_A_DOUBLE:
        return "long" if -(1 << 63) <= value < 1 << 63 else "huge"
    return "null" if value is None else type(value).__name__


def _arrow_type(kinds: set[str]) -> str | None:
    holders = {
        "string": {"str"},
        "bool": {"bool"},
        "int64": {"int", "long"},
        "double": {"int", "float"},
        "binary": {"bytes"},
    }
    return next((arrow_type for arrow_type, held in holders.items() if kinds <= held), None)
