"""How far a task has come. It keeps that in a small file, for the progress bars and an interrupted report."""

from __future__ import annotations

import contextlib
import json
import time
from typing import Any, Callable

from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import write_file


class Status:
    """One task's file. It is written at the start, at the end, and between them at most once an interval."""

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        self._watch = spec.watch
        self._context = context
        self._name = ""
        self._total = 0
        self._figures: Callable[[], dict[str, Any]] = dict
        self._due = 0.0

    def begin(self, name: str, total: int, figures: Callable[[], dict[str, Any]]) -> None:
        """`total` is a map's bytes or a reducer's records. `figures` gives the task's entry in the report."""
        self._name, self._total, self._figures = name, total, figures
        self._write(0, None, finished=False)

    def advance(self, done: int, key: bytes | None = None) -> None:
        if time.monotonic() >= self._due:
            self._write(min(done, self._total), key, finished=False)

    def finish(self) -> None:
        self._write(self._total, None, finished=True)

    def _write(self, done: int, key: bytes | None, finished: bool) -> None:
        if not self._watch or not self._name:
            return
        self._due = time.monotonic() + self._watch.interval
        status = {
            **self._figures(),
            "done": done,
            "total": self._total,
            "key": None if key is None else shorten(key, 40),
            "finished": finished,
        }
        path = f"{self._watch.directory}/{self._name}-{self._context.attempt}"
        with contextlib.suppress(OSError):  # no job should fail for its progress bar
            write_file(self._context.files, path, json.dumps(status).encode())
