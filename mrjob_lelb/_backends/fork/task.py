"""A task on one machine. A map's input is its split's number, and a reducer's its lines."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from dataclasses import replace
from itertools import groupby
from typing import Any, BinaryIO, Iterator, Mapping, NamedTuple

from mrjob_lelb._backends.failures import leaving_word
from mrjob_lelb._backends.fork.context import InlineContext, LocalContext
from mrjob_lelb._backends.process import attempt_and_output, take_over
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.task import run_map, run_reduce


class Home(NamedTuple):
    """A task's working directory, and what it adds to the environment."""

    directory: str
    environment: Mapping[str, str]

    @property
    def input(self) -> str:
        return f"{self.directory}/../input"

    @property
    def output(self) -> str:
        return f"{self.directory}/../output"

    @property
    def log(self) -> str:
        return f"{self.directory}/../stderr"

    def enter(self) -> None:
        """For good, in a process that the task has to itself."""
        os.chdir(self.directory)
        os.environ.update(self.environment)
        os.dup2(os.open(self.input, os.O_RDONLY), 0)
        os.dup2(os.open(self.output, os.O_WRONLY | os.O_CREAT, 0o600), 1)

    @contextlib.contextmanager
    def visited(self) -> Iterator[None]:
        """For a while, in the caller's process."""
        directory, environment, path = os.getcwd(), dict(os.environ), list(sys.path)
        os.chdir(self.directory)
        os.environ.update(self.environment)
        sys.path.insert(0, self.directory)
        try:
            yield
        finally:
            os.chdir(directory)
            os.environ.clear()
            os.environ.update(environment)
            sys.path[:] = path


def serve(spec: Spec, phase: str) -> None:
    """As a command, under `-r local`."""
    with open(0, "rb") as stdin:
        context = LocalContext(*attempt_and_output(), ".", take_over(spec), stdin)
        with leaving_word(spec.job_dir, context):
            _run(spec, phase, stdin, context)


def serve_inline(spec: Spec, job_class: Any, driver_directory: str, phase: str, home: Home) -> None:
    """In a forked process. Without a `job_class`, a user's script is run anew."""
    home.enter()
    with open(0, "rb") as stdin:
        attempt, output = attempt_and_output()
        context = InlineContext(
            attempt,
            output,
            ".",
            take_over(spec),
            stdin,
            job_class=job_class,
            driver_directory=driver_directory,
        )
        with leaving_word(spec.job_dir, context):
            _run(spec, phase, stdin, context)


def serve_in_process(spec: Spec, job_class: Any, phase: str, home: Home) -> None:
    with home.visited(), open(home.input, "rb") as stdin, open(home.output, "wb") as stdout:
        attempt, output = attempt_and_output()
        context = InlineContext(attempt, output, ".", stdout, stdin, job_class=job_class, in_process=True)
        _run(spec, phase, stdin, context)


def _run(spec: Spec, phase: str, stdin: BinaryIO, context: LocalContext) -> None:
    if phase == "mapper":
        run_map(spec, int(stdin.read()), context)
    else:
        # One process may stand for several reducers. Each is an attempt of its own, with its own status.
        inboxes = [list(lines) for _, lines in groupby(stdin, lambda line: line[:5])]
        shares_directory = len(inboxes) > 1 and spec.users_code
        for turn, lines in enumerate(inboxes):
            attempt = f"{context.attempt}.{turn}" if turn else context.attempt
            scratch = _directory_like_ours(turn) if shares_directory else context.scratch
            run_reduce(spec, replace(context, attempt=attempt, scratch=scratch, inbox=lines))
    context.upload_task_files()


def _directory_like_ours(turn: int) -> str:
    """A user's reducer counts on a working directory in which no other has left files."""
    directory = os.path.abspath(f"../wd-{turn}")
    os.mkdir(directory)
    for name in os.listdir():
        try:
            os.symlink(os.path.abspath(name), f"{directory}/{name}")
        except OSError:  # a file system without links
            (shutil.copytree if os.path.isdir(name) else shutil.copy)(name, f"{directory}/{name}")
    return directory
