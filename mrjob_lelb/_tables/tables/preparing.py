"""From the sources of a table to its description, in the driver."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Sequence

from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._core.registry import FORMATS
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import JSON_LINES, format_of
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.tables import Table
from mrjob_lelb._tables.tables.names import places_of
from mrjob_lelb._tables.tables.separated import describe_separated

if TYPE_CHECKING:
    from mrjob_lelb._tables.tables.options import TableKind


class Prepared(NamedTuple):
    """A table that tasks can read."""

    table: Table
    sources: Sequence[Source]  # which now start at their first row
    fields: Sequence[int]  # the number of each field that was asked for
    notes: Sequence[str]  # for the summary: what was skipped or inferred
    where: str  # how a message names the table

    def narrowed(self) -> Sequence[Source]:
        """The sources, for a kind that needs only `fields`. A format may then leave the others empty."""
        return [
            source._replace(settings={**source.settings, "only_fields": sorted(set(self.fields))})
            if self.table.schema
            else source
            for source in self.sources
        ]

    def missing(self, field: int | str) -> LELBError:
        """The error for a field that turned out to be in no row."""
        if self.table.format not in ("text", "csv"):
            return LELBError(f"{self.where}: no row has field {field}")
        separator = self.table.separator.decode(errors="replace")
        return LELBError(
            f"{self.where}: no row has field {field} when split at {separator!r}; "
            "name the separator with -t or --csv"
        )


def prepare(
    options: TableKind, sources: Sequence[Source], files: Files, fields: Sequence[int | str]
) -> Prepared:
    where = sources[0].name if len(sources) == 1 else "the input"
    named = [field for field in fields if isinstance(field, str)]
    if not named and (fields or options.csv or options.header or options.skip or options.separator):
        sources = [_as_text(source) for source in sources]
    unlike = next((source for source in sources if source.format != sources[0].format), None)
    if unlike:
        raise LELBError(f"{unlike.name}: its format differs from that of {sources[0].name}")
    table = format_of(sources[0]).table(files, sources) if sources else None
    notes: list[str] = []
    if table is None:
        if named and sources and not options.header:
            raise UsageError(f"{named[0]!r}: a field is a number from 1, or a name under --header or --jsonl")
        table, sources, notes = describe_separated(options, sources, files, fields)
    elif options.skip:
        raise UsageError(f"--skip is for text, and {where} is {table.format}")
    if table.format == "jsonl":
        table = replace(table, paths=[name for name in dict.fromkeys(named) if name not in table.names])
        sources = [
            source.read_with(jsonl=True)._replace(settings={"parsed_later": bool(fields)})
            for source in sources
        ]
    if table.schema:  # the files may differ in how wide a type is
        sources = [source._replace(settings={"schema": table.schema}) for source in sources]
    table = replace(table, decimal_mark=options.decimal_mark)
    return Prepared(table, sources, [_number_of(field, table, where) for field in fields], notes, where)


def _as_text(source: Source) -> Source:
    """A suffix does not make JSON of a file that the options describe as separated text."""
    by_suffix_alone = source.format == JSON_LINES and not source.reading.jsonl
    return source._replace(format=FORMATS["lines"]) if by_suffix_alone else source


def _number_of(field: int | str, table: Table, where: str) -> int:
    names = [*table.names, *table.paths]
    if isinstance(field, int) or not names:  # with no header, there are no rows either
        return field if isinstance(field, int) else 1
    found = places_of(field, names)
    if len(found) > 1:
        raise LELBError(f"{where}: {len(found)} columns are named {field!r}; give the column's number")
    if not found:
        listed = shorten(os.fsencode(", ".join(names)), 200)
        advice = "" if table.schema else " (use --skip N if lines stand above the header)"
        if any("\udc80" <= letter <= "\udcff" for letter in "".join(names)):
            advice = " (it is not UTF-8: name its encoding, such as --encoding latin-1)"
        raise LELBError(f"{where}: no column is named {field!r}; the header has {listed}{advice}")
    return found[0]
