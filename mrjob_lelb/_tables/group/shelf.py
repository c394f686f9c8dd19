"""Where a percentile keeps its values until it is known which rank is wanted."""

from __future__ import annotations

import json
from typing import Any, Sequence

from mrjob_lelb._io.files import Files, read_file, write_file

#: The most that a reducer puts at once.
RUN_VALUES = 1 << 16
_HELD_VALUES = 4096


class Shelf:
    """Long runs go to files. Short ones stay in the state, as do all with no `files`."""

    def __init__(self, files: Files | None = None, directory: str = "", owner: int = 0) -> None:
        self._files = files
        self._directory = directory
        self._owner = owner  # keeps the names of several tasks apart
        self._written = 0

    def put(self, values: Sequence[bytes], counts: Sequence[int]) -> Any:
        """What `get` takes to give them back."""
        run = [b" ".join(values).decode(), counts]
        if not self._files or len(values) <= _HELD_VALUES:
            return run
        self._written += 1
        name = f"values-{self._owner}-{self._written}"
        write_file(self._files, f"{self._directory}/{name}", json.dumps(run).encode())
        return name

    def get(self, run: Any) -> tuple[list[bytes], Sequence[int]]:
        if self._files and isinstance(run, str):
            run = json.loads(read_file(self._files, f"{self._directory}/{run}"))
        values, counts = run
        return values.encode().split(b" "), counts
