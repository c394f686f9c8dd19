"""A process that has never seen the user's job, from which `-r inline` forks that job's tasks.

The driver must import the job, and a task forked from it would share whatever that set up: a random
generator, an open file, a connection. The functions that start tasks go to the server as pickles, over a
private socket between two of our own processes. No record ever travels as one.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import pickle
import signal
import socket
import sys
from functools import partial
from typing import Any, BinaryIO, Callable, Iterable, Iterator

from mrjob_lelb._backends.failures import TaskFailed
from mrjob_lelb._backends.fork.processes import Task, Watcher, Worker, run_forked
from mrjob_lelb._core.registry import load

_NEEDED_BY_EVERY_TASK = (
    "mrjob_lelb._backends.fork.task",
    "mrjob_lelb._engine.stores.files",
    "mrjob_lelb._engine.sampling",
    "ctypes",
)
_BOOT = (
    "import sys; link, kernel, *sys.path = sys.argv[1:]\n"
    "from mrjob_lelb._backends.fork.server import serve; serve(int(link), kernel)"
)


class TaskServer:
    """Start it early: it loads its modules while the driver loads the job."""

    def __init__(self, kernel: str, is_clean: bool) -> None:
        """If this process `is_clean` of users' code so far, a fork will do in place of a new Python."""
        self.directory = os.getcwd()
        ours, theirs = socket.socketpair()
        self._workers: list[Worker] = []
        with ours, theirs:
            start = serve if is_clean else _serve_in_new_python
            Worker(
                Task("the process that starts tasks", partial(start, theirs.fileno(), kernel)), self._workers
            )
            self._link: BinaryIO = ours.makefile("rwb")  # type: ignore[assignment]

    def run(self, tasks: Iterable[Task], workers: int, watcher: Watcher) -> None:
        """As `run_forked` does."""
        wanted = bool(watcher.hear), bool(watcher.more)
        try:
            self._through_link(partial(_send, self._link, (list(tasks), workers, wanted)))
            while True:
                kind, content = self._through_link(partial(pickle.load, self._link))
                if kind == "done":
                    break
                answer = getattr(watcher, kind)(content)
                if kind == "more":
                    self._through_link(partial(_send, self._link, answer))
        except BaseException:
            self.close()  # its tasks must be gone before their files are
            raise
        if content:
            raise TaskFailed(content)

    def _through_link(self, exchange: Callable[[], Any]) -> Any:
        """Only a fault of the link itself means that the server has died, and may be waited for."""
        try:
            return exchange()
        except (EOFError, ConnectionError):
            (server,) = self._workers
            server.has_ended(wait=True)
            server.read_rest()
            server.check()
            raise

    def close(self) -> None:
        while self._workers:
            server = self._workers.pop()
            if not server.has_ended(wait=False):
                os.kill(server.pid, signal.SIGTERM)
                server.has_ended(wait=True)
            server.end()
        with contextlib.suppress(OSError):
            self._link.close()


def serve(descriptor: int, kernel: str) -> None:
    warm_up = load(kernel).warm_up
    warm_up()
    for module in _NEEDED_BY_EVERY_TASK:
        importlib.import_module(module)
    with socket.socket(fileno=descriptor) as connection:
        link: BinaryIO = connection.makefile("rwb")  # type: ignore[assignment]
    while True:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        tasks, workers, (hears, has_more) = pickle.load(link)
        signal.signal(signal.SIGTERM, _leave)  # so that the tasks are ended and waited for
        watcher = Watcher(
            partial(_tell, link, "tick"),
            partial(_tell, link, "hear") if hears else None,
            partial(_more_tasks, link, warm_up) if has_more else None,
        )
        try:
            run_forked(_each_warm(_each_apart(link, tasks), warm_up), workers, watcher)
        except (TaskFailed, OSError) as failure:
            _tell(link, "done", str(failure))
        except SystemExit:
            os._exit(0)
        else:
            _tell(link, "done", None)


def _more_tasks(link: BinaryIO, warm_up: Callable[[], None], idle: int) -> list[Task]:
    _tell(link, "more", idle)
    tasks = _each_apart(link, pickle.load(link))
    if tasks:
        warm_up()
    return tasks


def _each_warm(tasks: list[Task], warm_up: Callable[[], None]) -> Iterator[Task]:
    for task in tasks:
        warm_up()
        yield task


def _each_apart(link: BinaryIO, tasks: list[Task]) -> list[Task]:
    return [task._replace(run=partial(_apart, link, task)) for task in tasks]


def _apart(link: BinaryIO, task: Task) -> None:
    """The driver learns of the server's death when the link closes, so a task must not hold it open."""
    link.close()
    task.run()


def _leave(*_: Any) -> None:
    raise SystemExit


def _serve_in_new_python(descriptor: int, kernel: str) -> None:
    os.set_inheritable(descriptor, True)
    path = [os.path.abspath(entry) for entry in sys.path]
    optimising = ["-O"] * sys.flags.optimize
    os.execv(sys.executable, [sys.executable, *optimising, "-c", _BOOT, str(descriptor), kernel, *path])


def _tell(link: BinaryIO, kind: str, content: Any) -> None:
    _send(link, (kind, content))


def _send(link: BinaryIO, message: Any) -> None:
    pickle.dump(message, link)
    link.flush()
