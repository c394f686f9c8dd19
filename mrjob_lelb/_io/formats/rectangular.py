"""Giving each row of text all the columns of its table, those of its directories among them."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from itertools import groupby
from typing import Any, BinaryIO, Callable, Iterable, Iterator, Sequence

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._io import hive, tagged
from mrjob_lelb._io.formats import format_of, rejected
from mrjob_lelb._io.formats.lines import Lines
from mrjob_lelb._io.splits import BadRow, Chunk, Source, Span
from mrjob_lelb._io.tables import Table, json_rows

_RECTANGULAR = f"{__name__}:Rectangular"


class Rectangular(Lines):
    """Separated text in which each row has all columns: its own, and then those of its directories.

    A short row is filled up, a long one is refused, and a blank line is left out.
    """

    def __init__(
        self, own: Sequence[Any], table: dict[str, Any], columns: dict[str, int] | None = None
    ) -> None:
        """`own` is the source's real format and settings, and `table` has the file's dialect and width.

        `columns` are those of a mapper's dict, each with its index.
        """
        self._own = own
        self._table = Table.from_json(table)
        self._columns = columns

    def read(self, stream: BinaryIO, source: Source, span: Span, size: int) -> Iterator[Chunk]:
        plain = self._plain(source)
        return self._widened(format_of(plain).read(stream, plain, span, size), source)

    def sample(self, stream: BinaryIO, source: Source, windows: Sequence[Span], size: int) -> Iterator[Chunk]:
        plain = self._plain(source)
        chunks = format_of(plain).sample(stream, plain, windows, size)
        return (chunk for chunk in self._widened(chunks, source.read_with(max_bad_records=1)) if chunk.data)

    def values(self, source: Source, chunk: Chunk) -> Iterable[Any] | None:
        if self._columns is None:
            return None
        table, data, names = self._table, chunk.data, list(self._columns)
        separator = table.separator.decode(errors="surrogateescape")
        marks = b'"\v' + table.escape if table.quoted else b""
        if any(mark in data for mark in marks) or not table.separator.isascii():
            rows = ([field.decode() for field in table.fields(line)] for line in data.split(b"\n")[:-1])
        else:
            rows = (line.split(separator) for line in data.replace(b"\r\n", b"\n").decode().split("\n")[:-1])
        places = list(self._columns.values())
        if places != list(range(len(places))):
            rows = ([fields[place] for place in places] for fields in rows)
        return [dict(zip(names, fields)) for fields in rows]

    def _plain(self, source: Source) -> Source:
        return source._replace(format=self._own[0], settings=self._own[1])

    def _widened(self, chunks: Iterable[Chunk], source: Source) -> Iterator[Chunk]:
        texts = [column.text or "" for column in source.partition]
        ending = separated_ending(self._table, texts, source) if texts else b""
        for chunk in chunks:
            end = b"\r\n" if chunk.data.endswith(b"\r\n") else b"\n"
            if not (self._is_regular(chunk.data, end) and (self._columns is None or _is_utf8(chunk.data))):
                yield from _row_by_row(chunk, source, lambda line: self._widened_row(line, ending))
            else:
                yield _with_ending(chunk, chunk.data.replace(end, ending + end), ending) if ending else chunk

    def _is_regular(self, data: bytes, end: bytes) -> bool:
        """Whether every row has the table's width. Where that is hard to tell, the answer is no."""
        table = self._table
        if len(table.separator) > 1 or (table.escape and table.escape in data):
            return False
        if table.quoted and b'"' in data:
            field = rb'(?<![^%b\n])"[^"\n]*(?:""[^"\n]*)*"(?![^%b\r\n])' % ((re.escape(table.separator),) * 2)
            data = re.sub(field, b"", data)
        marks = table.separator + b"\r\n" + b'"' * table.quoted
        outline = data.translate(None, bytes(set(range(256)).difference(marks)))
        return outline == (table.separator * (table.width - 1) + end) * data.count(end)

    def _widened_row(self, line: bytes, ending: bytes) -> bytes | None:
        table = self._table
        row, cr = (line[:-1], b"\r") if line.endswith(b"\r") else (line, b"")
        if not row and table.width > 1:
            return None
        if self._columns is not None and not _is_utf8(row):
            raise BadRow(line, "the row is not UTF-8; name the input's encoding with --encoding")
        spare = table.width - len(fields := table.fields(line))
        if spare >= 0:
            return row + table.separator * spare + ending + cr
        if any(fields[spare:]) or not row.endswith(table.separator * -spare):
            raise BadRow(line, f"the row has {len(fields)} fields, but the table has {table.width}")
        return row[: spare * len(table.separator)] + ending + cr


