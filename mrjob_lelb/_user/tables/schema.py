"""OUTPUT_SCHEMA: from the pairs that a job's last step yields to Arrow tables.

The job's process writes each pair as one line, so that rows are ordered, limited and handed over as any job's
are. That line is a JSON list of the columns' values, with a tag around those that JSON lacks. The task then
makes tables of the lines.
"""

from __future__ import annotations

import json
import reprlib
import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Callable, Iterator, Sequence

import pyarrow as pa
from pyarrow import types

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._io.arrow.arrays import Array, ArrowTable, DataType
from mrjob_lelb._io.arrow.schemas import Schema, plain_type
from mrjob_lelb._user.records.codec import Write

_TAG = "\0"
_UNTAGGED: dict[str, Callable[[Any], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda parts: timedelta(*parts),
    "decimal": Decimal,
    "bytes": bytes.fromhex,
    "map": lambda pairs: list(map(tuple, pairs)),
}
_MICROSECONDS = {"s": 1_000_000, "ms": 1000}
_ARROWS_REFUSALS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def row_writer(schema: Schema) -> Write:
    """A dict gives columns by name. A key is `key` or the first column, and a value `value` or the last."""
    names = schema.names
    known = set(names)
    of_key, of_value = "key" if "key" in known else names[0], "value" if "value" in known else names[-1]
    holds_dicts = types.is_struct(schema.field(of_value).type) or types.is_map(schema.field(of_value).type)
    maps = [field.name for field in schema if types.is_map(field.type)]
    encode = json.JSONEncoder(separators=(",", ":"), default=_tagged).encode

    def write(key: Any, value: Any) -> bytes:
        spreads = isinstance(value, dict) and (not holds_dicts or not known.isdisjoint(value))
        row = dict(value) if spreads else {} if value is None else {of_value: value}
        if key is not None and row.setdefault(of_key, key) is not key and row[of_key] != key:
            raise ValueError(f"the key and the value are both for the column {of_key!r} of OUTPUT_SCHEMA")
        if not known.issuperset(row):
            unknown = next(name for name in row if name not in known)
            raise ValueError(f"OUTPUT_SCHEMA has no column {unknown!r}; it has {', '.join(names)}")
        for name in maps:
            if row.get(name) is not None:  # JSON would make texts of the keys
                row[name] = {_TAG: ["map", list(dict(row[name]).items())]}
        return encode(list(map(row.get, names))).encode()

    return write


def table_of(lines: bytes, schema: Schema) -> ArrowTable:
    """Raises rather than change a value."""
    try:
        rows = json.loads(b"[%b]" % lines[:-1].replace(b"\n", b","), object_hook=_untagged)
    except ValueError:
        rows = [None]
    if len(rows) != lines.count(b"\n") or any(
        type(row) is not list or len(row) != len(schema) for row in rows
    ):
        raise DataError("a job with an OUTPUT_SCHEMA must yield its rows, and not write them to self.stdout")
    columns = zip(*rows) if rows else [()] * len(schema)
    return pa.table(list(map(_column, columns, schema)), names=schema.names)


def wrapped(marked: bytes) -> ArrowTable:
    """Lines that the driver must merge into key order stay lines until then, in a part that holds tables."""
    return pa.table({"lines": pa.array([marked], pa.large_binary())})


def unwrapped(table: ArrowTable) -> bytes:
    return b"".join(table.column(0).to_pylist())


def _column(values: Sequence[Any], field: Any) -> Array:
    kind = plain_type(field.type)
    for value in _misfits(values, field):
        raise _does_not_fit(value, field)
    try:
        return pa.array(values, kind)
    except _ARROWS_REFUSALS as error:
        for value in values:
            try:
                pa.array([value], kind)
            except _ARROWS_REFUSALS:
                raise _does_not_fit(value, field) from None
        raise DataError(f"the column {field.name!r} of OUTPUT_SCHEMA: {error}") from None


def _does_not_fit(value: Any, field: Any) -> DataError:
    kind = f"{field.type}{'' if field.nullable else ' not null'}"
    shown = reprlib.Repr()
    shown.maxother = shown.maxstring = 80
    return DataError(f"{shown.repr(value)} does not fit the column {field.name!r} of OUTPUT_SCHEMA, {kind}")


def _misfits(values: Sequence[Any], field: Any) -> Iterator[Any]:
    """Those that pyarrow would take, but change: it rounds numbers and times, and drops unknown keys."""
    kind: DataType = plain_type(field.type)
    given = [value for value in values if value is not None]
    if len(given) < len(values) and not field.nullable:
        yield None
    if types.is_integer(kind):
        yield from (each for each in given if type(each) is not int and not _is_whole(each))
    elif types.is_date(kind):
        yield from (each for each in given if type(each) is not date)
    elif types.is_temporal(kind):
        unit = _MICROSECONDS.get(getattr(kind, "unit", ""), 1)
        for each in given:
            micros = getattr(each, "microsecond", getattr(each, "microseconds", None))
            yield from [each] if micros is None or micros % unit else ()
    elif types.is_struct(kind):
        names = {inner.name for inner in kind}
        yield from (each for each in given if not (isinstance(each, dict) and names.issuperset(each)))
        for inner in kind:
            yield from _misfits([each.get(inner.name) for each in given], inner)
    elif types.is_map(kind):
        yield from (each for each in given if not isinstance(each, (dict, list)))
        pairs = [pair for each in given for pair in (each.items() if isinstance(each, dict) else each)]
        yield from (pair for pair in pairs if not isinstance(pair, tuple))
        yield from _misfits([key for key, _ in pairs], kind.key_field)
        yield from _misfits([item for _, item in pairs], kind.item_field)
    elif types.is_nested(kind):
        yield from (each for each in given if not isinstance(each, list))
        yield from _misfits([item for each in given for item in each], kind.field(0))


def _is_whole(value: Any) -> bool:
    return type(value) is float and value.is_integer()


def _tagged(value: Any) -> Any:
    if isinstance(value, (date, time)):
        if value != value:  # pandas' NaT
            return None
        if getattr(value, "nanosecond", 0):
            raise TypeError(f"{value!r} has nanoseconds; round it to microseconds")
        tag = "datetime" if isinstance(value, datetime) else "date" if isinstance(value, date) else "time"
        return {_TAG: [tag, value.isoformat()]}
    if isinstance(value, Decimal):
        return {_TAG: ["decimal", str(value)]}
    if isinstance(value, timedelta):
        return {_TAG: ["timedelta", [value.days, value.seconds, value.microseconds]]}
    if isinstance(value, (bytes, bytearray, uuid.UUID)):
        return {_TAG: ["bytes", value.hex if isinstance(value, uuid.UUID) else value.hex()]}
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise TypeError(f"no column of OUTPUT_SCHEMA can hold a {type(value).__name__}")


def _untagged(found: dict[str, Any]) -> Any:
    if _TAG not in found:
        return found
    tag, content = found[_TAG]
    return _UNTAGGED[tag](content)
