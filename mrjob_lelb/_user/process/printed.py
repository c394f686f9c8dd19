"""What a job's child process prints, as the task receives it."""

from __future__ import annotations

import contextlib
import os

from mrjob_lelb._engine.context import Counters
from mrjob_lelb._user.process.streams import Reporter

_KEPT_BYTES = 2000
_LONGEST_LINE = 1 << 16


class Printed:
    """Takes a child's printed text: sums its counters, logs the rest, and keeps the end for errors."""

    def __init__(self, counters: Counters) -> None:
        self.lines = 0
        self._reporter = Reporter(counters, self._pass_on)
        self._unfinished = self._end = b""

    def hear(self, text: bytes) -> None:
        text = self._unfinished + text
        whole = len(text) if len(text) > _LONGEST_LINE and b"\n" not in text else text.rfind(b"\n") + 1
        self._unfinished = text[whole:]
        self._reporter.write(text[:whole])

    def finish(self) -> None:
        if self._unfinished:
            self.hear(b"\n")

    def added_to(self, message: str) -> str:
        self.finish()
        if not self._end.strip():
            return message
        what = "the end of what it printed" if len(self._end) == _KEPT_BYTES else "what it printed"
        return f"{message}\n{what}:\n{self._end.decode(errors='replace').rstrip()}"

    def _pass_on(self, line: bytes) -> None:
        with contextlib.suppress(OSError):
            os.write(2, line)
        if not line.startswith(b"reporter:"):
            self.lines += 1
            self._end = (self._end + line)[-_KEPT_BYTES:]
