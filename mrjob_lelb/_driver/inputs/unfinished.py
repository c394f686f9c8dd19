"""Refusing the parts of an output whose publishing has not ended. `output/object_stage.py` tells how."""

from __future__ import annotations

import contextlib
from typing import Iterable

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io.files import Entry, Files, is_uri, side_by_side

JOURNAL = "_PUBLISHING"


def refuse_unfinished(files: Files, entries: Iterable[Entry]) -> None:
    """However they were named: as a directory, by a glob, or one by one."""
    directories: set[str] = set()
    for entry in entries:
        path = entry.path.rstrip("/") if entry.is_dir else entry.path.rpartition("/")[0]
        while is_uri(path) and path.count("/") > 2 and path not in directories:
            directories.add(path)
            path = path.rpartition("/")[0]

    def check(directory: str) -> None:
        with contextlib.suppress(PermissionError):  # a policy may allow only the directories below
            if files.stat(f"{directory}/{JOURNAL}"):
                raise LELBError(
                    f"{directory}: this output is not whole: a run is publishing it, or died doing so; "
                    "the next run that writes there repairs it"
                )

    side_by_side(check, sorted(directories))
