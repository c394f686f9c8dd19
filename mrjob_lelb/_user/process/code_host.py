"""Where a task runs a user's code: in a child that starts the script anew, or with the driver's own copy."""

from __future__ import annotations

import contextlib
import marshal
import os
import sys
from abc import ABC, abstractmethod
from typing import Any, Callable, Generic, Iterator, Mapping, NamedTuple, TypeVar

from mrjob_lelb._backends.fork.context import InlineContext
from mrjob_lelb._core.children import describe_status
from mrjob_lelb._core.errors import JobError, LELBError, OwnError
from mrjob_lelb._core.reads import pass_over_copies_in
from mrjob_lelb._core.tracebacks import users_traceback
from mrjob_lelb._engine.context import Counters, add_counters
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._user.process.child import Emit, run_in_child
from mrjob_lelb._user.process.import_watch import Library
from mrjob_lelb._user.process.preloading import preloader, standard_modules
from mrjob_lelb._user.process.printed import Printed
from mrjob_lelb._user.process.streams import Reporter, Streams
from mrjob_lelb._user.settings import Script

Code = TypeVar("Code")  # what the script gives: a job's step, or a function


class Blame(NamedTuple):
    """Which of the user's code was running, and on what."""

    who: str  # such as "the mapper"
    place: tuple[int, int] | None = None  # a source's number, and an offset in it
    key: str | None = None  # as it is shown


class CodeHost(ABC, Generic[Code]):
    """Runs pieces of one task's work, each with a fresh copy of the user's code."""

    def __init__(self, kernel: Kernel, script: Script, shipped_name: str, steps: int = 1) -> None:
        self._kernel, self._context, self._script, self._steps = kernel, kernel.context, script, steps
        self._inline = kernel.context if isinstance(kernel.context, InlineContext) else None
        self.directory = os.path.abspath(kernel.context.scratch)
        self._file = script.path if self._inline else f"{self.directory}/{shipped_name}"

    @abstractmethod
    def _start_in_child(
        self, phase: str, streams: Streams, work: Callable[[Code], Any], loaded: Callable[[], None]
    ) -> Any:
        """Load the code, say that it is `loaded`, and return what `work` makes of it."""

    @abstractmethod
    def _start_in_process(self, phase: str, work: Callable[[Code], Any]) -> Any:
        """The same with the driver's own code. Standard input stays the caller's, for a debugger."""

    def run(
        self,
        phase: str,
        work: Callable[[Code, Iterator[Any], Emit], Any],
        items: Iterator[Any],
        take: Emit,
        variables: Mapping[str, str] = {},
    ) -> Any:
        """Return what `work` does with the code, its input, and a function to hand output to.

        `variables` go into the code's environment.
        """
        variables = {**self._variables(phase), **variables}
        if self._inline and self._inline.in_process:
            os.environ.update(variables)  # the backend puts the caller's environment back
            return self._start_in_process(phase, lambda code: work(code, items, take))
        self._prepare_for_children()
        printed = Printed(self._kernel.counters)

        def in_child(items: Iterator[Any], emit: Emit) -> Any:
            os.environ.update({**self._context.environment, **variables})
            return self._in_child(phase, lambda code: work(code, items, emit))

        try:
            result, stray, counters, (modules, libraries), profile = run_in_child(
                self._name_of(phase), in_child, items, take, printed.hear
            )
        except JobError as error:
            raise JobError(printed.added_to(str(error)), error.place) from None
        finally:
            printed.finish()
        if printed.lines:
            self._kernel.tally["printed_lines"] += printed.lines
        if stray and self._writes_rows(phase):
            self._kernel.tally["printed_rows"] += stray
        if profile:
            self._kernel.profiles.append(profile)
        preloader.learn(modules, [Library(*library) for library in libraries], self._context.shares_process)
        add_counters(self._kernel.counters, counters)
        return result

    @contextlib.contextmanager
    def blaming(self, blame: Callable[[], Blame]) -> Iterator[None]:
        """Word an error of the user's code. `blame` is asked once there is one."""
        try:
            yield
        except LELBError:
            raise
        except (Exception, SystemExit) as error:
            exited = isinstance(error, SystemExit) and not isinstance(error.code, str)
            who, place, key = blame()
            step = f" of step {self._kernel.spec.step + 1}" if exited or self._steps > 1 else ""
            how = describe_status(getattr(error, "code", 0) or 0) if exited else "failed"
            on_key = "" if key is None else f" on key {key}"
            message = f"{who}{step} {how}{on_key}:\n{users_traceback(error)}"
            if self._inline and self._inline.in_process:
                raise OwnError(message, error) from None
            raise JobError(message, place) from None

    def _name_of(self, phase: str) -> str:
        return f"the {phase} of step {self._kernel.spec.step + 1}"

    def _variables(self, phase: str) -> dict[str, str]:
        return {}

    def _writes_rows(self, phase: str) -> bool:
        return phase == "reducer" or self._kernel.spec.map_only

    def _prepare_for_children(self) -> None:
        """Do once what each child would do again, where that leaves nothing of the user's behind."""
        preloader.import_learnt()

    def _in_child(self, phase: str, work: Callable[[Code], Any]) -> tuple[Any, int, Counters, Any, bytes]:
        counters: Counters = {}
        streams = Streams(Reporter(counters, lambda line: os.write(2, line)))
        inherited = sys.stdin, sys.stdout, sys.stderr  # noqa: F841 - kept alive, so never flushed here
        sys.stdin, sys.stdout, sys.stderr = sys.__stdin__, sys.__stdout__, sys.__stderr__ = streams.texts()  # type: ignore[misc,assignment]
        if self._context.job_class:
            self._enter()
        else:
            self._stand_as_python_would()
        script = self._script
        modules_before, watch = len(sys.modules), preloader.hand_over(own=script.package or script.module)
        dumps: list[bytes] = []

        def profiled(code: Code) -> tuple[Any, int]:
            with self._profiling(dumps):
                return work(code), streams.printed_lines

        result, stray = self._start_in_child(
            phase, streams, profiled, lambda: setattr(watch, "at_start", False)
        )
        imported = standard_modules(modules_before), [tuple(library) for library in watch.libraries]
        return result, stray, counters, imported, b"".join(dumps)

    def _stand_as_python_would(self) -> None:
        """On the driver's machine, the script starts where the driver did and finds what the driver found."""
        if self._inline:
            os.chdir(self._inline.driver_directory)
            sys.path[:0] = self._script.import_path
        else:
            self._enter()

    def _enter(self) -> None:
        os.chdir(self.directory)
        pass_over_copies_in(self.directory)
        sys.path.insert(0, self.directory)

    @contextlib.contextmanager
    def _profiling(self, dumps: list[Any]) -> Iterator[None]:
        if not self._kernel.spec.profile:
            yield
            return
        import cProfile

        sys.setprofile(None)  # the task's own profiler came along through the fork
        if sys.version_info >= (3, 12):
            sys.monitoring.free_tool_id(sys.monitoring.PROFILER_ID)
        with cProfile.Profile() as profiler:
            yield
        profiler.create_stats()
        dumps.append(marshal.dumps(profiler.stats))
