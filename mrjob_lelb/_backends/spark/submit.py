"""One `spark-submit` command: its log, and ending it."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import signal
import subprocess
from collections import deque
from typing import Mapping, Sequence

from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._core.interrupts import uninterrupted

_log = logging.getLogger("mrjob.spark")
_PATIENCE_SECONDS = 30
_FAULT = re.compile(r"\bERROR\b|(Error|Exception)\b(:|$)|^Exception in|not found|not set")


class Submit:
    """Its log is a file, so that the driver, which forks, needs no thread to read it."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], log: str) -> None:
        try:
            with open(log, "wb") as output:
                # In a session of its own: after Ctrl-C it must live on, to end the tasks and clean up.
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=environment,
                    start_new_session=True,
                )
        except OSError as error:
            raise LELBError(f"cannot start {command[0]}: {cause_of(error)}") from None
        self._log = open(log, errors="replace")  # noqa: SIM115
        self._faults: dict[str, None] = {}
        self._last: deque[str] = deque(maxlen=3)

    def wait(self, seconds: float) -> int | None:
        """Return the exit status, if it has ended by then."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        for line in map(str.rstrip, self._log.readlines()):
            _log.info("%s", line)
            if line and not line.startswith("\t"):
                self._last.append(line[:300])
                if _FAULT.search(line) and not re.search(r"\bINFO\b", line):
                    self._faults[line.strip()[:300]] = None
        return self._process.returncode

    def diagnosis(self) -> str:
        """What Spark's own log says went wrong."""
        self.wait(2)
        return "\n".join(list(self._faults)[:8] or self._last) or "it printed nothing"

    def end(self, is_ending: bool = False) -> None:
        """On SIGTERM Spark gives its executors back. One that `is_ending` by itself first gets time to."""
        with uninterrupted(), self._log:
            for number in [0] * is_ending + [signal.SIGTERM, signal.SIGKILL]:
                if self._process.poll() is None:
                    os.killpg(self._process.pid, number)
                    self.wait(_PATIENCE_SECONDS)
