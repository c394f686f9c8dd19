"""Telling the task how far its reducer has come."""

from __future__ import annotations

import contextlib
import threading
from typing import Any, Callable, Iterator


@contextlib.contextmanager
def telling_progress(
    interval: float | None, progress: Callable[[], Any], tell: Callable[[Any], None], moved: threading.Event
) -> Iterator[None]:
    """From a thread, so that it is also told from inside one slow key.

    Once nothing changes, the thread sleeps until the reducer has `moved`. One that woke by the clock would
    make a stuck reducer look alive to Hadoop.
    """
    over = threading.Event()

    def repeat() -> None:
        told = None
        while not over.wait(interval):
            moved.clear()
            now = progress()
            if now != told:
                tell(now)
            elif not over.is_set():
                moved.wait()
            told = now

    if interval is None:
        yield
        return
    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        moved.set()
        thread.join()
