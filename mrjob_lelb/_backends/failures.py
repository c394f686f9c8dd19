"""A task's error on its way to the driver. It travels as a file: task logs are out of the driver's reach."""

from __future__ import annotations

import contextlib
import json
import sys
import traceback
from typing import Iterator, Sequence

from mrjob_lelb._core.errors import DamagedFileError, DataError, LELBError, cause_of
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._io.files import Files, read_file, write_file


class TaskFailed(LELBError):
    """A task's error, as the driver gets it."""

    def __init__(
        self,
        message: str,
        place: Sequence[int] | None = None,
        final: bool = False,
        attempt: str = "",
        damage: bool = False,
    ) -> None:
        super().__init__(message)
        self.place = place  # a source, and an offset in it
        self.final = final  # no other attempt could succeed
        self.attempt = attempt
        self.damage = damage  # an input file cannot be read whole


@contextlib.contextmanager
def leaving_word(job_dir: str, context: TaskContext) -> Iterator[None]:
    """In a task's own process: on an error, write it down and exit."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError):
            what = f"use {error.filename}" if error.filename else f"write to {context.output}"
            message = f"a task cannot {what}: {cause_of(error)}"
        else:
            message = str(error) if isinstance(error, LELBError) else traceback.format_exc()
        word = {
            "message": message,
            "place": getattr(error, "place", None),
            "final": isinstance(error, DataError),
            "damage": isinstance(error, DamagedFileError),
        }
        with contextlib.suppress(OSError):
            print(message, file=sys.stderr, flush=True)
        with contextlib.suppress(OSError):
            write_file(context.files, f"{job_dir}/errors/{context.attempt}", json.dumps(word).encode())
        raise SystemExit(1) from None


def failures_in(files: Files, job_dir: str) -> list[TaskFailed]:
    """What failed attempts left, final errors first. A retry may have cured the others."""
    failures = []
    for entry in files.children(f"{job_dir}/errors"):
        with contextlib.suppress(ValueError, OSError):  # it is being written, or the disk is full
            failures.append(TaskFailed(**json.loads(read_file(files, entry.path)), attempt=entry.name))
    return sorted(failures, key=lambda failure: (not failure.final, failure.place or []))
