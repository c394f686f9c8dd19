"""Showing a run's progress on stderr: bars on a terminal, and a line now and then in a log."""

from __future__ import annotations

import contextlib
import sys
import time
from typing import Any, Callable

from mrjob_lelb._core.keytext import printable
from mrjob_lelb._core.progress import Phase, Snapshot
from mrjob_lelb._report.numbers import brief, size

LOG_SECONDS = 30.0
_FIRST_BARS_SECONDS = 0.5  # a shorter run shows nothing, and never loads Rich
_BARS_SECONDS = 0.1


class Display:
    """It has no thread, since the driver forks. Backends call `tick` about once a second or oftener."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._began = time.monotonic()
        self._due = self._began + (_FIRST_BARS_SECONDS if self._on_terminal else LOG_SECONDS)
        self._snapshot: Callable[[], Snapshot] | None = None
        self._live: Any = None

    def follow(self, snapshot: Callable[[], Snapshot] | None) -> None:
        self._snapshot = snapshot

    def tick(self, doing: str) -> None:
        """An empty text clears the terminal for other output."""
        if not doing:
            self.clear()
            return
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + (_BARS_SECONDS if self._on_terminal else LOG_SECONDS)
        snapshot = self._snapshot() if self._snapshot else Snapshot([], "")
        with contextlib.suppress(OSError):  # a log that is full or closed must not fail the job
            if self._on_terminal:
                self._draw(doing, snapshot)
            else:
                self._log(doing, snapshot)

    def clear(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _log(self, doing: str, snapshot: Snapshot) -> None:
        line = doing
        for phase in snapshot.phases[-1:]:
            line = ", ".join([f"{phase.name} {_share(phase):.0%}", *filter(None, _figures(phase))])
        if snapshot.waiting_for:
            line += f"; waiting for {snapshot.waiting_for}"
        print(f"{_clock(time.monotonic() - self._began)} {printable(line)}", file=sys.stderr, flush=True)

    def _draw(self, doing: str, snapshot: Snapshot) -> None:
        from rich.console import Console, Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        bars = Table.grid(padding=(0, 2))
        for phase in snapshot.phases:
            bar = ProgressBar(total=1, completed=_share(phase), width=16)
            bars.add_row(Text(phase.name), bar, f"{_share(phase):4.0%}", *_figures(phase))
        said = f"waiting for {snapshot.waiting_for}" if snapshot.waiting_for else doing
        line = Text(
            f"{_clock(time.monotonic() - self._began)} {printable(said)}", no_wrap=True, overflow="ellipsis"
        )
        if not self._live:
            self._live = Live(
                console=Console(file=sys.stderr),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        self._live.update(Group(bars, line), refresh=True)


def _figures(phase: Phase) -> list[str]:
    """The tasks, the rate and the time left."""
    tasks = f"{phase.finished_tasks}/{phase.tasks} tasks"
    if not phase.done or phase.seconds <= 0:
        return [tasks, "", ""]
    rate = phase.done / phase.seconds
    spelled_rate = f"{size(rate)}/s" if phase.unit == "bytes" else f"{brief(rate)} rows/s"
    left = max((phase.total - phase.done) / rate, phase.least_seconds_left)
    return [tasks, spelled_rate, f"{_clock(left)} left" if left > 0 else ""]


def _share(phase: Phase) -> float:
    return min(phase.done / phase.total, 1) if phase.total else phase.finished_tasks / max(phase.tasks, 1)


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}:{seconds:02d}"
