"""Rows of text with the columns of their directories added: a chunk of a file in, longer rows out."""

from __future__ import annotations

import json
from itertools import groupby
from typing import Any, BinaryIO, Callable, Iterable, Iterator, Sequence

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._io import hive, tagged
from mrjob_lelb._io.formats import format_of, rejected
from mrjob_lelb._io.formats.lines import Lines
from mrjob_lelb._io.splits import BadRow, Chunk, Source, Span
from mrjob_lelb._io.tables import Table, json_rows


class Partitioned(Lines):
    """Separated text. The columns follow the file's own, so a short row is filled up first."""

    def __init__(self, own: Sequence[Any], table: dict[str, Any]) -> None:
        """`own` is the source's real format and settings. `table` has the file's dialect and width."""
        self._own = own
        self._table = Table.from_json(table)

    def read(self, stream: BinaryIO, source: Source, span: Span, size: int) -> Iterator[Chunk]:
        plain = self._plain(source)
        return self._widened(format_of(plain).read(stream, plain, span, size), source)

    def sample(self, stream: BinaryIO, source: Source, windows: Sequence[Span], size: int) -> Iterator[Chunk]:
        plain = self._plain(source)
        chunks = format_of(plain).sample(stream, plain, windows, size)
        return (chunk for chunk in self._widened(chunks, source.read_with(max_bad_records=1)) if chunk.data)

    def _plain(self, source: Source) -> Source:
        return source._replace(format=self._own[0], settings=self._own[1])

    def _widened(self, chunks: Iterable[Chunk], source: Source) -> Iterator[Chunk]:
        table = self._table
        ending = separated_ending(table, [column.text or "" for column in source.partition], source)
        marks = table.separator + b'"\r\n' + table.escape
        others = bytes(set(range(256)) - set(marks))
        plain_row = table.separator * (table.width - 1)

        def widened(line: bytes) -> bytes | None:
            row = line[:-1] if line.endswith(b"\r") else line
            if not row and table.width > 1:
                return None
            spare = table.width - len(fields := table.fields(line))
            if spare < 0:
                if any(fields[spare:]) or not row.endswith(table.separator * -spare):
                    cause = f"the row has {len(fields)} fields, and the columns of its directories follow"
                    raise BadRow(line, f"{cause} field {table.width}")
                return row[: spare * len(table.separator)] + ending + line[len(row) :]
            return row + table.separator * spare + ending + line[len(row) :]

        for chunk in chunks:
            outline = chunk.data.translate(None, others)
            end = b"\r\n" if chunk.data.endswith(b"\r\n") else b"\n"
            if len(table.separator) == 1 and outline == (plain_row + end) * chunk.data.count(end):
                yield _with_ending(chunk, chunk.data.replace(end, ending + end), ending)
            else:
                yield from _row_by_row(chunk, source, widened)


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
