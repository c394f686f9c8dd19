"""CSV, whose rows may have line breaks inside quotes."""

from __future__ import annotations

import contextlib
import os
import re
from collections import deque
from typing import BinaryIO, Iterable, Iterator, Sequence

from mrjob_lelb._core.errors import InputError
from mrjob_lelb._core.keytext import unescape
from mrjob_lelb._io.formats import rejected
from mrjob_lelb._io.formats.lines import Lines, lines_in
from mrjob_lelb._io.quoting import (
    AT_ROW,
    BACKSLASH_ADVICE,
    IN_QUOTES,
    SKIP_ADVICE,
    STATES,
    as_one_line,
    quoting_of,
)
from mrjob_lelb._io.splits import Chunk, Source, Span

#: The most for a row of several lines. It bounds how far back a task must look.
MAX_BROKEN_ROW_BYTES = 8 << 20
_FIRST_REACH = 1 << 12
_STEP = 1 << 18
_WORTH_ARROW = 1 << 13


class Csv(Lines):
    """A span's first line may be in the middle of a row. The lines before it show whether it is.

    We follow them from a little way back, once for each state in which they could begin. Nearly any quote
    brings all those readings together. Where there is none, a reading ends when its row outgrows the limit,
    since the task that owns such a row fails the job. So the answer is exact, and no task waits for another.
    """

    def __init__(self, separator: str, width: int = 0) -> None:
        """`separator` is escaped. `width` is the header's number of fields, if there is one."""
        self._dialect = unescape(separator), width

    def read(self, stream: BinaryIO, source: Source, span: Span, size: int) -> Iterator[Chunk]:
        rows = _Rows(source, span.source, *self._dialect)
        if not source.streamed:
            rows.find_state(stream, span.start)
        try:
            yield from rows.of(lines_in(stream, source, span, size))
            if rows.open_row and not source.streamed:
                rest = Span(span.source, span.end, source.size)
                yield from rows.of(lines_in(stream, source, rest, min(size, 1 << 14)), only_open_row=True)
            if rows.open_row:
                yield rows.never_closed()
        except InputError:
            if rows.relies_on_limit:  # the true fault may be an earlier row that breaks the limit
                deque(self.read(stream, source, Span(span.source, source.skip, span.start), size), 0)
            raise

    def sample(self, stream: BinaryIO, source: Source, windows: Sequence[Span], size: int) -> Iterator[Chunk]:
        """Guesses that a window starts with a row, and leaves out what then does not parse."""
        for window in windows:
            rows = _Rows(source.read_with(max_bad_records=1), window.source, *self._dialect)
            with contextlib.suppress(InputError):  # a wrong guess can open a quote that never closes
                yield from (chunk for chunk in rows.of(lines_in(stream, source, window, size)) if chunk.data)


