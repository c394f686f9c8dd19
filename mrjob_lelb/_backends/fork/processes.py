"""Running tasks side by side, each in a forked process that can be ended with all its children."""

from __future__ import annotations

import contextlib
import gc
import os
import selectors
import signal
import sys
import time
from typing import Callable, Iterable, NamedTuple, NoReturn

from mrjob_lelb._backends.failures import TaskFailed
from mrjob_lelb._core.children import describe_exit, fork, hang_on
from mrjob_lelb._core.interrupts import STOPPING
from mrjob_lelb._core.tracebacks import users_traceback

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


class Worker:
    """A forked process with a process group of its own. It cannot outlive us, even if we are killed."""

    def __init__(self, task: Task, on_record: list[Worker]) -> None:
        """It adds itself to `on_record` before any interrupt can come, or nothing would end it."""
        self.name = task.name
        self.said = b""
        self._log = task.log
        self._status: int | None = None
        self.stderr, their_stderr = os.pipe()
        their_lifeline, self._lifeline = os.pipe()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)
        try:
            self.pid = fork()
            if not self.pid:
                for worker in (self, *on_record):
                    os.close(worker._lifeline)
                _become(task.run, their_stderr, their_lifeline)
            with contextlib.suppress(OSError):
                os.setpgid(self.pid, self.pid)
            on_record.append(self)
        finally:
            os.close(their_stderr)
            os.close(their_lifeline)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def read(self) -> bytes:
        more = os.read(self.stderr, 1 << 16)
        self.said = (self.said + more)[-_KEPT_STDERR:]
        if more and self._log:
            with contextlib.suppress(OSError), open(self._log, "ab") as log:
                log.write(more)
        return more

    def has_ended(self, wait: bool) -> bool:
        if self._status is None:
            pid, status = os.waitpid(self.pid, 0 if wait else os.WNOHANG)
            self._status = status if pid else None
        return self._status is not None

    def check(self) -> None:
        if self._status:
            said = self.said.decode(errors="replace").splitlines()
            printed = "\n".join(line for line in said if not line.startswith("reporter:")).strip()
            raise TaskFailed(f"{self.name} {describe_exit(self._status)}" + (printed and f":\n{printed}"))

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)

    def end(self) -> None:
        """End it, and whatever it has left running."""
        was_running = self._status is None
        self.kill()
        with contextlib.suppress(OSError):
            self.has_ended(wait=True)
        if was_running:
            _await_orphans(self.pid)
        os.close(self.stderr)
        os.close(self._lifeline)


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
                    selector.register(worker.stderr, selectors.EVENT_READ)
                seeks_work = watcher.more and len(running) < workers
                if watcher.more and seeks_work and (further := watcher.more(workers - len(running))):
                    waiting = iter(further)
                    continue
                if not running:
                    return
                watcher.tick(done)
                ready = {key.fd for key, _ in selector.select(0.05 if seeks_work else 0.25)}
                for worker in list(running):
                    more = worker.read() if worker.stderr in ready else None
                    if more and watcher.hear:
                        watcher.hear(more)
                    # A process that it left behind may hold its stderr open.
                    if not more and worker.has_ended(wait=more == b""):
                        worker.check()
                        selector.unregister(worker.stderr)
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


def _become(task: Callable[[], None], stderr: int, lifeline: int) -> NoReturn:
    status = 1
    try:
        os.setpgid(0, 0)
        hang_on(lifeline, -os.getpid())
        for number in STOPPING:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPPING)
        gc.freeze()  # or the collector would copy the driver's pages
        gc.enable()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(stderr, 1)
        os.dup2(stderr, 2)
        os.close(stderr)
        inherited = sys.stdout, sys.stderr  # noqa: F841 - kept alive, so that their buffers are never flushed here
        sys.stdout = sys.stderr = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
        task()
        status = 0
    except SystemExit as error:
        status = error.code if isinstance(error.code, int) else int(error.code is not None)
    except BaseException as error:
        os.write(2, users_traceback(error).encode(errors="replace"))
    finally:
        os._exit(status)
