"""Safe output: it is staged beside its destination, and published by one rename."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Iterable, Iterator

from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._core.interrupts import uninterrupted
from mrjob_lelb._driver.inputs import Inputs
from mrjob_lelb._driver.run import Run
from mrjob_lelb._io.files import copy_file, is_uri, visible_files, write_file

_OF_A_JOB = re.compile(r"\.?(part-([mr]-)?\d+(\.\w+)?|_SUCCESS)(\.crc)?|_logs|\.DS_Store")


class Stage:
    """Where a step writes. This one is scratch space, for a result that has no destination."""

    def __init__(self, directory: str) -> None:
        self.directory = directory

    def publish(self, parts: str) -> str:
        """Make a directory of parts the result, and return where it is now."""
        return parts


@contextlib.contextmanager
def staging(run: Run, output: str | None, inputs: Inputs) -> Iterator[Stage]:
    """A stage for what will be published as `output`."""
    if not output:
        yield Stage(run.backend.scratch)
        return
    destination = _Destination(run, output, (entry.path for entry in inputs.entries))
    try:
        if not run.options.dry_run:
            destination.prepare()
        yield destination
    finally:
        destination.discard()


class _Destination(Stage):
    """The stage of an output directory."""

    def __init__(self, run: Run, given: str, inputs: Iterable[str]) -> None:
        super().__init__(run.backend.scratch)
        self._on_cluster = run.on_cluster
        self._files = run.files
        self._given = given
        self._overwrite = run.options.overwrite
        self.path = _resolved(run.backend.locate(given, output=True))
        self._parent, _, name = self.path.rpartition("/")
        self._stage = f"{self._parent}/.{name[:100]}.lelb-{os.urandom(4).hex()}"
        self._made: list[str] = []
        with self._naming_faults():
            if self._replaces() and any(_resolved(path).startswith(f"{self.path}/") for path in inputs):
                raise LELBError(f"{given}: the output directory holds this run's input")

    def prepare(self) -> None:
        """The step writes beside the destination, if its tasks can reach that."""
        with self._naming_faults():
            above = self._parent
            while not self._files.stat(f"{above}/"):
                self._made.append(above)
                above = above.rpartition("/")[0]
            self._files.mkdir(self._stage)
        if is_uri(self._stage) or not self._on_cluster:
            self.directory = self._stage

    def publish(self, parts: str) -> str:
        with self._naming_faults():
            if not parts.startswith(self._stage):
                self._files.mkdir(f"{self._stage}/copy")
                for part in visible_files(self._files, parts):
                    copy_file(self._files, part.path, f"{self._stage}/copy/{part.name}")
                parts = f"{self._stage}/copy"
            write_file(self._files, f"{parts}/_SUCCESS", b"")
            with uninterrupted():
                replaces = self._replaces()
                if replaces:
                    self._files.rename(self.path, f"{self._stage}/old")
                try:
                    self._files.rename(parts, self.path)
                except OSError:
                    if replaces:
                        self._files.rename(f"{self._stage}/old", self.path)
                    raise
                self._made.clear()
        return self.path

    def discard(self) -> None:
        """Remove what is left of the stage, and the directories made only for it."""
        with uninterrupted(), contextlib.suppress(OSError):
            if self._files.stat(f"{self._stage}/old") and not self._files.stat(self.path):
                return  # the old output could not be put back, so it stays here
            self._files.delete(self._stage)
            for directory in self._made:
                if not self._files.children(directory):
                    self._files.delete(directory)

    def _replaces(self) -> bool:
        found = self._files.stat(self.path or "/")
        if found and not found.is_dir:
            raise LELBError(f"{self._given}: the output exists, and is no directory")
        if found and not self._overwrite:
            raise LELBError(f"{self._given}: the output directory exists; add --overwrite to replace it")
        for entry in self._files.children(found.path) if found else ():
            if not _OF_A_JOB.fullmatch(entry.name) or (entry.is_dir and entry.name != "_logs"):
                raise LELBError(
                    f"{self._given}: not overwritten, since it is no job's output: it holds {entry.name}"
                )
        return bool(found)

    @contextlib.contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LELBError(f"{self._given}: cannot write the output: {cause_of(error)}") from None


def _resolved(path: str) -> str:
    return (path if is_uri(path) else os.path.realpath(path)).rstrip("/")
