"""A user's mapper over the rows of one file."""

from __future__ import annotations

import threading
from itertools import accumulate, chain, repeat
from operator import length_hint
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence

from mrjob_lelb._io.formats import format_of
from mrjob_lelb._io.quoting import restored
from mrjob_lelb._io.splits import ARROW, Chunk, Rejected, Source
from mrjob_lelb._user.phase import Phase
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.records.codec import Pair, Read
from mrjob_lelb._user.skipping import RAISED, guard_writing, guarded, holder, raised
from mrjob_lelb._user.slicing.portions import Portion
from mrjob_lelb._user.step import JobStep


class Rows(NamedTuple):
    """The content of a map's `Portion`."""

    chunk: tuple[Any, ...]  # the fields of a `Chunk`
    variables: Mapping[str, str] = {}  # Hadoop's, for the input file
    is_alone: bool = False  # the whole file is in this map's split


def chunk_of(portion: Portion) -> Chunk:
    return Chunk(*Rows(*portion.content).chunk)


def holding(portion: Portion, chunk: Chunk, position: int) -> Portion:
    """The portion with other rows of its file."""
    content = Rows(*portion.content)._replace(chunk=tuple(chunk._replace(rejected=())))
    return portion._replace(position=position, lines=chunk.rows, content=tuple(content))


