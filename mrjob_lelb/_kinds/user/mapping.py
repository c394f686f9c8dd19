"""A user's mapper over the lines of one file."""

from __future__ import annotations

from itertools import chain
from operator import length_hint
from typing import Iterable, Iterator

from mrjob_lelb._io.splits import Chunk
from mrjob_lelb._kinds.user.codec import Pair
from mrjob_lelb._kinds.user.step import JobStep, Phase


class Mapping:
    """Feeds one instance of the mapper, and knows which line it is at."""

    def __init__(self, step: JobStep, mapper: Phase, chunks: Iterable[Chunk]) -> None:
        self.lines_read = 0
        self._mapper = mapper
        self._read = step.reader(mapper.job)
        self._chunks = iter(chunks)
        self._chunk: Chunk | None = None
        self._unread: Iterator[bytes] = iter(())
        mapper.job.stdin.next_line = self._line_for_stdin

    def pairs(self, shuffled: bool) -> Iterator[Pair]:
        """What the mapper emits. If that is `shuffled`, so are the lines that it writes to `self.stdout`."""
        return chain.from_iterable(self._calls(shuffled))

    def place(self) -> tuple[int, int] | None:
        """The source and offset of the line that the mapper is at."""
        if self._chunk is None:
            return None
        passed = self._chunk.data.rsplit(b"\n", length_hint(self._unread) + 2)
        first_line = len(passed) < length_hint(self._unread) + 3
        return self._chunk.source, self._chunk.offset + (0 if first_line else len(passed[0]) + 1)

    def _calls(self, shuffled: bool) -> Iterator[Iterable[Pair]]:
        """Yields whole streams of pairs, so that no frame of ours stands between two pairs.

        It must be a generator: under `map`, a StopIteration from the job would pass for the end of the input.
        """
        mapper, read = self._mapper, self._read
        call = mapper.call
        written = mapper.output.pending if shuffled else b""
        yield mapper.init()
        while length_hint(self._unread) or self._next_chunk():
            for line in self._unread:
                key, value = read(line.rstrip(b"\r"))
                yield call(key, value) or ()
                if written:
                    yield mapper.written()
        self._chunk = None
        yield mapper.final()
        if shuffled:
            yield mapper.written(finished=True)

    def _next_chunk(self) -> bool:
        self._chunk = next(self._chunks, None)
        if self._chunk is None:
            return False
        lines = self._chunk.data.split(b"\n")
        lines.pop()
        self.lines_read += len(lines)
        self._unread = iter(lines)
        return True

    def _line_for_stdin(self) -> bytes:
        while not length_hint(self._unread):
            if not self._next_chunk():
                return b""
        return next(self._unread) + b"\n"
