"""Starting a child process, and saying how one ended."""

from __future__ import annotations

import os
import signal
import warnings


def fork() -> int:
    with warnings.catch_warnings():
        # Python warns if there are other threads. pyarrow's allocator has one, and no child uses it.
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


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
