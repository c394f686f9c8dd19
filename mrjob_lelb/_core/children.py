"""Starting a child process, and saying how one ended."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import warnings

_ABOVE_A_SHELLS = 100  # descriptors; mrjob's setup script uses low ones


def fork() -> int:
    with warnings.catch_warnings():
        # Python warns if there are other threads. pyarrow's allocator has one, and no child uses it.
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


def hang_on(lifeline: int, victim: int) -> None:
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
