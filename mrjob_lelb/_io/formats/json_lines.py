"""JSON lines: an object on each line."""

from __future__ import annotations

import contextlib
import json
from typing import Any, BinaryIO, Iterable, Iterator, Sequence

from mrjob_lelb._io.files import Files, is_uri, side_by_side
from mrjob_lelb._io.formats import read_spans, rejected
from mrjob_lelb._io.formats.lines import Lines
from mrjob_lelb._io.formats.rectangular import with_members
from mrjob_lelb._io.splits import BadRow, Chunk, Source, Span
from mrjob_lelb._io.tables import json_rows

_HEAD_BYTES = 1 << 18
_MOST_HEADS = 32


class JsonLines(Lines):
    """By its suffix alone such a file is lines, as to stock mrjob. --jsonl or a table makes it JSON."""

    def __init__(self, parsed_later: bool = False, columns: Sequence[str] = ()) -> None:
        """`parsed_later` says that the kernel parses every row, and so finds any that is no object.

        With `columns`, a mapper gets only those.
        """
        self._parsed_later = parsed_later
        self._columns = columns

    def read(self, stream: BinaryIO, source: Source, span: Span, size: int) -> Iterator[Chunk]:
        chunks = super().read(stream, source, span, size)
        if not source.reading.jsonl:
            return chunks
        checks = source.reading.max_bad_records or not self._parsed_later
        objects = (part for chunk in chunks for part in _objects(chunk, source, bool(checks)))
        return with_members(objects, source) if source.partition else objects

    def keys(self, files: Files, sources: Sequence[Source]) -> list[str]:
        """The columns are the keys that the first rows have, in the order in which they appear."""

        def keys_of(source: Source) -> dict[str, Any]:
            keys: dict[str, Any] = {}
            whole = [Span(0, source.skip, source.size)]
            chunks = read_spans(files, [source.read_with(jsonl=False)], whole, _HEAD_BYTES)
            for chunk in chunks:
                for line in chunk.data.split(b"\n"):
                    with contextlib.suppress(BadRow):  # a task reports it, with its line
                        keys.update(json_rows.parsed(line))
                if chunk.offset + len(chunk.data) >= _HEAD_BYTES:
                    break
            return keys

        some = sources[:: -(-len(sources) // _MOST_HEADS)]
        found = side_by_side(keys_of, some, waits=any(is_uri(source.path) for source in some))
        found.append({column.name: None for column in sources[0].partition})
        return list(dict.fromkeys(key for keys in found for key in keys))

    def values(self, source: Source, chunk: Chunk) -> Iterable[Any] | None:
        if not source.reading.jsonl:
            return None
        rows = [json.loads(line.decode(errors="surrogateescape")) for line in chunk.data.split(b"\n")[:-1]]
        if not self._columns:
            return rows
        return [{name: json_rows.at_path(row, name) for name in self._columns} for row in rows]


def _objects(chunk: Chunk, source: Source, checks: bool) -> Iterator[Chunk]:
    """A chunk without its blank lines, which are no rows, and if it `checks`, without its bad ones."""
    data = chunk.data
    start = end = 0
    if checks or data.count(b"\n{") + data.startswith(b"{") < data.count(b"\n"):
        for line in data.split(b"\n")[:-1]:
            at, end = end, end + len(line) + 1
            fault = _fault(line) if checks else None
            if fault or not line.strip():
                if at > start:
                    yield Chunk(chunk.source, chunk.offset + start, data[start:at])
                if fault:
                    yield rejected(source, chunk.source, chunk.offset + at, line + b"\n", fault)
                start = end
    if start < len(data):
        yield Chunk(chunk.source, chunk.offset + start, data[start:])


def _fault(line: bytes) -> str | None:
    try:
        json_rows.parsed(line)
    except BadRow as error:
        return str(error)
    return None
