"""Ctrl-C, and the moments at which it must wait."""

from __future__ import annotations

import contextlib
import signal
import threading
from typing import Any, Callable, Iterator

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_too_late = threading.Event()


@contextlib.contextmanager
def _handled_by(handler: Callable[[int, Any], Any]) -> Iterator[None]:
    main_thread = threading.current_thread() is threading.main_thread()
    # An ignored hang-up, as under nohup, stays ignored.
    heard = [
        n for n in STOPPING if main_thread and (n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN)
    ]
    before = {number: signal.signal(number, handler) for number in heard}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)


def interruptible() -> contextlib.AbstractContextManager[None]:
    """Let a kill or a closed terminal clean up as Ctrl-C does."""
    _too_late.clear()
    return _handled_by(_interrupt)


def too_late_to_interrupt() -> None:
    """The output is published. A command now runs to its end, so that its exit code says so."""
    _too_late.set()


def _interrupt(number: int, frame: Any) -> None:
    if not _too_late.is_set():
        raise KeyboardInterrupt


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold interrupts back until the block is done."""
    held: list[int] = []
    with _handled_by(lambda number, _: held.append(number)):
        yield
    if held:
        signal.raise_signal(held[0])
