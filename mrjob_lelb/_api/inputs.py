"""The inputs of the API's functions as paths. What is only in memory becomes a Parquet file for the run."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any, Iterator

from mrjob_lelb._api.result import Result
from mrjob_lelb._core.errors import UsageError

_ROWS_IN_A_GROUP = 1 << 16  # a file is split only between row groups
_ACCEPTED = "give a path, an earlier Result, an Arrow table or a data frame, or a list of those"


@contextlib.contextmanager
def as_paths(inputs: Any, as_tables: bool) -> Iterator[list[str]]:
    """`as_tables` if the command reads columns, and not lines."""
    is_one = isinstance(inputs, (str, bytes, Mapping)) or hasattr(inputs, "shape") or _is_table(inputs)
    listed = list(inputs) if isinstance(inputs, Iterable) and not is_one else [inputs]
    if not listed:
        raise UsageError('no input was given; "-" is standard input')
    with contextlib.ExitStack() as stack:

        def path_of(number: int, given: Any) -> str:
            if isinstance(given, (str, os.PathLike)):
                return os.fsdecode(given)
            directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="mrjob-lelb-input-"))
            return _stored(given, f"{directory}/input-{number}", as_tables)

        yield [path_of(number, given) for number, given in enumerate(listed, 1)]


def _stored(given: Any, stem: str, as_tables: bool) -> str:
    if isinstance(given, Result):
        reader = given._reader()
        return reader.as_files(stem, as_tables) or _written(reader.tables(), stem)
    if not _is_table(given):
        kind = type(given).__name__
        raise UsageError(
            f"an input is of type {kind}: " + ("collect() it" if kind == "LazyFrame" else _ACCEPTED)
        )
    import pyarrow as pa

    try:
        return _written(_tables_in(given), stem)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        causes = "; ".join(map(str, error.args))
        raise UsageError(
            f"the {type(given).__name__} that is an input is no table for Arrow: {causes}"
        ) from None


def _is_table(given: Any) -> bool:
    return _is_pandas(given) or hasattr(type(given), "__arrow_c_stream__")


def _is_pandas(given: Any) -> bool:
    return isinstance(given, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def _tables_in(given: Any) -> Iterator[Any]:
    import pyarrow as pa

    from mrjob_lelb._tables.apply.frames import with_index_as_columns

    if _is_pandas(given):
        given = pa.Table.from_pandas(with_index_as_columns(given), preserve_index=False)
    batches = pa.RecordBatchReader.from_stream(given)
    yield batches.schema.empty_table()
    yield from (pa.Table.from_batches([batch]) for batch in batches)


def _written(tables: Iterator[Any], stem: str) -> str:
    """The first table gives the schema, and may have no rows."""
    import pyarrow.parquet as pq

    schema = next(tables).schema
    with pq.ParquetWriter(f"{stem}.parquet", schema) as writer:
        for table in filter(len, tables):
            writer.write_table(table, _ROWS_IN_A_GROUP)
    return f"{stem}.parquet"
