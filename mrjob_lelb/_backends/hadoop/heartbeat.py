"""Keeping a working task alive.

Hadoop kills a task that reports no progress for ten minutes. Ours would report none, since it reads in large
batches, sums its counters, and writes past Streaming. So it counts as alive whenever any of its threads or
child processes has run at all. One that is stuck in a single call has not, and is killed as usual.
"""

from __future__ import annotations

import contextlib
import glob
import os
import threading
import time
from pathlib import Path

from mrjob_lelb._engine.status import TIMER_THREAD

_BEATS_PER_TIMEOUT = 8
_LONGEST_PAUSE_SECONDS = 30
_WAKING_BY_THEMSELVES = (TIMER_THREAD, "jemalloc_bg_thd")  # the second is pyarrow's


def start_heartbeat(timeout_seconds: float, beat: bytes) -> None:
    """Write `beat` to stderr after each pause in which the task has run."""
    pause = min(timeout_seconds / _BEATS_PER_TIMEOUT, _LONGEST_PAUSE_SECONDS)

    def watch() -> None:
        before: object = None
        while True:
            time.sleep(pause)
            now = _signs_of_life()
            if now != before:
                os.write(2, beat)
            before = now

    if pause > 0:
        threading.Thread(target=watch, daemon=True).start()


def _signs_of_life() -> object:
    """A value that changes when a thread other than this one has used the processor, or has woken."""
    if not os.path.isdir("/proc/self/task"):
        return time.monotonic()  # better never killed than killed at work
    this_thread = str(threading.get_native_id())
    signs = {}
    for process in _family():
        for thread in glob.glob(f"/proc/{process}/task/*"):
            with contextlib.suppress(OSError):  # it has just ended
                status = Path(thread, "status").read_text(errors="replace")
                is_timer = any(name in status for name in _WAKING_BY_THEMSELVES)
                if os.path.basename(thread) != this_thread and not is_timer:
                    wakings = [line for line in status.splitlines() if "ctxt_switches" in line]
                    user_ticks, system_ticks = _stat_fields(thread)[11:13]
                    signs[thread] = (wakings, user_ticks, system_ticks)
    return signs


def _family() -> list[int]:
    """This process and all below it."""
    children: dict[int, list[int]] = {}
    for process in glob.glob("/proc/[0-9]*"):
        with contextlib.suppress(OSError):
            parent = int(_stat_fields(process)[1])
            children.setdefault(parent, []).append(int(os.path.basename(process)))
    family = [os.getpid()]
    for member in family:
        family += children.pop(member, [])
    return family


def _stat_fields(directory: str) -> list[bytes]:
    """Those after the command's name, which may hold anything. proc(5) lists them."""
    return Path(directory, "stat").read_bytes().rpartition(b")")[2].split()
