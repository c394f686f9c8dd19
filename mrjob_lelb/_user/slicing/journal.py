"""A task's side of `--checkpoint`: writing down what its instances give, for a later run to give again."""

from __future__ import annotations

import json
import marshal
import os
import time
import zlib
from typing import IO, Any, Iterator

from mrjob_lelb._core.frames import framed, next_frame
from mrjob_lelb._engine.context import Counters, add_counters
from mrjob_lelb._engine.kept import INDEX_SUFFIX, Keeping, Stretch
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._io.files import read_file, write_file

# Work is kept every twentieth of the time that the step has run, so that a long one makes few files.
_SHARE_AT_RISK, _LEAST_SECONDS, _MOST_SECONDS = 0.05, 2.0, 600.0


def seconds_between_commits(keeping: Keeping) -> float:
    return min(max((time.time() - keeping.began) * _SHARE_AT_RISK, _LEAST_SECONDS), _MOST_SECONDS)


class Journal:
    """A stretch is first `ended`. It is `sealed` once the job is known to carry no state out of it."""

    def __init__(self, kernel: Kernel, keeping: Keeping, phase: str) -> None:
        self._kernel, self._keeping, self._phase = kernel, keeping, phase
        self._files = kernel.context.files
        self._stream: IO[bytes] | None = None
        self._name = ""
        self._start = self._size = self._checksum = 0
        self._ended: list[Stretch] = []
        self._sealed: list[Stretch] = []
        self._is_spoiled = False
        self._committed = time.monotonic()

    def kept(self, task: int) -> list[Stretch]:
        """What earlier runs have finished of a planned task, in order."""
        path = self._keeping.list_of(self._phase, task)
        if not self._keeping.stretches or not self._files.stat(path):
            return []
        return [Stretch(*fields) for fields in json.loads(read_file(self._files, path))]

    def replayed(self, stretch: Stretch) -> Iterator[tuple[Any, ...]]:
        """The messages of the instance that did it."""
        add_counters(self._kernel.counters, {group: dict(own) for group, own in stretch.counters.items()})
        self._kernel.tally["replayed_stretches"] += 1
        if stretch.start == stretch.end:
            return
        with self._files.open(f"{self._keeping.directory}/{stretch.journal}") as stream:
            stream.seek(stretch.start)
            while stream.tell() < stretch.end:
                yield marshal.loads(next_frame(stream))

    def note(self, message: tuple[Any, ...]) -> None:
        frame = framed(marshal.dumps(message))
        self._opened().write(frame)
        self._size += len(frame)
        self._checksum = zlib.crc32(frame, self._checksum)

    def spoil(self) -> None:
        """The stretch at hand gives something that could not be given again."""
        self._is_spoiled = True

    def end(
        self, task: int, file: int, ends: tuple[Any, Any], items: int, counters: Counters, is_whole: bool
    ) -> None:
        if not self._is_spoiled:
            self._opened()
            about = self._phase, task, file, *ends, items, is_whole, counters
            self._ended.append(Stretch(*about, self._name, self._start, self._size))
        self._start, self._is_spoiled = self._size, False

    def seal(self) -> None:
        self._sealed += self._ended
        self._ended = []
        # Sooner than an instance asks, so that none of its requests comes just too early.
        if time.monotonic() - self._committed >= seconds_between_commits(self._keeping) / 2:
            self.commit()

    def drop_unsealed(self) -> None:
        self._ended, self._start, self._is_spoiled = [], self._size, False

    def commit(self) -> None:
        """Only between two stretches."""
        if not self._stream:
            return
        self._stream.close()
        if self._sealed and not self._has_task_files():
            index = {"size": self._size, "checksum": self._checksum, "stretches": self._sealed}
            write_file(
                self._files,
                f"{self._keeping.directory}/{self._name}{INDEX_SUFFIX}",
                json.dumps(index).encode(),
            )
        self._stream, self._sealed, self._committed = None, [], time.monotonic()
        self._start = self._size = self._checksum = 0

    def _opened(self) -> IO[bytes]:
        if not self._stream:
            self._name = f"{self._keeping.run_id}-{os.urandom(8).hex()}"
            self._stream = self._files.create(f"{self._keeping.directory}/{self._name}")
        return self._stream

    def _has_task_files(self) -> bool:
        """They are lost with their attempt, so the rows that wrote them must run again."""
        directory = self._kernel.context.task_files()
        return bool(self._files.stat(directory) and self._files.children(directory))