class _Rows:
    """Turns consecutive chunks of lines into chunks of rows."""

    def __init__(self, source: Source, number: int, separator: bytes, width: int) -> None:
        self._width = width
        self._source = source
        self._number = number
        escape = os.fsencode(source.reading.escape_char)
        self._quoting = quoting_of(separator, escape)
        self._comment: bytes = os.fsencode(source.reading.comment)
        self._state = AT_ROW
        self.open_row = bytearray()  # the lines so far of a row that is ours, and has not ended
        self._open_offset = 0
        self.relies_on_limit = False  # the state at the start is right only if no earlier row is too long

    def find_state(self, stream: BinaryIO, start: int) -> None:
        """Learn the state of the first line that begins at `start` or later."""
        reach = _FIRST_REACH
        while True:
            begin = max(start - reach, self._source.skip)
            at_top = begin == self._source.skip
            # Each state that is still possible, and the latest place where its row may have begun.
            possible = dict.fromkeys([AT_ROW] if at_top else STATES, begin)
            for chunk in lines_in(stream, self._source, Span(self._number, begin, start), _STEP):
                possible = self._followed(possible, chunk)
            left = [
                s for s, since in possible.items() if s == AT_ROW or start - since <= MAX_BROKEN_ROW_BYTES
            ]
            if len(left) < 2:
                self._state, self.relies_on_limit = min(left, default=AT_ROW), len(left) < len(possible)
                return
            reach = reach * 16 if reach < _FIRST_REACH * 16 else max(reach * 2, MAX_BROKEN_ROW_BYTES + _STEP)

    def of(self, chunks: Iterable[Chunk], only_open_row: bool = False) -> Iterator[Chunk]:
        for chunk in chunks:
            start = self._pass_open_row(chunk.data)
            if self._state == AT_ROW and self.open_row:
                row, self.open_row = bytes(self.open_row), bytearray()
                yield from self._framed(row, 0, self._open_offset)
                if only_open_row:
                    return
            yield from self._framed(chunk.data, start, chunk.offset)

    def never_closed(self) -> Chunk:
        row = bytes(self.open_row)
        cause = (
            BACKSLASH_ADVICE if self._quoting.seems_escaped(row) else "a quote is never closed" + SKIP_ADVICE
        )
        return rejected(self._source, self._number, self._open_offset, row, cause)

    def _followed(self, possible: dict[int, int], chunk: Chunk) -> dict[int, int]:
        data, escape, offset = chunk.data, self._quoting.escape, chunk.offset
        # Doubled quotes neither open nor close a field.
        if not (b'"' in data and b'"' in data.replace(b'""', b"")) and not (escape and escape in data):
            return {s if s == IN_QUOTES else AT_ROW: since for s, since in possible.items()}
        for line in data.split(b"\n")[:-1]:
            after: dict[int, int] = {}
            for state, since in possible.items():
                is_comment = state == AT_ROW and self._comment and line.startswith(self._comment)
                following = AT_ROW if is_comment else self._quoting.state_after(line + b"\n", state)
                after[following] = max(after.get(following, 0), offset if state == AT_ROW else since)
            possible, offset = after, offset + len(line) + 1
        return possible

    def _pass_open_row(self, data: bytes) -> int:
        """Return where the row that is under way ends. It is kept only if its start was ours."""
        end = 0
        while self._state != AT_ROW and end < len(data):
            if self._state == IN_QUOTES and not self._quoting.escape:  # only a line with a quote can end it
                quote = data.find(b'"', end)
                end = len(data) if quote < 0 else max(data.rfind(b"\n", end, quote) + 1, end)
                if quote < 0:
                    break
            start, end = end, data.index(b"\n", end) + 1
            self._state = self._quoting.state_after(data[start:end], self._state)
        if self.open_row:
            self.open_row += data[:end]
            self._check_length(self.open_row, self._open_offset)
        return end

    def _framed(self, data: bytes, start: int, offset: int) -> Iterator[Chunk]:
        """The rows from `start` on. A chunk ends where something is left out, so its offsets stay true."""
        quoting, comment = self._quoting, self._comment
        needs_scan = b'"' in data or bool(quoting.escape and quoting.escape in data)
        if needs_scan and len(data) - start > _WORTH_ARROW and quoting.is_all_simple(data[start:]):
            needs_scan = False
        pieces: list[bytes] = []
        first, next_comment, next_backslash = start, -1, -1
        while start < len(data):
            if next_comment < start:
                next_comment = self._next_comment(data, start)
            if next_backslash < start:
                next_backslash = quoting.next_backslash(data, start)
            stop = min(next_comment, next_backslash)
            simple_end = quoting.simple_until(data, start, stop) if needs_scan else stop
            end = data.rfind(b"\n", start, simple_end) + 1 or start
            pieces.append(data[start:end].replace(b"\v", b"\vv"))
            if end == len(data):
                break
            if comment and end == next_comment:
                yield from self._joined(pieces, offset + first)
                first = start = data.index(b"\n", end) + 1
                continue
            found = quoting.row.match(data, end)
            if not found:
                self._open(data[end:], offset + end)
                break
            row, start = found[0], found.end()
            if b"\n" in row[:-1]:
                self._check_length(row, offset + end)
            fault = quoting.fault(row, self._width)
            if fault:
                yield from self._joined(pieces, offset + first)
                yield rejected(self._source, self._number, offset + end, row, fault)
                first = start
            else:
                pieces.append(as_one_line(row[:-1]) + b"\n")
        yield from self._joined(pieces, offset + first)

    def _next_comment(self, data: bytes, start: int) -> int:
        if not self._comment:
            return len(data)
        if data.startswith(self._comment, start):
            return start
        return data.find(b"\n" + self._comment, start) + 1 or len(data)

    def _open(self, lines: bytes, offset: int) -> None:
        end = lines.index(b"\n") + 1
        self._state = self._quoting.state_after(lines[:end], AT_ROW)
        self.open_row, self._open_offset = bytearray(lines[:end]), offset
        self._pass_open_row(lines[end:])

    def _joined(self, pieces: list[bytes], offset: int) -> Iterator[Chunk]:
        """Empties `pieces`."""
        data = b"".join(pieces)
        pieces.clear()
        if self._source.reading.cr_line_ends:  # inside a row, CR and LF are swapped back
            data = re.sub(rb"\vn|\r(?!\n)", lambda found: b"\vn" if found[0] == b"\r" else b"\r", data)
        if data:
            yield Chunk(self._number, offset, data, "escaped")

    def _check_length(self, row: bytes | bytearray, offset: int) -> None:
        if len(row) > MAX_BROKEN_ROW_BYTES:
            message = (
                f"a quote is still open after {MAX_BROKEN_ROW_BYTES >> 20} MiB, which is the limit for a row"
            )
            escaped = self._quoting.seems_escaped(bytes(row[: row.index(b"\n")]))
            raise InputError(BACKSLASH_ADVICE if escaped else message, self._number, offset)
