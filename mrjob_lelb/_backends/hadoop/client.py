"""One `hadoop jar` command: its progress, its errors, and killing its job."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import signal
import subprocess
import threading
import time
from typing import Callable, Mapping, Sequence

from mrjob_lelb._core.interrupts import uninterrupted

_log = logging.getLogger("mrjob.hadoop")
_PATIENCE_SECONDS = 30


class Client:
    """The process that submits a job and follows it."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], directory: str | None) -> None:
        self.lines: list[bytes] = []
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            cwd=directory,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def wait(self, on_tick: Callable[[], None]) -> bool:
        """Return whether the job succeeded."""
        while self._reader.is_alive():
            on_tick()
            self._reader.join(1)
        return self._process.wait() == 0

    def stop(self, kill_job: Callable[[str], object] | None) -> None:
        """A job outlives its client. So one that is being submitted is first allowed to tell its id."""
        with uninterrupted():
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while (
                kill_job and self._process.poll() is None and not self.job_id and time.monotonic() < deadline
            ):
                time.sleep(0.1)
            if self._process.poll() is not None:
                return
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                if kill_job and self.job_id:
                    kill_job(self.job_id)
                    self._process.wait(_PATIENCE_SECONDS)  # dying tasks still write to the job's directory
                    return
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    @property
    def job_id(self) -> str | None:
        return self._last(rb"Running job: (job_\S+)")

    @property
    def failed_task(self) -> str | None:
        """The one that YARN blames for the job's failure, as it stands in its attempts' names."""
        return self._last(rb"Task failed task(_\w+)")

    @property
    def progress(self) -> str:
        return " ".join((self._last(rb"(map \d+% +reduce \d+%)") or "submitting").split())

    @property
    def unreachable(self) -> str | None:
        """The server that the client has been trying for a while, if any."""
        tries = [
            re.search(rb"Retrying connect to server: ([^/\s]*)\S*(:\d+)", line) for line in self.lines[-10:]
        ]
        return (
            (tries[-1][1] + tries[-1][2]).decode() if len(tries) == 10 and all(tries) and tries[-1] else None
        )

    def with_url(self, message: str) -> str:
        url = self._last(rb"(?:Tracking URL|The url to track the job): (http\S+)")
        return f"{message}\ntracking URL: {url}" if url else message

    def failed_attempts(self) -> dict[str, str]:
        """What YARN's client has printed of each."""
        log = b"".join(self.lines).decode(errors="replace")
        # Up to the next line that begins with a date, as the client's own do.
        return dict(re.findall(r"(?ms)Task Id : (attempt_\w+), Status : FAILED\n(.*?)(?=^\d\d|\Z)", log))

    def unlogged_lines(self) -> list[str]:
        """Those that are neither Hadoop's log nor a stack trace. The local job runner's tasks print here."""
        lines = (line.decode(errors="replace").rstrip() for line in self.lines)
        return [line for line in lines if line and not re.match(r"\d\d[\d/-]+ \d\d:|\t|log4j:", line)]

    def diagnosis(self) -> str:
        """What Hadoop's own log says went wrong."""
        said = (line.decode(errors="replace").strip() for line in self.lines)
        faults = dict.fromkeys(
            line[:300] for line in said if re.search(r"ERROR|Error|Exception\b[: ]|failed|KILLED", line)
        )
        return "\n".join(["the Hadoop job failed", *list(faults)[:6]])

    def _last(self, pattern: bytes) -> str | None:
        found = next(filter(None, (re.search(pattern, line) for line in reversed(self.lines))), None)
        return found[1].decode(errors="replace") if found else None

    def _read(self) -> None:
        with self._process.stdout as output:  # type: ignore[union-attr]
            for line in output:
                self.lines.append(line)
                _log.info("%s", line.decode(errors="replace").rstrip())
