"""Hadoop and Spark try for minutes to reach a server that is down, and say nothing meanwhile."""

from __future__ import annotations

import contextlib
import threading
from typing import Callable, Iterator


@contextlib.contextmanager
def waiting_for(what: str, seconds: float, warn: Callable[[str], None]) -> Iterator[None]:
    """Warn once, if the block takes that long."""
    timer = threading.Timer(seconds, warn, [f"still waiting for {what}"])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()  # the driver forks, so no thread may stay
