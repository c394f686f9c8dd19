"""Writing CSV, TSV and JSON lines."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, Protocol, Sequence

from mrjob_lelb._io.writing.compression import Sink
from mrjob_lelb._io.writing.rows import Rows

SEPARATORS = {"csv": ",", "tsv": "\t"}
_BATCH_BYTES = 1 << 20


class Writer(Protocol):
    """Makes one file of a kind's lines."""

    def write(self, data: bytes, /) -> None: ...
    def close(self) -> None: ...


class TextWriter:
    """Any format whose files can be put end to end."""

    def __init__(self, sink: Sink, rows: Rows, format: str, header: bytes, memory: int) -> None:
        self._sink = sink
        self._rows = rows
        self._format = format
        self._memory = memory
        sink.write(header)

    def write(self, data: bytes) -> None:
        if not self._format:
            self._sink.write(self._rows.own_text(data))
            return
        for some in in_batches(data, self._memory):
            self._sink.write(self._converted(some))

    def close(self) -> None:
        self._sink.close()

    def _converted(self, data: bytes) -> bytes:
        if self._format == "jsonl":
            return self._rows.json_lines(data)
        separator = SEPARATORS[self._format]
        return self._rows.separated(data, separator.encode()) or delimited(self._rows.fields(data), separator)


def in_batches(data: bytes, memory: int) -> Iterator[bytes]:
    """Whole lines, few enough to be split into fields, which makes them up to thirty times as large."""
    size, start = min(memory // 256, _BATCH_BYTES), 0
    while start < len(data):
        end = data.find(b"\n", start + size) + 1 or len(data)
        yield data[start:end]
        start = end


def header_of(rows: Rows, format: str) -> bytes:
    """What a file of a standard format starts with."""
    has_header = format in SEPARATORS and rows.named and rows.names
    return delimited([rows.names or ()], SEPARATORS[format]) if has_header else b""


def delimited(rows: Iterable[Sequence[str]], separator: str) -> bytes:
    """As RFC 4180 has it, with LF. Before Python 3.13 the `csv` module would leave a CR or NUL to chance."""
    needs_quotes = re.compile(f'[{separator}"\r\n]').search
    has_mark = re.compile('["\r\n]').search
    lines = []
    for fields in rows:
        line = separator.join(fields)
        if has_mark(line) or line.count(separator) >= len(fields):
            line = separator.join([_quoted(field) if needs_quotes(field) else field for field in fields])
        lines.append(line if line.strip() or len(fields) > 1 else _quoted(line))  # readers skip blank lines
    return "\n".join([*lines, ""]).encode(errors="surrogateescape")


def _quoted(field: str) -> str:
    return '"' + field.replace('"', '""') + '"'
