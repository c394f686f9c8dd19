"""One step of a user's job: fresh instances of the job, its protocols, and calls to its functions."""

from __future__ import annotations

import os
from itertools import chain, groupby, starmap
from operator import length_hint
from typing import Any, Callable, Iterable, Iterator, Sequence

from mrjob.protocol import JSONProtocol, StandardJSONProtocol

from mrjob_lelb._io.splits import Chunk, Source, Span
from mrjob_lelb._kinds.user.codec import Codec, Pair, ProtocolCodec
from mrjob_lelb._kinds.user.json_codec import JSONCodec


def shuffle_protocol(job: Any, step: int) -> str:
    """The name of the protocol that a step's reducer reads."""
    read = job.pick_protocols(step, "reducer")[0]
    kind = type(getattr(read, "__self__", None))
    return "json" if kind in (JSONProtocol, StandardJSONProtocol) else kind.__name__


class Phase:
    """A mapper, combiner or reducer, in an instance of the job that nothing else has touched."""

    def __init__(self, job_class: Any, args: Sequence[str], step: int, name: str) -> None:
        self.job = job_class([f"--step-num={step}", f"--{name}", *args])
        functions = self.job.steps()[step]
        self.call: Callable[..., Iterable[Pair] | None] = functions[name]
        self._init, self._final = functions[f"{name}_init"], functions[f"{name}_final"]

    def init(self) -> Iterable[Pair]:
        return (self._init and self._init()) or ()

    def final(self) -> Iterable[Pair]:
        return (self._final and self._final()) or ()


class JobStep:
    """One step of the job, as a task sees it."""

    def __init__(self, job_class: Any, args: Sequence[str], number: int) -> None:
        self._job_class = job_class
        self._args = args
        self._number = number
        self._job = self.phase("mapper").job
        self.has = set(self._job.steps()[number].description(number))
        self.lines_read = 0
        self._chunk: Chunk | None = None
        self._unread: Iterator[bytes] = iter(())

    def phase(self, name: str) -> Phase:
        return Phase(self._job_class, self._args, self._number, name)

    def codec(self) -> Codec:
        sort_values = bool(self._job.sort_values())
        if shuffle_protocol(self._job, self._number) == "json":
            return JSONCodec(sort_values)
        read = self._job.pick_protocols(self._number, "reducer")[0]
        write = self.writer(self._job, "mapper") if "mapper" in self.has else lambda _, line: line
        return ProtocolCodec(sort_values, write, read)

    def writer(self, job: Any, name: str) -> Callable[[Any, Any], bytes]:
        write: Callable[[Any, Any], bytes] = job.pick_protocols(self._number, name)[1]
        return write

    def map_writer(self) -> Callable[[Any, Any], bytes]:
        return self.writer(self._job, "mapper")

    def mapped(
        self, chunks: Iterable[Chunk], sources: Sequence[Source], spans: Sequence[Span]
    ) -> Iterator[Pair]:
        """What the mapper emits. Each file gets a mapper of its own, even an empty one."""
        return chain.from_iterable(self._map_split(chunks, sources, spans))

    def _map_split(
        self, chunks: Iterable[Chunk], sources: Sequence[Source], spans: Sequence[Span]
    ) -> Iterator[Iterable[Pair]]:
        by_file = groupby(chunks, lambda chunk: chunk.source)
        ahead = next(by_file, None)
        if not spans:
            yield from self._map_file(())
        for source, own in groupby(spans, lambda span: span.source):
            _announce(sources[source], list(own))
            if ahead and ahead[0] == source:
                yield from self._map_file(ahead[1])
                ahead = next(by_file, None)
            else:
                yield from self._map_file(())

    def place(self) -> tuple[int, int] | None:
        """The source and offset of the line that the mapper is at."""
        if self._chunk is None:
            return None
        passed = self._chunk.data.rsplit(b"\n", length_hint(self._unread) + 2)
        first_line = len(passed) < length_hint(self._unread) + 3
        return self._chunk.source, self._chunk.offset + (0 if first_line else len(passed[0]) + 1)

    def _map_file(self, chunks: Iterable[Chunk]) -> Iterator[Iterable[Pair]]:
        """Yields whole streams of pairs, so that no Python frame of ours stands between lines."""
        mapper = self.phase("mapper")
        call, read = mapper.call, self._reader(mapper.job)
        yield mapper.init()
        for chunk in chunks:
            lines = chunk.data.split(b"\n")
            lines.pop()
            if b"\r" in chunk.data:
                lines = [line.rstrip(b"\r") for line in lines]
            self.lines_read += len(lines)
            self._chunk, self._unread = chunk, iter(lines)
            yield chain.from_iterable(filter(None, starmap(call, map(read, self._unread))))
            self._chunk = None
        yield mapper.final()

    def _reader(self, job: Any) -> Callable[[bytes], Pair]:
        if "mapper" not in self.has and shuffle_protocol(job, self._number) != "json":
            return lambda line: (None, line)  # as through `cat`
        read: Callable[[bytes], Pair] = job.pick_protocols(
            self._number, "mapper" if "mapper" in self.has else "reducer"
        )[0]
        return read


def _announce(source: Source, spans: Sequence[Span]) -> None:
    """Hadoop's variables for the input file, under their old and new names."""
    start = spans[0].start if spans[0].start > source.skip else 0
    for name, value in (("file", source.uri), ("start", start), ("length", spans[-1].end - start)):
        os.environ[f"map_input_{name}"] = os.environ[f"mapreduce_map_input_{name}"] = str(value)


Step = JobStep
