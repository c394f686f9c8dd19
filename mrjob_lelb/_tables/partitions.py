"""The columns that a table gets from its directories, in the driver."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io.formats.rectangular import as_rectangular, separated_ending
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.tables import Table


def partition_names(sources: Sequence[Source]) -> list[str]:
    """Raises unless all files have the same."""
    names = [[column.name for column in source.partition] for source in sources]
    for source, own in zip(sources, names):
        if own != names[0]:
            raise LELBError(
                f"{source.name}: its directories give {_listed(own)}, "
                f"but those of {sources[0].name} give {_listed(names[0])}"
            )
    return names[0] if names else []


def with_partitions(table: Table, sources: list[Source]) -> tuple[Table, list[Source]]:
    """A table of separated text, in which those columns that its files lack follow their own."""
    names = [name for name in partition_names(sources) if name not in table.names]
    if not names or not table.width:
        return table, sources
    sources = [
        as_rectangular(source._replace(partition=[c for c in source.partition if c.name in names]), table)
        for source in sources
    ]
    if table.names:
        line, ending = table.header.rstrip(b"\r\n"), separated_ending(table, names, sources[0])
        header = line + table.restored(ending) + table.header[len(line) :]
        table = replace(table, names=[*table.names, *names], header=header)
    return replace(table, width=table.width + len(names)), sources


def _listed(names: Sequence[str]) -> str:
    return f"the column{'s' * (len(names) > 1)} {', '.join(names)}" if names else "no columns"