class MapperLoop:
    """Feeds one instance of the mapper, and knows which row it is at. Another thread may `stop` it."""

    def __init__(
        self,
        step: JobStep,
        mapper: Phase,
        portions: Iterable[Portion],
        sources: Sequence[Source],
        reject: Callable[[Rejected], None],
    ) -> None:
        """`reject` gets the lines that the input protocol cannot read, under --max-bad-records."""
        self.phase = mapper
        self.obstacle: str | None = None
        self.around_rows: tuple[Callable[[], None], Callable[[], None]] = (lambda: None, lambda: None)
        self._read = step.reader(mapper.job)
        self._sources, self._reject = sources, reject
        self._has_own_protocol = step.has_own_input_protocol()
        self._portions = iter(portions)
        self._portion: Portion | None = None
        self._chunk: Chunk | None = None
        self._lines: list[bytes] = []
        self._starts: list[int] = []  # of the lines, once a place is asked for
        self._unread: Iterator[int] = iter(())  # the numbers of the lines that are not begun
        self._rows_before = self._rows_kept = 0  # before this chunk, and of it
        self._lock = threading.Lock()
        self._is_at_new_run = False
        self._is_paused = False
        self._put_off: list[Portion] = []  # the rest of the chunk at hand, after a pause
        mapper.job.stdin.next_line = self._line_for_stdin

    def runs(
        self,
        shuffled: bool,
        begin_run: Callable[[int, int], None] = lambda task, position: None,
        end_run: Callable[[tuple[int, int], int, bool], None] = lambda ends, rows, is_last: None,
    ) -> Iterator[Iterator[Pair]]:
        """What the mapper emits for each run of its input: a slice has many, and a `pause` ends one too.

        `begin_run` is called where a run does not follow on the one before.
        If the pairs are `shuffled`, so are the lines that the mapper writes to `self.stdout`.
        """
        self._next_chunk()
        is_first = True
        while is_first or self._is_at_new_run:
            portion, rows_before = self._portion, self._rows_before
            if portion and portion.begins_run:
                begin_run(portion.task, portion.position)
            self._is_at_new_run = False
            yield chain.from_iterable(self._calls(shuffled, is_first))
            rows = self._rows_before - rows_before + (0 if self._is_at_new_run else self._rows_kept)
            start = portion.position if portion else 0
            end_run((start, start + rows - 1), rows, not self._is_at_new_run)
            is_first = False

    def place(self) -> tuple[int, int] | None:
        """The source and offset of the line that the mapper is at."""
        line = self._line_number()
        if self._chunk is None or line < 0:
            return None
        if self._chunk.measure == ARROW:
            return self._chunk.source, self._chunk.offset_of_row(line)
        self._starts = self._starts or [0, *accumulate(len(line) + 1 for line in self._lines)]
        return self._chunk.source, self._chunk.offset_of(self._starts[line])

    def line(self) -> bytes:
        """That line itself."""
        line = self._as_lines()[self._line_number()]
        return restored(line) if self._chunk and self._chunk.measure != "bytes" else line

    def _line_number(self) -> int:
        with self._lock:
            return self._begun_in_chunk() - 1

    def _as_lines(self) -> list[bytes]:
        if self._chunk and not self._lines:
            self._lines = self._chunk.as_lines().data.split(b"\n")[:-1]
        return self._lines

    def begun(self) -> tuple[int, int, None]:
        with self._lock:
            rows = self._rows_before + self._begun_in_chunk()
        return rows, rows, None

    def stop(self) -> list[Portion]:
        """The task has the portions that were not fetched, and hands them back by itself."""
        with self._lock:
            rest, self._put_off, self._portions = self._take_unread() + self._put_off, [], iter(())
            return rest

    def pause(self) -> None:
        with self._lock:
            self._put_off, self._is_paused = self._take_unread() + self._put_off, True

    def _take_unread(self) -> list[Portion]:
        left = len(list(self._unread))  # one call, which the mapper's thread cannot come between
        self._rows_kept -= left
        if not left or not self._portion or not self._chunk:
            return []
        *_, rest = self._chunk.cut(iter([self._rows_kept or left, left]))
        return [
            holding(self._portion, rest, self._portion.position + self._rows_kept)._replace(begins_run=False)
        ]

    def _calls(self, shuffled: bool, is_first: bool) -> Iterator[Iterable[Pair]]:
        """Yields whole streams of pairs, so that no frame of ours stands between two pairs.

        It must be a generator: under `map`, a StopIteration from the job would pass for the end of the input.
        """
        mapper, call = self.phase, self.phase.call
        written = mapper.output.pending if shuffled else b""
        before_rows, after_rows = self.around_rows
        if is_first:
            yield self._init()
            before_rows()
        while length_hint(self._unread) or (self._next_chunk() and not self._is_at_new_run):
            for key, value in self._arguments():
                yield call(key, value) or ()
                if written:
                    yield mapper.written()
        if not self._is_at_new_run:
            after_rows()
            self._chunk = None
            yield mapper.final()
        if shuffled:
            yield mapper.written(finished=True)

    def _init(self) -> Iterator[Pair]:
        has_yielded = False
        for pair in self.phase.init():
            has_yielded = True
            yield pair
        if has_yielded or self.phase.output.rows():
            self.obstacle = "the job's mapper_init yields rows"

    def _begun_in_chunk(self) -> int:
        return self._rows_kept - length_hint(self._unread)

    def _arguments(self) -> Iterator[Pair]:
        """For each unread row of the chunk at hand. Some formats give their rows as values, such as dicts."""
        if not self._chunk or not self._rows_kept:
            return iter(())
        source = self._sources[self._chunk.source]
        is_the_jobs_to_read = self._has_own_protocol and source.reading.jsonl
        values = None if is_the_jobs_to_read else format_of(source).values(source, self._chunk)
        if values is not None:
            return zip(repeat(None), map(list(values).__getitem__, self._unread))
        lines = map(self._lines.__getitem__, self._unread)
        if JobStep.is_plain_text(self._read) and _needs_only_decoding(self._chunk.data):
            return zip(repeat(None), map(bytes.decode, lines))
        return self._read_one_by_one(self._read, lines)

    def _read_one_by_one(self, read: Read, lines: Iterator[bytes]) -> Iterator[Pair]:
        for line in lines:
            try:
                key, value = read(line.rstrip(b"\r"))
            except Exception as error:
                self._pass_over(line, error)
            else:
                yield key, value

    def _pass_over(self, line: bytes, error: Exception) -> None:
        place = self.place()
        if not place or not self._sources[place[0]].reading.max_bad_records:
            raise error
        cause = f"the input protocol cannot read the line: {type(error).__name__}: {error}"
        self._reject(Rejected(*place, line, cause))

    def _next_chunk(self) -> bool:
        with self._lock:
            portion = self._put_off.pop(0) if self._put_off else next(self._portions, None)
            if portion is None:
                return False
            self._portion, self._chunk = portion, chunk_of(portion)
            is_text = self._chunk.measure != ARROW
            self._lines, self._starts = self._chunk.data.split(b"\n")[:-1] if is_text else [], []
            rows = len(self._lines) or self._chunk.rows
            self._rows_before += self._rows_kept
            self._rows_kept, self._unread = rows, iter(range(rows))
            self._is_at_new_run, self._is_paused = portion.begins_run or self._is_paused, False
            return True

    def _line_for_stdin(self) -> bytes:
        self.obstacle = "the job's mapper reads self.stdin"
        while (number := next(self._unread, None)) is None:
            if not self._next_chunk():
                return b""
            self._is_at_new_run = False  # the call at hand has rows of both
        return self._as_lines()[number] + b"\n"


def _needs_only_decoding(lines: bytes) -> bool:
    """mrjob also strips a carriage return, and reads a line that is not UTF-8 as Latin-1."""
    try:
        lines.decode()
    except UnicodeDecodeError:
        return False
    return b"\r" not in lines


def guard_mapper(loop: MapperLoop, shuffled: bool, emit: Emit) -> None:
    """Under --max-errors."""

    def on_error(error: Exception) -> None:
        emit((RAISED, *raised(error, "mapper", loop.line(), loop.place())))

    mapper, call = loop.phase, loop.phase.call
    if shuffled:
        held = holder(mapper)
        mapper.call = guarded(lambda key, value: held(call(key, value)), mapper.output, on_error)
    else:
        guard_writing(mapper, on_error)
