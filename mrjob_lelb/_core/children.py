"""The one way to start a child process that runs Python code, and the words for how one ended."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import os
import signal
import warnings
from typing import Callable, NoReturn

from mrjob_lelb._core.tracebacks import users_traceback

_ABOVE_A_SHELLS = 100  # descriptors; mrjob's setup script uses low ones

_lifelines: set[int] = set()  # our ends, which no other child may keep open


class Child:
    """A forked process that runs one function. It cannot outlive us, even if we are killed.

    It has no standard input, and what it prints comes through the pipe `printed`. If it `leads_group`, the
    processes that it starts are killed with it.
    """

    def __init__(self, run: Callable[[], None], leads_group: bool = False) -> None:
        self.status: int | None = None  # as `os.waitpid` gives it
        self._sign = -1 if leads_group else 1  # a group is named by a negative number
        self.printed, printing = os.pipe()
        their_lifeline, self._lifeline = os.pipe()
        _lifelines.add(self._lifeline)
        try:
            self.pid = fork()
            if not self.pid:
                self._become(run, printing, their_lifeline)
        except OSError:
            self._close()
            raise
        finally:
            os.close(printing)
            os.close(their_lifeline)
        if leads_group:
            with contextlib.suppress(OSError):
                os.setpgid(self.pid, self.pid)

    def read(self) -> bytes:
        return os.read(self.printed, 1 << 16)

    def read_rest(self) -> bytes:
        """Without waiting, since a process that it left behind may hold the pipe open."""
        os.set_blocking(self.printed, False)
        try:
            return self.read()
        except BlockingIOError:
            return b""

    def has_ended(self, wait: bool) -> bool:
        if self.status is None:
            pid, status = os.waitpid(self.pid, 0 if wait else os.WNOHANG)
            self.status = status if pid else None
        return self.status is not None

    def kill(self) -> None:
        if self.status is None or self._sign < 0:
            with contextlib.suppress(OSError):
                os.kill(self._sign * self.pid, signal.SIGKILL)

    def end(self) -> None:
        """Call it once, whether or not the child still runs."""
        self.kill()
        with contextlib.suppress(OSError):
            self.has_ended(wait=True)
        self._close()

    def _close(self) -> None:
        _lifelines.remove(self._lifeline)
        os.close(self._lifeline)
        os.close(self.printed)

    def _become(self, run: Callable[[], None], printing: int, lifeline: int) -> NoReturn:
        status = 1
        try:
            while _lifelines:
                os.close(_lifelines.pop())
            os.close(self.printed)
            if self._sign < 0:
                os.setpgid(0, 0)
            _hang_on(lifeline, self._sign * os.getpid())
            gc.freeze()  # the collector then neither copies the parent's pages nor lists its objects
            gc.enable()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(printing, 1)
            os.dup2(printing, 2)
            os.close(printing)
            run()
            status = 0
        except SystemExit as error:
            status = error.code if isinstance(error.code, int) else int(error.code is not None)
            os.write(2, error.code.encode(errors="replace") if isinstance(error.code, str) else b"")
        except BaseException as error:
            os.write(2, f"{users_traceback(error)}\n".encode(errors="replace"))
        finally:
            os._exit(status)  # any other way out would flush the parent's buffers a second time


def fork() -> int:
    with warnings.catch_warnings():
        # Python warns if there are other threads. pyarrow's allocator has one, and no child uses it.
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


def _hang_on(lifeline: int, victim: int) -> None:
    """Have Linux kill `victim` when the pipe's other end closes, as when its holder dies.

    That is this process, or its group as a negative number. Nothing is ever written to the pipe. Unlike a
    watching thread, this survives an exec and a busy extension module.
    """
    if not hasattr(fcntl, "F_SETSIG"):
        return
    with contextlib.suppress(OSError):  # the limit on descriptors may be lower
        lifeline = fcntl.fcntl(lifeline, fcntl.F_DUPFD, _ABOVE_A_SHELLS)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, victim)
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        os.read(lifeline, 1)
        os._exit(1)  # it was closed already


def describe_status(code: int) -> str:
    """In the words of mrjob and of `subprocess`, for which drivers and log searches look."""
    return f"returned non-zero exit status {code}" if code else "exited before its work was done"


def describe_exit(status: int) -> str:
    """What `os.waitpid` gave, as the end of a sentence."""
    if not os.WIFSIGNALED(status):
        return describe_status(os.WEXITSTATUS(status))
    number = os.WTERMSIG(status)
    name = next((known.name for known in signal.Signals if known == number), f"signal {number}")
    advice = "; if the system ran out of memory, lower --memory" if number == signal.SIGKILL else ""
    return f"was killed by {name}{advice}"
