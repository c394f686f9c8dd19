"""`-r inline`."""

from __future__ import annotations

import shutil
from functools import partial
from typing import Any, Iterable, cast

from mrjob_lelb._backends.backend import Outcome
from mrjob_lelb._backends.failures import TaskFailed
from mrjob_lelb._backends.fork.backend import ForkBackend, StartTask
from mrjob_lelb._backends.fork.processes import Task, Watcher
from mrjob_lelb._backends.fork.server import TaskServer
from mrjob_lelb._backends.fork.task import serve_in_process, serve_inline
from mrjob_lelb._backends.process import without_unused_modules
from mrjob_lelb._core.errors import DamagedFileError, DataError, LELBError, OwnError
from mrjob_lelb._core.registry import load
from mrjob_lelb._core.tracebacks import users_traceback
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._mrjob.sim import InlineRunner

_TINY_INPUT = 64 << 10  # its tasks take less time than forking them does


class InlineBackend(ForkBackend):
    """Tasks are forked, with their modules loaded: ours from the driver, and a user's from a `TaskServer`."""

    runner_class = InlineRunner
    runner: InlineRunner
    #: Whoever started one early, and closes it, puts it here.
    server: TaskServer | None = None

    def start(self, ships_job: bool, has_stock_steps: bool) -> None:
        super().start(ships_job, has_stock_steps)
        self.runner.in_process = self._in_process = self.options.in_process

    def run(self, spec: Spec, directory: str) -> Outcome:
        if self.options.in_process and spec.sample and self.runner.starter:
            # A copy of the caller takes the sample, so that its mocks and counts see each record once.
            self._in_process = False
            try:
                return super().run(spec, directory)
            except TaskFailed as failure:
                if failure.final:
                    raise
                shutil.rmtree(directory, ignore_errors=True)  # and again below, for the job's own exception
            finally:
                self._in_process = True
        if self._is_not_worth_a_fork(spec):
            self._in_process = True
            try:
                with without_unused_modules():
                    return super().run(spec, directory)
            except Exception:
                shutil.rmtree(directory, ignore_errors=True)  # and again below, for a task's usual message
            finally:
                self._in_process = False
        return super().run(spec, directory)

    def _is_not_worth_a_fork(self, spec: Spec) -> bool:
        """Only a command has its process to itself: a task changes the directory and the environment."""
        is_ours = self.caller.is_command and not self._in_process and not self.runner.starter
        is_serial = len(spec.splits) == 1 and spec.reducers <= 1
        is_plain = not any(source.streamed for source in spec.sources)  # so that its size is known
        return is_ours and is_serial and is_plain and sum(s.size for s in spec.sources) <= _TINY_INPUT

    def _task_starter(self, spec: Spec) -> StartTask:
        if self._in_process:
            return partial(serve_in_process, spec, self.runner.job_class)
        if server := self._server():
            return partial(serve_inline, cast(Spec, _TravellingSpec(spec)), None, server.directory)
        kernel = load(spec.code.kernel)
        if kernel.twins:  # loaded once here, and not by every task
            kernel.load_twin(spec)
        return partial(serve_inline, spec, self.runner.job_class, ".")

    def _run_tasks(self, tasks: Iterable[Task], watcher: Watcher, spec: Spec | None) -> None:
        if self._in_process:
            for task in tasks:
                _run_here(task, is_stock=spec is None)
        elif server := self._server():
            server.run(tasks, self.topology.map_slots, watcher)
        else:
            super()._run_tasks(tasks, watcher, spec)

    def _server(self) -> TaskServer | None:
        starter = self.runner.starter
        if self.options.in_process or not (starter and starter.is_repeatable):
            return None
        if not self.server:
            self.server = TaskServer(starter.kernel, is_clean=False)
            self.runner.after_cleanup.callback(self.server.close)
        return self.server


class _TravellingSpec:
    """It arrives in the server as a `Spec`, parsed once for all the tasks of a phase."""

    def __init__(self, spec: Spec) -> None:
        self._described = spec.dumps()

    def __reduce__(self) -> tuple[Any, ...]:
        return Spec.loads, (self._described,)


def _run_here(task: Task, is_stock: bool) -> None:
    try:
        task.run()
    except (OwnError, DamagedFileError):
        raise
    except LELBError as error:
        place = getattr(error, "place", None)
        raise TaskFailed(str(error), place, isinstance(error, DataError)) from None
    except Exception as error:
        if not is_stock:
            raise
        raise OwnError(f"{task.name} failed:\n{users_traceback(error)}", error) from None
