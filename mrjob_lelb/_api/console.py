"""A run as a terminal sees it: progress, a summary or one error, and the exit code."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import TYPE_CHECKING, Callable

from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.interrupts import interruptible
from mrjob_lelb._core.keytext import printable_lines

if TYPE_CHECKING:
    from mrjob_lelb._backends.backend import Caller
    from mrjob_lelb._report.measured import Record


def exit_code(action: Callable[[], object], program: str = "mrjob-lelb") -> int:
    try:
        with interruptible():
            action()
            sys.stdout.flush()
    except LELBError as error:
        print(printable_lines(f"{program}: {error}"), file=sys.stderr)
        _drop_unwritten_output()
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        _drop_unwritten_output()
        return 130
    except BrokenPipeError:
        _drop_unwritten_output()
    return 0


def watch(run: Callable[[Caller], Record], quiet: bool, is_command: bool = False) -> None:
    from mrjob_lelb._api.progress import Display
    from mrjob_lelb._backends.backend import Caller
    from mrjob_lelb._report.summary import summary

    display = Display()

    def warn(text: str) -> None:
        display.clear()
        print(f"warning: {printable_lines(text)}", file=sys.stderr, flush=True)

    caller = Caller(is_command=is_command, warn=warn)
    try:
        record = run(caller if quiet else caller._replace(progress=display.tick, follow=display.follow))
    finally:
        display.clear()
    if not quiet and not record.reader_left:
        with contextlib.suppress(OSError):  # the run has succeeded, even if its log is full
            print(summary(record), end="", file=sys.stderr)


def _drop_unwritten_output() -> None:
    """Python would try a failed stdout again at exit, and complain."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
