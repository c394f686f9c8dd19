"""How far a task has come. It keeps that in a small file, for the progress bars and an interrupted report."""

from __future__ import annotations

import contextlib
import json
import time
from typing import Any, Callable

from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.spec import Spec, Watch
from mrjob_lelb._io.files import read_file, write_file

#: A thread of this name wakes by the clock, which is no sign that its task is alive.
TIMER_THREAD = "lelb-timer"


class Status:
    """One task's file. It is written at the start, at the end, and between them at most once an interval."""

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        self.total = 0
        self._watch = spec.watch
        self._context = context
        self._role = ""
        self._figures: Callable[[], dict[str, Any]] = dict
        self._done, self._due = 0, 0.0
        self._key: bytes | None = None

    def begin(self, role: str, total: int, figures: Callable[[], dict[str, Any]]) -> None:
        """`total` is a map's bytes, a reducer's records, or a slice's rows or keys.

        `figures` gives the task's entry in the report.
        """
        self._role, self.total, self._figures = role, total, figures
        self.write_now()

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def advance(self, done: int, key: bytes | None = None) -> None:
        if self.is_due:
            self._done, self._key = max(self._done, min(done, self.total)), key
            self.write_now()

    def finish(self) -> None:
        self._done, self._key = self._done if self._figures().get("left") else self.total, None
        self.write_now(finished=True)

    def workers_waiting(self) -> int:
        """If the driver has asked for the task's work: how many workers may share it. Otherwise 0.

        An attempt first catches up with the furthest. Else a speculative twin would win by handing back
        at once, and what the other had done would be lost.
        """
        assert self._watch
        files, path = self._context.files, request_path(self._watch, self._role, self._figures()["number"])
        with contextlib.suppress(OSError, ValueError):  # it is being written
            if files.stat(path):
                request = json.loads(read_file(files, path))
                return int(request["workers"]) if self._done >= request["most_done"] else 0
        return 0

    def write_now(self, finished: bool = False) -> None:
        if not self._watch or not self._role:
            return
        self._due = time.monotonic() + self._watch.interval
        status = {
            **self._figures(),
            "done": self._done,
            "total": self.total,
            "key": None if self._key is None else shorten(self._key, 40),
            "finished": finished,
        }
        path = f"{self._watch.directory}/{self._role}-{self._context.attempt}"
        with contextlib.suppress(OSError):  # no job should fail for its progress bar
            write_file(self._context.files, path, json.dumps(status).encode())


def request_path(watch: Watch, role: str, number: int) -> str:
    return f"{watch.directory}-requests/{role}-{number}"


def name_as_timer() -> None:
    with contextlib.suppress(OSError), open("/proc/thread-self/comm", "w") as name:  # only Linux has it
        name.write(TIMER_THREAD)
