"""Listing a directory in Hive's layout, and giving each file the columns that its path names."""

from __future__ import annotations

from typing import Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io import hive
from mrjob_lelb._io.files import Entry
from mrjob_lelb._io.splits import Source


def is_partition(entry: Entry) -> bool:
    return entry.is_dir and hive.is_partition(entry.name)


def holds_only_partitions(children: Sequence[Entry]) -> bool:
    return any(map(is_partition, children)) and all(each.hidden or is_partition(each) for each in children)


def with_partitions(sources: Sequence[Source], paths: Sequence[str | None]) -> list[Source]:
    """`paths` has None for a file that is not read so. A column has one type in the whole run."""
    found = [_columns_of(source, path) if path else [] for source, path in zip(sources, paths)]
    return [source._replace(partition=tuple(own)) for source, own in zip(sources, hive.typed(found))]


def _columns_of(source: Source, path: str) -> list[hive.Column]:
    try:
        return hive.columns_of(path)
    except ValueError as error:
        raise LELBError(f"{source.name}: {error}") from None
