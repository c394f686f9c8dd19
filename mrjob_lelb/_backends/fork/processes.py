"""Running tasks side by side, each in a forked process that can be ended with all its children."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import sys
import time
from typing import Callable, Iterable, NamedTuple

from mrjob_lelb._backends.failures import TaskFailed
from mrjob_lelb._core.children import Child, describe_exit
from mrjob_lelb._core.interrupts import STOPPING

_ORPHANS_SECONDS = 3
_KEPT_STDERR = 4000


class Task(NamedTuple):
    """A function to run in a process of its own."""

    name: str  # for errors, such as "the mapper of step 1"
    run: Callable[[], None]
    log: str | None = None  # a file that keeps what it prints


class Watcher(NamedTuple):
    """Who hears of running tasks."""

    tick: Callable[[int], None]  # gets the number that have finished
    hear: Callable[[bytes], None] | None = None  # gets what they print
    more: Callable[[int], list[Task]] | None = None  # gets the number of idle workers, and may have work


class Worker(Child):
    """A task's process, with a process group of its own."""

    def __init__(self, task: Task, on_record: list[Worker]) -> None:
        """It adds itself to `on_record` before any interrupt can come, or nothing would end it."""
        self._task = task
        self._said = b""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)
        try:
            super().__init__(self._run, leads_group=True)
            on_record.append(self)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def read(self) -> bytes:
        more = super().read()
        self._said = (self._said + more)[-_KEPT_STDERR:]
        if more and self._task.log:
            with contextlib.suppress(OSError), open(self._task.log, "ab") as log:
                log.write(more)
        return more

    def check(self) -> None:
        if self.status:
            said = self._said.decode(errors="replace").splitlines()
            printed = "\n".join(line for line in said if not line.startswith("reporter:")).strip()
            raise TaskFailed(
                f"{self._task.name} {describe_exit(self.status)}" + (printed and f":\n{printed}")
            )

    def end(self) -> None:
        was_running = self.status is None
        super().end()
        if was_running:
            _await_orphans(self.pid)

    def _run(self) -> None:
        for number in STOPPING:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPPING)
        self._inherited = sys.stdout, sys.stderr  # kept alive, so that their buffers are never flushed here
        sys.stdout = sys.stderr = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
        self._task.run()


def run_forked(tasks: Iterable[Task], workers: int, watcher: Watcher) -> None:
    """The first failure ends the rest."""
    waiting = iter(tasks)
    running: list[Worker] = []
    done = 0
    with selectors.PollSelector() as selector:
        try:
            while True:
                while len(running) < workers and (task := next(waiting, None)):
                    worker = Worker(task, running)
                    selector.register(worker.printed, selectors.EVENT_READ)
                seeks_work = watcher.more and len(running) < workers
                if watcher.more and seeks_work and (further := watcher.more(workers - len(running))):
                    waiting = iter(further)
                    continue
                if not running:
                    return
                watcher.tick(done)
                ready = {key.fd for key, _ in selector.select(0.05 if seeks_work else 0.25)}
                for worker in list(running):
                    more = worker.read() if worker.printed in ready else None
                    if more and watcher.hear:
                        watcher.hear(more)
                    # A process that it left behind may hold its stderr open.
                    if not more and worker.has_ended(wait=more == b""):
                        worker.check()
                        selector.unregister(worker.printed)
                        running.remove(worker)
                        worker.end()
                        done += 1
        finally:
            for worker in running:  # all at once, since ending one may take a moment
                worker.kill()
            for worker in running:
                worker.end()


def _await_orphans(group: int) -> None:
    """A killed task's children are not ours to wait for, and they must be gone before their files are."""
    deadline = time.monotonic() + _ORPHANS_SECONDS
    with contextlib.suppress(OSError):  # the group is empty
        while time.monotonic() < deadline:
            os.killpg(group, 0)
            time.sleep(0.01)
