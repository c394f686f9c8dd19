"""Where a percentile keeps its values until it is known which rank is wanted."""

from __future__ import annotations

import json
from typing import Any, Sequence

from mrjob_lelb._io.files import Files, read_file, write_file

_HELD_VALUES = 4096
_FILE_VALUES = 1 << 16


class Shelf:
    """Long runs go to files of a few megabytes. Short ones stay in the state, as do all with no `files`."""

    def __init__(self, files: Files | None = None, directory: str = "", owner: int = 0) -> None:
        self._files = files
        self._directory = directory
        self._owner = owner  # keeps the names of several tasks apart
        self._written = 0

    def put(self, values: Sequence[bytes], counts: Sequence[int]) -> list[tuple[int, Any]]:
        """Runs for `get`, each after the sum of its counts."""
        runs: list[tuple[int, Any]] = []
        for start in range(0, len(values), _FILE_VALUES):
            own = slice(start, start + _FILE_VALUES)
            run: Any = [b" ".join(values[own]).decode(), counts[own]]
            if self._files and len(values) > _HELD_VALUES:
                self._written += 1
                name = f"values-{self._owner}-{self._written}"
                write_file(self._files, f"{self._directory}/{name}", json.dumps(run).encode())
                run = name
            runs.append((sum(counts[own]), run))
        return runs

    def get(self, run: Any) -> tuple[list[bytes], Sequence[int]]:
        if self._files and isinstance(run, str):
            run = json.loads(read_file(self._files, f"{self._directory}/{run}"))
        values, counts = run
        return values.encode().split(b" "), counts
