"""The first lines of a file of separated text, in which the driver looks for the header."""

from __future__ import annotations

import os
import re
from typing import Iterator, NamedTuple

from mrjob_lelb._core.ceilings import MAX_HEADER_BYTES
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io.codecs import SWAP_CR_AND_LF, naming_faults, open_source
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats.lines import pass_start
from mrjob_lelb._io.quoting import AT_ROW, IN_QUOTES, as_one_line
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.tables import Table

_LINES_LOOKED_AT = 100
_QUOTE = ord('"')
_SEPARATOR_LINE = re.compile(rb'(?i)("?)sep=([^\r\n"\v])\1[,;\t]*\r?\n')  # Excel's


class Row(NamedTuple):
    """A row near the top of a file."""

    text: bytes  # as in the file, with an LF
    end: int  # its offset
    fields: list[bytes]

    @property
    def filled(self) -> int:
        return sum(bool(field.strip()) for field in self.fields)


class Top(NamedTuple):
    """The lines that follow those of --skip and a `sep=` line."""

    source: Source  # whose `skip` is where they start
    lines: list[bytes]
    is_whole: bool  # the file ends there
    declared: bytes  # the separator that the file names, if it does

    def rows(self, table: Table) -> Iterator[Row]:
        """As `table` would split them, without comments and blank rows."""
        comment = os.fsencode(self.source.reading.comment)
        end, state = self.source.skip, AT_ROW
        own: list[bytes] = []
        for line in self.lines:
            end += len(line)
            if state == IN_QUOTES and _QUOTE not in line:  # a cell may have millions of lines
                own.append(line)
                continue
            if not own and comment and line.startswith(comment):
                continue
            line = line if line.endswith(b"\n") else line + b"\n"
            own.append(line)
            state = table.quoting.state_after(line, state) if table.quoted else AT_ROW
            if state != AT_ROW:
                continue
            text, own = b"".join(own), []
            if self.source.reading.cr_line_ends:
                text = text[:-1].translate(SWAP_CR_AND_LF) + b"\n"
            row = Row(text, end, table.fields(as_one_line(text[:-1]) if table.quoted else text[:-1]))
            if row.filled:
                yield row


def read_top(files: Files, source: Source, skip: int | None, is_table: bool) -> Top:
    """`is_table` says that a header or quotes were announced. Only then can a CR end a line."""
    if is_table and _ends_lines_with_cr(files, source):
        source = source.read_with(cr_line_ends=True)._replace(whole=True)
    comment = os.fsencode(source.reading.comment)
    with naming_faults(source.name), open_source(files, source) as stream:
        offset = pass_start(stream, source)
        following = iter(lambda: stream.readline(MAX_HEADER_BYTES + 1), b"")
        for _, line in zip(range(skip or 0), following):
            offset += len(_within_limit(source, line))
        lines: list[bytes] = []
        size = filled = quotes = 0
        is_whole = False
        for line in following:
            if not lines and comment and line.startswith(comment):
                offset += len(_within_limit(source, line))
                continue
            lines.append(line)
            size += len(line)
            if filled < _LINES_LOOKED_AT:
                filled += bool(line.strip(b' \t\r\n,;|"')) and not (comment and line.startswith(comment))
            quotes += line.count(b'"') if is_table else 0
            if (filled >= _LINES_LOOKED_AT and not quotes % 2) or size > MAX_HEADER_BYTES:
                break
        else:
            is_whole = True
    declared = _SEPARATOR_LINE.fullmatch(lines[0]) if lines and is_table else None
    if declared:
        offset += len(lines.pop(0))
    return Top(source._replace(skip=offset), lines, is_whole, declared[2] if declared else b"")


def _within_limit(source: Source, line: bytes) -> bytes:
    if len(line) > MAX_HEADER_BYTES:
        raise LELBError(f"{source.name}: its header is over the limit of {MAX_HEADER_BYTES >> 20} MiB")
    return line


def _ends_lines_with_cr(files: Files, source: Source) -> bool:
    """Whether the top of the file has CRs outside quotes, and no LF there but maybe a last one."""
    with naming_faults(source.name), open_source(files, source) as stream:
        head = stream.readline(1 << 16)
        if b"\r" not in head.rstrip(b"\r\n") and not head.endswith(b"\r") and b'"' not in head:
            return False
        head += stream.read(1 << 16)
    outside = b"".join(head.split(b'"')[::2])
    return (
        b"\n" not in outside[:-1]
        and b"\r" in outside.replace(b"\r\n", b"")
        and (not outside.endswith(b"\n") or outside.count(b"\r") > 1)
    )
