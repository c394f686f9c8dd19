"""Which files a job's code opens in its tasks, so that a checkpoint can tell when one has changed.

The driver names a log in the tasks' environment. An audit hook adds an entry for each file: a mark, the
absolute path, and a NUL. A task on another host does not find the log, and so records nothing.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from typing import Any

LOG_VARIABLE = "MRJOB_LELB_READS"

_READ, _WRITTEN = b"r", b"w"
_LISTING = ("os.listdir", "os.scandir")
#: For each event, the place of the path among its arguments. `import` has one only for compiled code.
_EVENTS = {"open": 0, "import": 1, "sqlite3.connect": 0, **dict.fromkeys(_LISTING, 0)}
_logged: set[tuple[str, bytes]] = set()
_copies: list[str] = []  # directories, each with a closing slash


def watch_reads() -> None:
    """A hook cannot be removed, but this one does nothing once the variable is gone."""
    if os.path.exists(os.environ.get(LOG_VARIABLE, "")):
        _add_hook()


def pass_over_copies_in(directory: str) -> None:
    """A cluster's task gets new copies of the job's files, whose originals the driver knows.

    A task's directory beside the log has links instead, which the driver follows.
    """
    log = os.environ.get(LOG_VARIABLE)
    if log and not directory.startswith(f"{os.path.dirname(log)}/"):
        _copies.append(f"{directory}/")


def read_in(log: str) -> set[str]:
    """The paths in a log, but for those that the job has written itself."""
    with open(log, "rb") as stream:
        entries = stream.read().split(b"\0")
    read, written = ({each[1:] for each in entries if each[:1] == mark} for mark in (_READ, _WRITTEN))
    return set(map(os.fsdecode, read - written))


@functools.lru_cache(maxsize=None)
def _add_hook() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS:
        return
    given, log = arguments[_EVENTS[event]], os.environ.get(LOG_VARIABLE)
    if not log or given == log or not isinstance(given, (str, bytes, os.PathLike)):
        return
    with contextlib.suppress(OSError):
        path = os.path.abspath(os.fsdecode(given))
        if event in _LISTING and path in map(os.path.abspath, sys.path):  # Python looks for modules there
            return
        if f"{path}/".startswith(tuple(_copies)):
            return
        replaces = event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
        entry = (_WRITTEN if replaces else _READ) + os.fsencode(path) + b"\0"
        if (log, entry) not in _logged:
            _logged.add((log, entry))
            descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
            os.write(descriptor, entry)
            os.close(descriptor)
