"""Running tasks side by side, each in a forked process that can be ended with all its children."""

from __future__ import annotations

import contextlib
import gc
import os
import selectors
import signal
import sys
import warnings
from typing import Callable, Iterable, NoReturn

from mrjob_lelb._backends.failures import TaskFailed
from mrjob_lelb._core.interrupts import STOPPING
from mrjob_lelb._core.tracebacks import users_traceback

_KEPT_STDERR = 4000


def run_forked(tasks: Iterable[Callable[[], None]], workers: int, on_tick: Callable[[int], None]) -> None:
    """`on_tick` gets the number of finished tasks. The first failure ends the rest."""
    waiting = iter(tasks)
    running: dict[int, int] = {}  # a task's stderr, and its process
    said: dict[int, bytes] = {}
    done = 0
    with selectors.DefaultSelector() as selector:
        try:
            while True:
                while len(running) < workers and (task := next(waiting, None)):
                    stderr = _fork(task, running)
                    said[stderr] = b""
                    selector.register(stderr, selectors.EVENT_READ)
                if not running:
                    return
                on_tick(done)
                for ready, _ in selector.select(0.25):
                    more = os.read(ready.fd, 1 << 16)
                    said[ready.fd] = (said[ready.fd] + more)[-_KEPT_STDERR:]
                    if not more:
                        selector.unregister(ready.fd)
                        _check(os.waitpid(running[ready.fd], 0)[1], said.pop(ready.fd))
                        del running[ready.fd]
                        os.close(ready.fd)
                        done += 1
        finally:
            for stderr, process in running.items():
                with contextlib.suppress(OSError):
                    os.killpg(process, signal.SIGKILL)
                    os.waitpid(process, 0)
                os.close(stderr)


def _fork(task: Callable[[], None], running: dict[int, int]) -> int:
    reading, writing = os.pipe()
    # An interrupt must wait until the child is on record, or nothing would end it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of threads; pyarrow's allocator has one
            process = os.fork()
        if not process:
            _become(task, writing)
        with contextlib.suppress(OSError):
            os.setpgid(process, process)
        running[reading] = process
    finally:
        os.close(writing)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return reading


def _become(task: Callable[[], None], stderr: int) -> NoReturn:
    status = 1
    try:
        os.setpgid(0, 0)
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
        status = int(bool(error.code))
    except BaseException as error:
        os.write(2, users_traceback(error).encode(errors="replace"))
    finally:
        os._exit(status)


def _check(status: int, said: bytes) -> None:
    if os.WIFSIGNALED(status):
        name = signal.Signals(os.WTERMSIG(status)).name
        advice = "; if the system ran out of memory, lower --memory" if name == "SIGKILL" else ""
        raise TaskFailed(f"a worker process was killed by {name}{advice}")
    if status:
        raise TaskFailed(said.decode(errors="replace").strip() or "a worker process failed without a word")