def as_rectangular(source: Source, table: Table) -> Source:
    """`table` is as the file has it."""
    dialect = replace(table, names=(), header=b"").to_json()
    return source._replace(
        format=_RECTANGULAR, settings={"own": [source.format, source.settings], "table": dialect}
    )


def as_records(source: Source, table: Table, columns: dict[str, int]) -> Source:
    """A source whose `values` are dicts."""
    if source.format != _RECTANGULAR:
        source = as_rectangular(source._replace(partition=()), table)
    return source._replace(settings={**source.settings, "columns": columns})


def separated_ending(table: Table, texts: Sequence[str], source: Source) -> bytes:
    """What follows a row's own fields."""
    style = table.style(texts)
    try:
        return table.separator + style.fields([tagged.TEXT + text.encode() for text in texts])
    except DataError as error:
        raise DataError(f"{source.name}: in the name of its directory, {error}") from None


def with_members(chunks: Iterable[Chunk], source: Source) -> Iterator[Chunk]:
    """JSON lines. An object that has such a key keeps its own value."""
    members = {column.name: _member(column) for column in source.partition}
    labels = [member.partition(b'":')[0] + b'"' for member in members.values()]
    ending = b"".join(b"," + member for member in members.values())

    def widened(line: bytes) -> bytes:
        try:
            own = json_rows.parsed(line)
        except BadRow:  # whoever reads it says so
            return line
        lacking = [member for name, member in members.items() if name not in own]
        before, brace, after = line.rpartition(b"}")
        return b",".join([before, *lacking]) + brace + after if own else b"{%b}" % b",".join(lacking)

    for chunk in chunks:
        data = chunk.data
        may_have_one = any(label in data for label in labels) or (b"\\u" in data and not ending.isascii())
        may_be_empty = b"{}\n" in data or b" }\n" in data or b"\t}\n" in data
        if may_have_one or may_be_empty or data.count(b"}\n") != data.count(b"\n"):
            yield from _row_by_row(chunk, source, widened)
        else:
            yield _with_ending(chunk, data.replace(b"}\n", ending + b"}\n"), ending)


def _member(column: hive.Column) -> bytes:
    value = column.value if column.type == hive.INTEGER else column.text
    return json.dumps({column.name: value}, ensure_ascii=False, separators=(",", ":"))[1:-1].encode()


def _with_ending(chunk: Chunk, data: bytes, ending: bytes) -> Chunk:
    return chunk._replace(data=data, added=len(ending) - _escapes(chunk, ending))


def _escapes(chunk: Chunk, text: bytes) -> int:
    return text.count(b"\v") if chunk.measure == "escaped" else 0


def _row_by_row(chunk: Chunk, source: Source, widened: Callable[[bytes], bytes | None]) -> Iterator[Chunk]:
    """A chunk ends where rows grow by another length, so that offsets stay true."""

    def changed() -> Iterator[tuple[int | None, int, bytes | Chunk | None]]:
        offset = chunk.offset
        for line in chunk.data.split(b"\n")[:-1]:
            length = len(line) - _escapes(chunk, line)
            try:
                row = widened(line)
            except BadRow as error:
                yield None, offset, rejected(source, chunk.source, offset, line + b"\n", str(error))
            else:
                yield None if row is None else len(row) - _escapes(chunk, row) - length, offset, row
            offset += length + 1

    if chunk.rejected:
        yield chunk
    for added, run in groupby(changed(), lambda each: each[0]):
        _, offsets, rows = zip(*run)
        if added is None:
            yield from filter(None, rows)
        else:
            yield chunk._replace(offset=offsets[0], data=b"\n".join(rows) + b"\n", added=added)


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False
