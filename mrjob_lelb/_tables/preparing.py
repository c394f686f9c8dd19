"""From the files of a table to its description, in the driver."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from typing import Any, NamedTuple, Sequence

from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._core.registry import FORMATS
from mrjob_lelb._io.codecs import naming_faults
from mrjob_lelb._io.files import Files, is_uri, side_by_side
from mrjob_lelb._io.formats import JSON_LINES, format_of
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.tables import JsonTable, Table
from mrjob_lelb._kind import Alert
from mrjob_lelb._tables.headers import describe_separated, places_of
from mrjob_lelb._tables.options import TableOptions
from mrjob_lelb._tables.partitions import partition_names, with_partitions

#: Finds a field such as `Total` in a line.
TOTALS = re.compile(
    rb'(?i)(?:^|[,;|\t:])[ "]*((?:grand |sub-?)?totals?|sum|summe|gesamt)[ :"]*(?:$|[,;|\t}\r])'
)
_TAIL_BYTES = 1 << 13
_MOST_TAILS = 100


class Prepared(NamedTuple):
    """A table that tasks can read."""

    table: Table
    sources: Sequence[Source]  # which now start at their first row
    fields: Sequence[int]  # the number of each field that was asked for
    notes: Sequence[str]  # for the summary: what was skipped or inferred
    where: str  # how a message names the table

    def missing(self, field: int | str) -> LELBError:
        """The error for a field that turned out to be in no row."""
        if self.table.typed:
            return LELBError(f"{self.where}: no row has field {field}")
        separator = self.table.separator.decode(errors="replace")
        return LELBError(
            f"{self.where}: no row has field {field} when split at {separator!r}; "
            "name the separator with -t or --csv"
        )

    def arrow_field(self, number: int) -> Any:
        """A field's name and type, where the table comes as Arrow batches. Otherwise None."""
        if not self.table.schema:
            return None
        from mrjob_lelb._tables.typed_files import arrow_field

        return arrow_field(self.table, number)


def prepare(
    options: TableOptions,
    sources: Sequence[Source],
    files: Files,
    fields: Sequence[int | str],
    only_fields: bool = False,
) -> Prepared:
    """Read the top of each file. `fields` are all that the command names, by number or name.

    With `only_fields` no other column is needed, so a file in columns is read no further.
    """
    where = sources[0].name if len(sources) == 1 else "the input"
    named = [field for field in fields if isinstance(field, str)]
    if not named and (fields or options.csv or options.header or options.skip or options.separator):
        sources = [_as_text(source) for source in sources]
    unlike = next((source for source in sources if source.format != sources[0].format), None)
    if unlike:
        raise LELBError(f"{unlike.name}: its format differs from that of {sources[0].name}")
    in_directories = partition_names(sources)
    notes: list[str] = []
    if sources and format_of(sources[0]).in_batches:
        from mrjob_lelb._tables.typed_files import describe_typed

        table, sources = describe_typed(sources, fields, only_fields)
    elif sources and (names := format_of(sources[0]).keys(files, sources)) is not None:
        paths = [name for name in dict.fromkeys(named) if name not in names]
        table = JsonTable(names=names, width=len(names), paths=paths)
        sources = [
            each.read_with(jsonl=True)._replace(settings={"parsed_later": bool(fields)}) for each in sources
        ]
    elif named and sources and not options.header:
        raise UsageError(f"{named[0]!r}: a field is a number from 1, or a name under --header or --jsonl")
    else:
        in_files = [field for field in fields if field not in in_directories]
        table, sources, notes = describe_separated(options, sources, files, in_files)
        table, sources = with_partitions(table, sources)
    if table.typed and options.skip:
        raise UsageError(f"--skip is for separated text, and {where} names its own columns")
    table = replace(table, decimal_mark=options.decimal_mark)
    if table.header and not table.typed:
        notes = [*map(Alert, _closing_totals(files, sources)), *notes]
    return Prepared(table, sources, [number_of(field, table, where) for field in fields], notes, where)


def _as_text(source: Source) -> Source:
    """A suffix does not make JSON of a file that the options describe as separated text."""
    by_suffix_alone = source.format == JSON_LINES and not source.reading.jsonl
    return source._replace(format=FORMATS["lines"]) if by_suffix_alone else source


def number_of(field: int | str, table: Table, where: str) -> int:
    names = [*table.names, *table.paths]
    if isinstance(field, int) or not names:  # with no header, there are no rows either
        return field if isinstance(field, int) else 1
    found = places_of(field, names)
    if len(found) > 1:
        raise LELBError(f"{where}: {len(found)} columns are named {field!r}; give the column's number")
    if not found:
        listed = shorten(os.fsencode(", ".join(names)), 200)
        advice = "" if table.typed else " (use --skip N if lines stand above the header)"
        if any("\udc80" <= letter <= "\udcff" for letter in "".join(names)):
            advice = " (it is not UTF-8: name its encoding, such as --encoding latin-1)"
        raise LELBError(f"{where}: no column is named {field!r}; the header has {listed}{advice}")
    return found[0]


def _closing_totals(files: Files, sources: Sequence[Source]) -> list[str]:
    """A warning if a file ends in a row of totals, as a spreadsheet's export may. The row is still read."""

    def totals_in(source: Source) -> tuple[int, bytes] | None:
        start = max(source.size - _TAIL_BYTES, source.skip)
        with naming_faults(source.name), files.open(source.path) as stream:
            stream.seek(start)
            tail = stream.read(source.size - start)
        earlier, _, last = tail.rstrip(b' \t\r\n,;|"').rpartition(b"\n")
        is_alone = earlier and TOTALS.search(last) and not any(map(TOTALS.search, earlier.split(b"\n")))
        return (start + len(earlier) + 1, tail[len(earlier) + 1 :].splitlines()[0]) if is_alone else None

    some = [source for source in sources if not source.streamed][:_MOST_TAILS]
    tails = side_by_side(totals_in, some, waits=any(is_uri(source.path) for source in some))
    found = [(source, tail) for source, tail in zip(some, tails) if tail]
    if not found:
        return []
    source, (offset, line) = found[0]
    (place,) = format_of(source).places(files, source, [offset])
    others = f", as does the last row of {len(found) - 1:,} more of the files" if len(found) > 1 else ""
    return [
        f'{place}: the last row, "{shorten(line)}", looks like a row of totals{others}; '
        "it is read like any other"
    ]
