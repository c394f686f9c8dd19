"""Which run a checkpoint's directory belongs to: the one that started last.

A lock would not do. Object stores have none, and on HDFS that of a killed run would stay.
"""

from __future__ import annotations

import os
import re

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io.files import Files, write_file

_PREFIX = "_lease-"


class Lease:
    """An empty file in the directory. Each run makes its own, and removes all others."""

    def __init__(self, files: Files, directory: str, given: str) -> None:
        self.run_id = os.urandom(8).hex()
        self._files, self._given = files, given
        name = _PREFIX + self.run_id
        self._path = f"{directory}/{name}"
        write_file(files, self._path, b"")  # first, so that of two that start at once, one sees the other
        for entry in files.children(directory):
            if entry.name != name and re.fullmatch(_PREFIX + "[0-9a-f]{16}", entry.name):
                files.delete(entry.path)

    def is_held(self) -> bool:
        return self._files.stat(self._path) is not None

    def check(self) -> None:
        if not self.is_held():
            raise LELBError(
                f"{self._given}: a later run has taken over this checkpoint, or it was removed; "
                "give runs that overlap a directory each"
            ) from None

    def give_up(self) -> None:
        self._files.delete(self._path)
