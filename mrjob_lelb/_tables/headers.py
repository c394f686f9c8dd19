"""The separator and the header of a text table. What is plain is read so; what is ambiguous is refused."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, Sequence

from mrjob_lelb._core.ceilings import MAX_HEADER_BYTES
from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.keytext import escape, shorten
from mrjob_lelb._io.files import Files, is_uri, side_by_side
from mrjob_lelb._io.formats import CSV
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.tables import Table
from mrjob_lelb._tables.first_lines import Row, Top, read_top
from mrjob_lelb._tables.options import TableOptions
from mrjob_lelb._tables.separators import (
    ROWS_COMPARED,
    SEPARATORS,
    by_likelihood,
    check_separator,
    is_misquoted,
)

_MOST_TITLE_ROWS = 30
_OUR_PART = re.compile(r"(.*part-)\d{5}((?:\.\w+)*)")


class _Head(NamedTuple):
    """How one file begins."""

    source: Source  # with `skip` past the header
    table: Table
    notes: list[str]


def places_of(wanted: str, names: Sequence[str]) -> list[int]:
    """The numbers of the columns of that name. Spaces around it and case count only where they decide."""
    for plain in (str, str.strip, lambda name: name.strip().casefold()):
        found = [place for place, name in enumerate(names, 1) if plain(name) == plain(wanted)]
        if found:
            return found
    return []


def describe_separated(
    options: TableOptions, sources: Sequence[Source], files: Files, fields: Sequence[int | str]
) -> tuple[Table, list[Source], list[str]]:
    """The table, its sources as tasks read them, and the notes for the summary."""
    escape_char = os.fsencode(sources[0].reading.escape_char) if sources else b""
    if escape_char and (not options.csv or escape_char == options.separator_bytes):
        raise UsageError("--escape-char needs --csv, and must differ from the separator")
    plain = replace(options.plain_table(), escape=escape_char)

    def head_of(source: Source, first_part: _Head | None = None) -> _Head:
        top = read_top(files, source, options.skip, options.csv or options.header)
        return (first_part and _continued(first_part, top)) or _head(options, plain, top, fields)

    if not (options.csv or options.header or options.skip):  # there is only its width to learn
        return (
            _common_table([head_of(source) for source in sources[:ROWS_COMPARED]]) or plain,
            list(sources),
            [],
        )
    waits = any(is_uri(source.path) for source in sources)
    leaders = _first_parts(sources) if options.header else {}
    own = [number for number in range(len(sources)) if number not in leaders]
    found = dict(zip(own, side_by_side(lambda number: head_of(sources[number]), own, waits)))
    later = side_by_side(lambda n: head_of(sources[n], found[leaders[n]]), list(leaders), waits)
    heads = [head for _, head in sorted({**found, **dict(zip(leaders, later))}.items())]
    table = _common_table(heads) or plain
    ready = [head.source for head in heads]
    if options.csv:
        dialect = {"separator": escape(table.separator), "width": len(table.names)}
        ready = [source._replace(format=CSV, settings=dialect) for source in ready]
    return table, ready, _summed_up(heads)


def _head(options: TableOptions, table: Table, top: Top, fields: Sequence[int | str]) -> _Head:
    name, notes = top.source.name, []
    named = [field for field in fields if isinstance(field, str)]
    may_choose = options.separator is None and not top.declared
    if top.declared:
        if options.separator is not None and top.declared != table.separator:
            raise LELBError(f"{name}: its first line says sep={escape(top.declared)}, which -t contradicts")
        table = replace(table, separator=top.declared)
        notes.append(f"skipped the line sep={escape(top.declared)}")
    choices = [table]
    if may_choose and options.csv and options.header:
        choices = by_likelihood(table, top)
    # The header is the first row, or else the first that has the named keys below a title.
    most_titles = _MOST_TITLE_ROWS if named and options.skip is None else 0
    chosen, place = _located(choices, top, named, most_titles)
    if chosen.separator != table.separator:
        notes.append(f"its fields are separated by {SEPARATORS[chosen.separator]}")
    elif may_choose and (fields or is_misquoted(table, top)) and (options.csv or options.header):
        check_separator(table, top, place, options.header)
    rows = list(islice(top.rows(chosen), place + ROWS_COMPARED))
    if not (options.header and rows):
        source = top.source
        if options.header:
            _check_all_blank(chosen, top)
            source = source._replace(skip=source.skip + sum(map(len, top.lines)))
        return _Head(source, replace(chosen, width=max((len(row.fields) for row in rows), default=0)), notes)
    header = rows[place]
    if place:
        notes.append(f'skipped what stands above the header, from "{shorten(rows[0].text.rstrip())}"')
    elif options.skip is None and not named and len(rows) > 1 and header.filled * 2 <= rows[1].filled:
        raise LELBError(
            f'{name}: the first line, "{shorten(header.text.rstrip())}", looks like a title '
            "above the header; leave lines out with --skip N, or say --skip 0 if it is the header"
        )
    return _Head(top.source._replace(skip=header.end), _with_header(chosen, header, top.source), notes)


def _with_header(table: Table, header: Row, source: Source) -> Table:
    if len(header.text) > MAX_HEADER_BYTES:
        raise LELBError(f"{source.name}: its header is over the limit of {MAX_HEADER_BYTES >> 20} MiB")
    fault = table.quoting.fault(header.text, 0) if table.quoted else None
    if fault:
        raise LELBError(f"{source.name}: in the header, {fault.partition('; mend')[0]}")
    return replace(table, names=_names(header), header=header.text, width=len(header.fields))


def _names(row: Row) -> list[str]:
    return [os.fsdecode(name).strip() for name in row.fields]


def _check_all_blank(table: Table, top: Top) -> None:
    """Of a file in which no header was found."""
    if table.quoted and not all(table.quoting.row.match(line + b"\n") for line in top.lines):
        raise LELBError(f"{top.source.name}: in the header, a quote is never closed")
    if not top.is_whole:
        raise LELBError(f"{top.source.name}: its first lines have no header; leave them out with --skip N")


def _located(choices: Sequence[Table], top: Top, named: Sequence[str], most_titles: int) -> tuple[Table, int]:
    """The likeliest table that has the named keys, and which of its rows is the header."""
    found = None
    for table in choices:
        place = _header_place(table, top, named, most_titles)
        if place is not None and (found is None or place):
            found = table, place
            # A lone word that happens to be a key may yet be a title.
            if not most_titles or next(islice(top.rows(table), place, None)).filled > 1:
                break
    return found or (choices[0], 0)


def _header_place(table: Table, top: Top, named: Sequence[str], most_titles: int) -> int | None:
    """Which row has the named keys. Only rows that are plainly narrower can stand above it."""
    rows = list(islice(top.rows(table), most_titles + 1))
    found = None
    for place, row in enumerate(rows):
        if all(places_of(name, _names(row)) for name in named) and all(
            above.filled * 2 <= row.filled or len(above.fields) < len(row.fields) for above in rows[:place]
        ):
            found = place if found is None or rows[found].filled == 1 else found
    return found


def _first_parts(sources: Sequence[Source]) -> dict[int, int]:
    """For each of a job's later parts, where its first part is among the sources."""
    numbers = {source.uri: number for number, source in enumerate(sources)}
    parts = {number: _OUR_PART.fullmatch(source.uri) for number, source in enumerate(sources)}
    firsts = {n: numbers.get(f"{part[1]}00000{part[2]}") for n, part in parts.items() if part}
    return {
        n: first for n, first in firsts.items() if first is not None and sources[n].uri != sources[first].uri
    }


