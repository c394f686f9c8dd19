"""Lines of text."""

from __future__ import annotations

import codecs
import io
import os
import re
from typing import BinaryIO, Iterator, Sequence, cast

from mrjob_lelb._core.ceilings import MAX_LINE_BYTES
from mrjob_lelb._core.errors import InputError, LELBError
from mrjob_lelb._io.codecs import decoded, naming_faults, open_source
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import Format
from mrjob_lelb._io.signatures import refuse_binary
from mrjob_lelb._io.splits import Chunk, Source, Span

HEAD_BYTES = 512
_LOOK_AHEAD_BYTES = 1 << 16
_COUNTED_BYTES = 4 << 30  # past this, an error names a byte: counting lines would take too long


class Lines(Format):
    """A row ends at LF. A span passes over the line that is under way, and finishes its own last one."""

    is_text = True

    def inspect(self, files: Files, source: Source) -> Source:
        with naming_faults(source.name), open_source(files, source) as stream:
            head = stream.read(HEAD_BYTES)
        if head and not source.size:
            raise LELBError(f"{source.name}: its size is unknown")
        return source._replace(skip=_mark_length(source, head))

    def read(self, stream: BinaryIO, source: Source, span: Span, size: int) -> Iterator[Chunk]:
        return _without_comments(lines_in(stream, source, span, size), source)

    def places(self, files: Files, source: Source, offsets: Sequence[int]) -> list[str]:
        near = [offset for offset in offsets if offset <= _COUNTED_BYTES]
        named, line = [], 1
        with naming_faults(source.name), open_source(files, source) as stream:
            for passed, offset in zip([0, *near], near):
                for start in range(passed, offset, 1 << 20):
                    line += stream.read(min(1 << 20, offset - start)).count(b"\n")
                named.append(f"{source.name}:{line}")
        return named + super().places(files, source, offsets[len(near) :])


def pass_start(stream: BinaryIO, source: Source) -> int:
    """Read what stands before the first row, and return its length. It serves an uninspected source too."""
    skip = source.skip
    if source.streamed and not skip:
        skip = _mark_length(source, cast(io.BufferedReader, stream).peek(HEAD_BYTES))
    return len(stream.read(skip))


def _mark_length(source: Source, head: bytes) -> int:
    refuse_binary(source.name, head)
    return len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0


def first_byte(source: Source, span: Span) -> int:
    """Where reading starts: one byte early, which shows whether the span begins with a line."""
    if source.streamed:
        return 0
    return span.start - 1 if span.start > source.skip else span.start


def lines_in(stream: BinaryIO, source: Source, span: Span, size: int) -> Iterator[Chunk]:
    """Every line that begins in the span."""
    stream.seek(first_byte(source, span))
    head_only = source.streamed and span.end < source.size
    return lines_from(io.BytesIO(stream.read(span.end)) if head_only else stream, source, span, size)


def lines_from(stream: BinaryIO, source: Source, span: Span, size: int) -> Iterator[Chunk]:
    """`stream` stands at the span's `first_byte`."""
    if source.streamed:
        head_only = span.end < source.size
        stream = decoded(stream, source, head_only)
        skip = pass_start(stream, source)
        yield from _whole_lines(stream, span.source, skip, None, min(size, 1 << 14) if head_only else size)
        return
    offset = first_byte(source, span)
    if offset < span.start:  # the line that is under way belongs to the span before
        passed = b""
        while not passed.endswith(b"\n") and offset < span.end:
            passed = stream.readline(min(size, span.end - offset)) or b"\n"
            offset += len(passed)
    yield from _whole_lines(stream, span.source, offset, span.end, size)


def _without_comments(chunks: Iterator[Chunk], source: Source) -> Iterator[Chunk]:
    comment = os.fsencode(source.reading.comment)
    if not comment:
        yield from chunks
        return
    comments = re.compile(rb"(?m)(?:^%b.*\n)+|\Z" % re.escape(comment))
    for chunk in chunks:
        start = 0
        has_comments = chunk.data.startswith(comment) or b"\n" + comment in chunk.data
        for found in comments.finditer(chunk.data, 0 if has_comments else len(chunk.data)):
            if found.start() > start:
                yield Chunk(chunk.source, chunk.offset + start, chunk.data[start : found.start()])
            start = found.end()


def _whole_lines(stream: BinaryIO, source: int, offset: int, end: int | None, size: int) -> Iterator[Chunk]:
    while end is None or offset < end:
        length = size if end is None else min(size, end - offset)
        if length > _LOOK_AHEAD_BYTES and isinstance(getattr(stream, "raw", None), io.FileIO):
            stream.seek(offset + length - 1)  # finding the line's end first saves a copy of the chunk
            length += max(len(stream.readline(_LOOK_AHEAD_BYTES)) - 1, 0)
            stream.seek(offset)
        data = stream.read(length)
        if not data:
            if end is None:
                return
            raise OSError("it became shorter during the run")
        if not data.endswith(b"\n"):
            line_start = data.rfind(b"\n") + 1
            room = MAX_LINE_BYTES - (len(data) - line_start)
            rest = stream.readline(room + 1)
            if len(rest) > room and not rest.endswith(b"\n"):
                message = f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
                raise InputError(message, source, offset + line_start)
            data += rest if rest.endswith(b"\n") else rest + b"\n"
        yield Chunk(source, offset, data)
        offset += len(data)
