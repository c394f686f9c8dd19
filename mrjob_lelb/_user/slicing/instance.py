"""Handing back, in the process that runs a user's code.

A thread tells the task how far the code has come. When the task is asked for its work, the thread takes away
the input that is not begun, while the row or key at hand goes on. So a row costs no check of its own.
"""

from __future__ import annotations

import contextlib
import copy
import math
import mmap
import threading
import time
from typing import Any, Callable, Iterable, Iterator, Protocol

from mrjob_lelb._engine.context import Counters, counted_since
from mrjob_lelb._engine.spec import Spec, Watch
from mrjob_lelb._engine.status import name_as_timer
from mrjob_lelb._user.phase import Phase
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.slicing.journal import seconds_between_commits
from mrjob_lelb._user.slicing.portions import Portion
from mrjob_lelb._user.slicing.state import JobState

#: What the thread tells the task, each with the arguments of the `Feed`'s method of that name.
MOVED, RETURNED, STOPPED, REFUSED, UNSOUND = "moved", "returned", "stopped", "refused", "unsound"
ENDED, REPLAY = "ended", "replay"
# State mostly shows in the first row, and work that must be done again in order has its side effects twice.
_PATIENCE_FOR_FIRST_ITEM = 2.0  # seconds


class Stoppable(Protocol):
    """A mapper over its rows, or a reducer over its keys."""

    @property
    def phase(self) -> Phase | None:
        """None for a function, which has no init and no final, and counts as `DIVISIBLE`."""

    obstacle: str | None  # what it has done that divided work could not repeat
    #: What it calls after the phase's init, and before its final.
    around_rows: tuple[Callable[[], None], Callable[[], None]]

    def begun(self) -> tuple[float, float, bytes | None]:
        """The rows or keys that were begun, their records, and the key at hand, which may count in part."""

    def stop(self) -> Iterable[Portion]:
        """From another thread: begin nothing more, and give what is left."""

    def pause(self) -> None:
        """From another thread: end the stretch at hand after this row or key, so that it can be kept."""


class Request:
    """Whether the task has been asked for its work. Its child processes see that through shared memory."""

    def __init__(self) -> None:
        self._flag = mmap.mmap(-1, 1)

    def __bool__(self) -> bool:
        return bool(self._flag[0])

    def set(self) -> None:
        self._flag[0] = 1


class Instance:
    """One instance of the job, as the task sees it. Made in the task, and used in the child."""

    def __init__(self, spec: Spec, request: Request, is_cut: bool, guards_state: bool) -> None:
        """It `guards_state` if undivided it would be the only instance, so that the job may count on that."""
        self._watch, self._keeping, self._request = spec.watch, spec.keeping, request
        self._made = time.monotonic()
        self.is_commit_due = False
        self._commit_time = math.inf  # while stretches cannot be kept
        self._is_cut, self._guards_state = is_cut, guards_state
        self._state: JobState | None = None
        self._is_divisible = False
        self._counted: Counters = {}
        self._thread: threading.Thread | None = None
        self._over = threading.Event()
        self._fault: BaseException | None = None

    @contextlib.contextmanager
    def serving(
        self,
        work: Stoppable,
        emit: Emit,
        counters: Counters,
        obstacle: str | None = None,
        is_binding: bool = False,
    ) -> Iterator[None]:
        """Around all the work. No declaration lifts an `obstacle` that `is_binding`."""
        self._work, self._emit, self._counters = work, emit, counters
        self._known_obstacle, self._kept_whole = obstacle, obstacle if is_binding else None
        work.around_rows = self._start_listening, self._stop_listening
        try:
            yield
        finally:
            self._stop_listening()

    def end_stretch(self, ends: tuple[Any, Any], items: int, is_last: bool) -> None:
        """All output of these rows or keys has been sent. State is looked for only before a commit."""
        if self._commit_time == math.inf:
            return
        seals = is_last or self.is_commit_due
        self.is_commit_due = False
        if self._work.obstacle or (seals and self._obstacle()):
            self._commit_time = math.inf
            return
        self._emit((ENDED, ends, items, self._new_counts(), seals))
        if seals:
            self._await_commit()

    def replay(self, number: int) -> None:
        """Have the task give the rows of a stretch that was kept."""
        self._emit((REPLAY, number))

    def _await_commit(self) -> None:
        assert self._keeping
        self._commit_time = time.monotonic() + seconds_between_commits(self._keeping)

    def _new_counts(self) -> Counters:
        before, self._counted = self._counted, copy.deepcopy(self._counters)
        return counted_since(before, self._counted)

    def _start_listening(self) -> None:
        if not self._watch:
            return
        phase = self._work.phase
        self._is_divisible = not phase or getattr(phase.job, "DIVISIBLE", False) is True
        if phase and self._guards_state and not self._is_divisible and not self._obstacle():
            self._state = JobState(phase.job, set_up_seconds=time.monotonic() - self._made)
        if self._keeping and not ((phase and phase.has_final) or self._work.obstacle or self._obstacle()):
            self._new_counts()  # those of the init are every instance's own
            self._await_commit()
        self._emit((MOVED, 0, 0, None))
        self._thread = threading.Thread(target=self._listen, args=[self._watch], daemon=True)
        self._thread.start()

    def _stop_listening(self) -> None:
        thread, self._thread = self._thread, None
        if not thread:
            return
        self._over.set()
        thread.join()
        if self._fault:
            raise self._fault
        if self._is_cut and (obstacle := self._obstacle()):
            self._emit((UNSOUND, obstacle))

    def _listen(self, watch: Watch) -> None:
        name_as_timer()
        patience_ends = time.monotonic() + _PATIENCE_FOR_FIRST_ITEM
        told: Any = None
        first, has_answered = 0.0, False
        try:
            while not self._over.wait(watch.interval / 2):
                now = self._work.begun()
                # Where the rest must wait for this row or key in any case, a stuck task stays still.
                if now != told or watch.shares_at_once:
                    self._emit((MOVED, *now))
                told, first = now, first or now[0]
                if time.monotonic() >= self._commit_time and not self.is_commit_due:
                    self.is_commit_due = True
                    self._work.pause()
                is_early = self._state and now[0] == first <= 1 and time.monotonic() < patience_ends
                if self._request and now[0] and not has_answered and not is_early:
                    has_answered = True
                    self._answer()
        except BaseException as fault:
            self._fault = fault

    def _answer(self) -> None:
        if obstacle := self._obstacle():
            self._emit((UNSOUND if self._is_cut else REFUSED, obstacle))
            return
        self._is_cut = True
        for portion in self._work.stop():
            self._emit((RETURNED, tuple(portion)))
        self._emit((STOPPED,))

    def _obstacle(self) -> str | None:
        """How the job could tell that it was divided."""
        phase = self._work.phase
        if self._kept_whole or self._is_divisible or not phase:
            return self._kept_whole
        found = f"the job has a {phase.name}_final" if phase.has_final else self._work.obstacle
        found = found or self._known_obstacle
        if not found and self._state and (changed := self._state.change()):
            found = f"the job keeps state in {changed}"
        return found and f"{found}; if several instances may share its work, declare DIVISIBLE = True"