def _continued(first_part: _Head, top: Top) -> _Head | None:
    """By default, only the first of our own parts has the header. None if this one seems to have its own."""
    table = first_part.table
    row = next(top.rows(table), None)
    if not table.names or (row and len(set(_names(row)) & set(table.names) - {""}) * 2 > row.filled):
        return None
    return _Head(top.source, table, ["read as rows under the first part's header"] if top.lines else [])


def _common_table(heads: Sequence[_Head]) -> Table | None:
    filled = [head for head in heads if head.table.width]
    for head in filled:
        if head.table.names != filled[0].table.names:
            raise LELBError(f"{head.source.name}: its header differs from that of {filled[0].source.name}")
        if head.table.separator != filled[0].table.separator:
            raise LELBError(f"{head.source.name}: its separator differs from that of {filled[0].source.name}")
    return replace(filled[0].table, width=max(head.table.width for head in filled)) if filled else None


def _summed_up(heads: Sequence[_Head]) -> list[str]:
    """One line for each kind of note, however many files it is about."""
    about: dict[str, list[tuple[str, str]]] = {}
    for head in heads:
        for note in head.notes:
            about.setdefault(note.partition('"')[0], []).append((head.source.name, note))
    return [
        f"{name}{f' and {len(others):,} more' if others else ''}: {note}"
        for (name, note), *others in about.values()
    ]
