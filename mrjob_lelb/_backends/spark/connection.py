"""The driver's end of the Spark application.

The application is a process of its own. Its Python must be the workers' and need not be ours, and a
process that holds a SparkContext cannot fork, which the driver does to sample.
"""

from __future__ import annotations

import contextlib
import json
import select
import shutil
import socket
import tempfile
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from mrjob_lelb._backends.spark.submit import Submit
from mrjob_lelb._core.errors import LELBError

_MAIN = """\
import sys

sys.path.insert(0, sys.argv[1])
from mrjob_lelb._backends.spark.application import serve

serve(sys.argv[1], sys.argv[2])
"""
_TICK_SECONDS = 0.25


class Connection:
    """Calls the methods of `Application`, one at a time, as lines of JSON."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        bundle: str,
        log: str,
        on_tick: Callable[[], None],
    ) -> None:
        self._on_tick = on_tick
        self._directory = tempfile.mkdtemp(prefix="lelb-")  # private, and short enough for a socket's name
        main, address = f"{self._directory}/mrjob_lelb_on_spark.py", f"{self._directory}/socket"
        Path(main).write_text(_MAIN)
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(address)
        self._socket.listen()
        self._connected = self._awaits_reply = False
        self.command = [*command, main, bundle, address]
        self.submit = Submit(self.command, environment, log)

    def connect(self) -> None:
        self._wait_until_readable()
        with self._socket as listener:
            self._socket = listener.accept()[0]
        self._replies = self._socket.makefile("rb")
        self._connected = True

    def call(self, method: str, **arguments: Any) -> Any:
        if self._awaits_reply:  # Ctrl-C came between a request and its reply
            self._reply()
        self._awaits_reply = True
        with contextlib.suppress(ConnectionError):  # then no reply comes, and the log tells why
            self._socket.sendall(json.dumps([method, arguments]).encode() + b"\n")
        reply = self._reply()
        if "error" in reply:
            raise LELBError(reply["error"])
        return reply["result"]

    def close(self) -> None:
        """The application stops when its requests end, and so also if the driver is killed."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self.submit.end(is_ending=self._connected and not self._awaits_reply)
        if self._connected:
            self._replies.close()
        self._socket.close()
        shutil.rmtree(self._directory, ignore_errors=True)

    def _reply(self) -> dict[str, Any]:
        self._wait_until_readable()
        line = b""
        with contextlib.suppress(ConnectionError):
            line = self._replies.readline()
        self._awaits_reply = False
        if not line.endswith(b"\n"):
            raise self._ended()
        self.submit.wait(0)
        return dict(json.loads(line))

    def _wait_until_readable(self) -> None:
        while not select.select([self._socket], [], [], _TICK_SECONDS)[0]:
            self._on_tick()
            if self.submit.wait(0) is not None:
                raise self._ended()

    def _ended(self) -> LELBError:
        return LELBError(f"spark-submit has ended early:\n{self.submit.diagnosis()}")
