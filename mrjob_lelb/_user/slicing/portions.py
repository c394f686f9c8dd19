"""A task's input in portions, and the file in which the portions that it hands back wait for slices."""

from __future__ import annotations

import marshal
from itertools import groupby
from typing import IO, Any, Iterable, Iterator, NamedTuple

from mrjob_lelb._core.frames import LENGTH, framed, next_frame
from mrjob_lelb._engine.slices import Run
from mrjob_lelb._io.files import Files

# However long a slow stretch at the start of the work is, each worker gets about this many runs of it.
_RUNS_PER_WORKER = 16


class Portion(NamedTuple):
    """Consecutive lines of a task's input. It is plain data, so it can go to a child process or a file."""

    task: int  # the planned map or reducer
    file: int  # the source's number, and 0 for a reducer. Each task and file gets an instance of the job.
    position: int  # of its first line in the task's input
    lines: int  # the positions that it takes up
    content: Any  # the map's or the reducer's own affair
    is_cut: bool = False  # its file or reducer is shared among several instances
    begins_run: bool = False  # it does not follow on the portion before it


class RunWriter:
    """Writes portions, and notes the runs that they make.

    Slow rows come in stretches, and the task is in one. So the first runs are the shortest: each is a fixed
    share of all that comes before it, which also keeps their number small without knowing the total.
    """

    def __init__(self, files: Files, path: str, workers: int, least_items: int) -> None:
        self.runs: list[Run] = []
        self._files, self._path = files, path
        self._stream: IO[bytes] | None = None
        self._growth = 1 / (_RUNS_PER_WORKER * workers)
        self._least_items = least_items
        self._items = self._written = self._room = 0
        self._file: int | None = None

    def room(self) -> int:
        """The rows or keys that the next portion should have at most."""
        return self._room if self._room > 0 else self._run_items()

    def add(self, portion: Portion, items: int, may_begin_run: bool) -> None:
        """A run may always begin with a new file."""
        self._stream = self._stream or self._files.create(self._path)
        last = self.runs[-1] if self.runs else None
        follows = last and (last.task, last.position + last.lines) == (portion.task, portion.position)
        if not follows or (self._room <= 0 and (may_begin_run or portion.file != self._file)):
            self._room, self._file = self._run_items(), None
            self.runs.append(Run(portion.task, portion.position, 0, 0, 0, self._path, self._written, 0))
        self._written += write_portion(self._stream, portion._replace(begins_run=False))
        run = self.runs[-1]
        self.runs[-1] = run._replace(
            lines=run.lines + portion.lines,
            items=run.items + items,
            instances=run.instances + (portion.file != self._file),
            end=self._written,
        )
        self._file = portion.file
        self._items += items
        self._room -= max(items, 1)

    def close(self) -> None:
        if self._stream:
            self._stream.close()

    def _run_items(self) -> int:
        return max(int(self._items * self._growth), self._least_items)


def portions_in(files: Files, runs: Iterable[Run]) -> Iterator[Portion]:
    follows = None
    for path, own in groupby(runs, lambda run: run.path):
        with files.open(path) as stream:
            for run in own:
                stream.seek(run.start)
                position = run.position
                for portion in read_portions(stream, run.end - run.start):
                    yield portion._replace(
                        task=run.task, position=position, begins_run=follows != (run.task, position)
                    )
                    position += portion.lines
                    follows = run.task, position


def write_portion(stream: IO[bytes], portion: Portion) -> int:
    frame = framed(marshal.dumps(tuple(portion)))
    stream.write(frame)
    return len(frame)


def read_portions(stream: IO[bytes], size: int) -> Iterator[Portion]:
    while size > 0:
        data = next_frame(stream)
        size -= LENGTH.size + len(data)
        yield Portion(*marshal.loads(data))
