"""A user's mapper over the lines of one file."""

from __future__ import annotations

from itertools import accumulate, chain, repeat
from operator import length_hint
from typing import Callable, Iterable, Iterator, Sequence

from mrjob_lelb._io.formats import format_of
from mrjob_lelb._io.splits import Chunk, Rejected, Source
from mrjob_lelb._user.records.codec import Pair, Read
from mrjob_lelb._user.step import JobStep, Phase


class Mapping:
    """Feeds one instance of the mapper, and knows which line it is at."""

    def __init__(
        self,
        step: JobStep,
        mapper: Phase,
        chunks: Iterable[Chunk],
        sources: Sequence[Source],
        reject: Callable[[Rejected], None],
    ) -> None:
        """`reject` gets the lines that the input protocol cannot read, under --max-bad-records."""
        self.lines_read = 0
        self._mapper = mapper
        self._read = step.reader(mapper.job)
        self._sources, self._reject = sources, reject
        self._has_own_protocol = step.has_own_input_protocol()
        self._chunks = iter(chunks)
        self._chunk: Chunk | None = None
        self._lines: list[bytes] = []
        self._starts: list[int] = []  # of the lines, once a place is asked for
        self._unread: Iterator[bytes] = iter(())
        mapper.job.stdin.next_line = self._line_for_stdin

    def pairs(self, shuffled: bool) -> Iterator[Pair]:
        """What the mapper emits. If that is `shuffled`, so are the lines that it writes to `self.stdout`."""
        return chain.from_iterable(self._calls(shuffled))

    def place(self) -> tuple[int, int] | None:
        """The source and offset of the line that the mapper is at."""
        if self._chunk is None:
            return None
        self._starts = self._starts or [0, *accumulate(len(line) + 1 for line in self._lines)]
        line = max(len(self._lines) - 1 - length_hint(self._unread), 0)
        return self._chunk.source, self._chunk.offset_of(self._starts[line])

    def _calls(self, shuffled: bool) -> Iterator[Iterable[Pair]]:
        """Yields whole streams of pairs, so that no frame of ours stands between two pairs.

        It must be a generator: under `map`, a StopIteration from the job would pass for the end of the input.
        """
        mapper, call = self._mapper, self._mapper.call
        written = mapper.output.pending if shuffled else b""
        yield mapper.init()
        while length_hint(self._unread) or self._next_chunk():
            for key, value in self._arguments():
                yield call(key, value) or ()
                if written:
                    yield mapper.written()
        self._chunk = None
        yield mapper.final()
        if shuffled:
            yield mapper.written(finished=True)

    def _arguments(self) -> Iterator[Pair]:
        """For each unread line of the chunk at hand."""
        assert self._chunk
        read = self._reader()
        if JobStep.is_plain_text(read) and _needs_only_decoding(self._chunk.data):
            return zip(repeat(None), map(bytes.decode, self._unread))
        return self._read_one_by_one(read, self._unread)

    def _read_one_by_one(self, read: Read, lines: Iterator[bytes]) -> Iterator[Pair]:
        for line in lines:
            try:
                key, value = read(line.rstrip(b"\r"))
            except Exception as error:
                self._pass_over(line, error)
            else:
                yield key, value

    def _reader(self) -> Read:
        """For the chunk at hand. Some formats give their rows as values, such as dicts."""
        assert self._chunk
        source = self._sources[self._chunk.source]
        if self._has_own_protocol and source.reading.jsonl:
            return self._read
        found = format_of(source).values(source, self._chunk)
        if found is None:
            return self._read
        values, unread = list(found), self._unread
        return lambda line: (None, values[-1 - length_hint(unread)])

    def _pass_over(self, line: bytes, error: Exception) -> None:
        place = self.place()
        if not place or not self._sources[place[0]].reading.max_bad_records:
            raise error
        cause = f"the input protocol cannot read the line: {type(error).__name__}: {error}"
        self._reject(Rejected(*place, line, cause))

    def _next_chunk(self) -> bool:
        self._chunk = next(self._chunks, None)
        if self._chunk is None:
            return False
        lines = self._chunk.data.split(b"\n")
        lines.pop()
        self.lines_read += len(lines)
        self._lines, self._starts, self._unread = lines, [], iter(lines)
        return True

    def _line_for_stdin(self) -> bytes:
        while not length_hint(self._unread):
            if not self._next_chunk():
                return b""
        return next(self._unread) + b"\n"


def _needs_only_decoding(lines: bytes) -> bool:
    """mrjob also strips a carriage return, and reads a line that is not UTF-8 as Latin-1."""
    try:
        lines.decode()
    except UnicodeDecodeError:
        return False
    return b"\r" not in lines
