"""Checking that a report, plan or other side file replaces no file that the command uses."""

from __future__ import annotations

import contextlib
import glob
import os
from typing import Iterable, Mapping

from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.whole_files import descriptor_named_by
from mrjob_lelb._io.globs import alternatives

_STANDARD_STREAMS = {0: "this run's input", 1: "this run's standard output", 2: "this run's log"}


def check_side_file(path: str, read: Iterable[str]) -> None:
    """Refuse, before any work, a file that cannot be written or would replace what is `read`."""
    if descriptor_named_by(path) is not None:  # that is added to, and never replaced
        return
    if os.path.isdir(path):
        raise LELBError(f"{path}: cannot write: it is a directory")
    if not os.path.exists(path) and not os.path.isdir(os.path.dirname(os.path.realpath(path))):
        raise LELBError(f"{path}: cannot write: no such directory")
    if not os.path.isfile(path):
        return
    if any(_is_within(path, found) for given in read for found in _named_by(given)):
        raise LELBError(f"{path}: not written, since it is this run's input")
    for descriptor, role in _STANDARD_STREAMS.items():
        with contextlib.suppress(OSError):  # it is closed
            if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                raise LELBError(f"{path}: not written, since it is {role}")


def check_distinct(written: Mapping[str, str | None]) -> None:
    """`written` has each flag's file."""
    flag_of_file: dict[str, str] = {}
    for flag, path in written.items():
        if not path or descriptor_named_by(path) is not None:
            continue
        first = flag_of_file.setdefault(os.path.realpath(path), flag)
        if first != flag and (os.path.isfile(path) or not os.path.exists(path)):
            raise UsageError(f"{path}: {first} and {flag} cannot both write it")


def _named_by(argument: str) -> list[str]:
    """The files that a path, a glob or an option such as `--files=a#b` may mean."""
    if argument.startswith("-"):
        argument = argument.partition("=")[2]
    path = argument.removeprefix("file://")
    if os.path.exists(path):
        return [path]
    patterns = [*alternatives(path.partition("#")[0]), *alternatives(path)]
    return [found for pattern in patterns for found in glob.glob(pattern, recursive=True)]


def _is_within(path: str, file_or_directory: str) -> bool:
    return (os.path.realpath(path) + "/").startswith(os.path.realpath(file_or_directory).rstrip("/") + "/")
