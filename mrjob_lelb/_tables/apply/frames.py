"""From Arrow to the frames that a function gets, and from what it returns to Arrow."""

from __future__ import annotations

import importlib
import sys
from datetime import datetime
from itertools import chain
from typing import Any, Callable, Mapping

import pyarrow as pa
from pyarrow import types

from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import Array, ArrowTable, DataType, decoded

#: Gives the frame of a table's rows from a start up to an end.
Framer = Callable[[int, int], Any]

_MOST_CONVERSIONS = 8  # of one table
_LARGEST_COPIED = 32 << 20
_DATE = pa.date32()
_LARGE_TEXT = 1 << 30


class NoFrameError(ValueError):
    """What the function returned is no table. Its text ends the sentence "the function returned"."""


def framer_of(frames: str, table: ArrowTable, groups: int) -> Framer:
    """A frame depends on its own rows alone, and never on the others in `table`."""
    if frames == "arrow":
        return lambda start, end: table.slice(start, end - start)
    if frames == "polars":
        whole = importlib.import_module("polars").from_arrow(table)
        return lambda start, end: whole.slice(start, end - start)
    if groups == 1 or table.nbytes > _LARGEST_COPIED or any(map(types.is_nested, table.schema.types)):
        return lambda start, end: table.slice(start, end - start).to_pandas(use_threads=False)
    return _PandasSlices(table).frame


class _PandasSlices:
    """Slicing a frame costs a tenth of converting one.

    But integers become floats, and booleans objects, if any of them is null. So the table is converted once
    for each combination of such columns in which its groups have nulls, with the other columns filled in.
    """

    def __init__(self, table: ArrowTable) -> None:
        self._table = table
        self._changing = [
            (place, column.combine_chunks())
            for place, column in enumerate(table.columns)
            if column.null_count and (types.is_integer(column.type) or types.is_boolean(column.type))
        ]
        self._converted: dict[tuple[int, ...], Any] = {}
        self._index = importlib.import_module("pandas").RangeIndex

    def frame(self, start: int, end: int) -> Any:
        complete = tuple(place for place, column in self._changing if not column[start:end].null_count)
        if complete not in self._converted:
            if len(self._converted) == _MOST_CONVERSIONS:
                return self._table.slice(start, end - start).to_pandas(use_threads=False)
            self._converted[complete] = self._filled(complete).to_pandas(use_threads=False)
        frame = self._converted[complete][start:end].copy()
        frame.index = self._index(end - start)
        return frame

    def _filled(self, places: tuple[int, ...]) -> ArrowTable:
        table = self._table
        for place in places:
            field = table.field(place)
            table = table.set_column(place, field, table[place].fill_null(pa.scalar(0).cast(field.type)))
        return table


def columns_of(result: Any, declared: Mapping[str, DataType]) -> dict[str, Array]:
    """Copies, since the function may change its result and return it again."""
    try:
        named = _named_columns(result, declared)
    except (pa.ArrowException, OverflowError) as error:
        raise NoFrameError(f"values that are of no one type: {error}") from None
    columns = {str(name): _plain(column) for name, column in named}
    if len(columns) < len(named):
        names = [str(name) for name, _ in named]
        raise NoFrameError(f"two columns named {max(names, key=names.count)!r}")
    return columns


def _named_columns(result: Any, declared: Mapping[str, DataType]) -> list[tuple[Any, Array]]:
    if result is None:
        return []
    if isinstance(result, list) and all(isinstance(row, dict) for row in result):
        names = dict.fromkeys(chain.from_iterable(result))
        return [(name, _array(name, [row.get(name) for row in result], declared)) for name in names]
    if _is_frame_of("pandas", result):
        columns = with_index_as_columns(result).items()
        return [
            (name, _array(name, column.values if _is_numeric(column) else column, declared, True))
            for name, column in columns
        ]
    if _is_frame_of("polars", result):
        result = result.to_arrow()
    if isinstance(result, (pa.Table, pa.RecordBatch)):
        return list(zip(result.schema.names, result.columns))
    kind = type(result).__name__
    if isinstance(result, list):
        kind = next(type(row).__name__ for row in result if not isinstance(row, dict))
        raise NoFrameError(f"a list with a value of type {kind}, where each row must be a dict")
    hint = {"dict": ", as in [row]", "Series": ", as in [series.to_dict()]"}.get(kind, "")
    raise NoFrameError(f"a value of type {kind}; return a frame, None or a list of dicts{hint}")


def with_index_as_columns(frame: Any) -> Any:
    """Of pandas. An index that has no name and only numbers the rows is no data."""
    index = frame.index
    if index.nlevels == 1 and index.name is None and (index.dtype.kind in "iu" or not len(index)):
        return frame
    # After `set_index(drop=False)` or `groupby`, a level may be a column already.
    repeated = [name for name in index.names if name is not None and name in frame.columns]
    frame = frame.reset_index(repeated, drop=True) if repeated else frame
    return frame if len(repeated) == index.nlevels else frame.reset_index()


def _is_numeric(series: Any) -> bool:
    """Its plain array says all, and pyarrow takes that four times as fast."""
    return series.dtype.kind in "iufb"


def _is_frame_of(library: str, result: Any) -> bool:
    return isinstance(result, getattr(sys.modules.get(library), "DataFrame", ()))


def _array(name: Any, values: Any, declared: Mapping[str, DataType], nan_is_null: bool = False) -> Array:
    """Only a nested type is given to pyarrow, which cannot infer a map. A plain one would cut a float."""
    kind = declared.get(name)
    try:
        column = pa.array(values, kind if kind and types.is_nested(kind) else None, from_pandas=nan_is_null)
    except (pa.ArrowException, OverflowError) as error:
        raise NoFrameError(f"a column {name!r} that Arrow cannot hold: {error.args[0]}") from None
    if column.type == _DATE and any(isinstance(value, datetime) for value in values):  # it has cut them
        raise NoFrameError(f"a column {name!r} with both dates and times")
    return column


def _plain(column: Array) -> Array:
    if isinstance(column, pa.NumericArray):  # the usual case, at a fraction of the cost
        return pa.concat_arrays([column])
    column = decoded(column)
    kind = schemas.plain_type(column.type)
    if kind == pa.large_string() and column.nbytes < _LARGE_TEXT:  # as pandas and Polars give all text
        kind = pa.string()
    return pa.concat_arrays([column]) if kind == column.type else column.cast(kind)
