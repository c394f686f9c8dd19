"""Safe output: it is staged beside its destination, and published by one rename."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Iterable, Iterator

from mrjob_lelb._backends.backend import Runner
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._core.interrupts import uninterrupted
from mrjob_lelb._io.files import copy_file, is_uri, write_file

_OF_A_JOB = re.compile(r"\.?(part-([mr]-)?\d+(\.\w+)?|_SUCCESS)(\.crc)?|_logs|\.DS_Store")


class Destination:
    def __init__(self, runner: Runner, given: str, overwrite: bool, inputs: Iterable[str]) -> None:
        self._runner = runner
        self._files = runner.files
        self._given = given
        self._overwrite = overwrite
        self.path = _resolved(runner.locate(given, output=True))
        self._parent, _, name = self.path.rpartition("/")
        self._stage = f"{self._parent}/.{name[:100]}.lelb-{os.urandom(4).hex()}"
        self._made: list[str] = []
        with self._naming_faults():
            if self._replaces() and any(_resolved(path).startswith(f"{self.path}/") for path in inputs):
                raise LELBError(f"{given}: the output directory holds this run's input")

    def stage(self) -> str:
        """Where the last step should write: beside the destination, if its tasks can reach that."""
        with self._naming_faults():
            above = self._parent
            while not self._files.stat(f"{above}/"):
                self._made.append(above)
                above = above.rpartition("/")[0]
            self._files.mkdir(self._stage)
        reachable = is_uri(self._stage) or not self._runner.cluster
        return self._stage if reachable else self._runner.scratch

    def publish(self, parts: str) -> None:
        with self._naming_faults():
            if not parts.startswith(self._stage):
                self._files.mkdir(f"{self._stage}/copy")
                for part in self._runner.parts_in(parts):
                    copy_file(self._files, part, f"{self._stage}/copy/{part.rpartition('/')[2]}")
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
