"""A job's counters, summed in the task: a line for each increment would cost more than the job."""

from __future__ import annotations

import io
import os
import re
from typing import Any

_COUNTER = re.compile(rb"reporter:counter:([^,]*),([^,]*),(-?\d+)\s*")


class Reporter(io.RawIOBase):
    """Stands in for the task's standard error. All but counters passes through."""

    def __init__(self, counters: dict[str, dict[str, int]]) -> None:
        self._counters = counters

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        for line in bytes(data).splitlines(keepends=True):
            found = _COUNTER.fullmatch(line)
            if found:
                group = self._counters.setdefault(found[1].decode(errors="replace"), {})
                name = found[2].decode(errors="replace")
                group[name] = group.get(name, 0) + int(found[3])
            else:
                os.write(2, line)
        return len(data)
