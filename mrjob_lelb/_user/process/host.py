"""Where a task runs the user's code: in a child that starts the script anew, or with the driver's class."""

from __future__ import annotations

import contextlib
import marshal
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, Callable, Iterator, Mapping

from mrjob_lelb._backends.fork.context import InlineContext
from mrjob_lelb._core.children import describe_status
from mrjob_lelb._core.errors import DataError, JobError, LELBError, OwnError
from mrjob_lelb._core.tracebacks import users_traceback
from mrjob_lelb._engine.context import Counters, add_counters
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._mrjob.instances import execute_with, quick_parsers
from mrjob_lelb._user.loading.starting import code_of, run_script_as_task
from mrjob_lelb._user.process.ahead import ahead, standard_modules
from mrjob_lelb._user.process.child import Emit, run_in_child
from mrjob_lelb._user.process.import_watch import Library
from mrjob_lelb._user.process.printed import Printed
from mrjob_lelb._user.process.streams import Reporter, Streams
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.step import JobStep, quickest_json_codec, task_args

#: Gets the job's step, the items of its input, and a function to hand its output to.
StepWork = Callable[[JobStep, Iterator[Any], Emit], Any]


class Host:
    """Runs pieces of one task's work, each with a job that knows nothing of the others."""

    def __init__(self, kernel: Kernel, settings: Settings) -> None:
        self._kernel, self._settings, self._context = kernel, settings, kernel.context
        self._inline = kernel.context if isinstance(kernel.context, InlineContext) else None
        self.directory = os.path.abspath(kernel.context.scratch)
        self._file = settings.script.path if self._inline else f"{self.directory}/{settings.shipped_name}"
        self._json_codec = quickest_json_codec(settings.native)
        self._children = 0

    def run(
        self, phase: str, work: StepWork, items: Iterator[Any], take: Emit, variables: Mapping[str, str] = {}
    ) -> Any:
        """Return what `work` does. `variables` go into the job's environment."""
        args = task_args(self._kernel.spec.step, phase, self._settings.args)
        variables = {**self._offer_output_directory(phase), **variables}
        if self._inline and self._inline.in_process:
            os.environ.update(variables)  # the backend puts the caller's environment back
            return self._in_process(args, work, items, take)
        self._prepare_for_children()
        printed = Printed(self._kernel.counters)

        def in_child(items: Iterator[Any], emit: Emit) -> Any:
            os.environ.update({**self._context.environment, **variables})
            return self._in_child(args, lambda step: (work(step, items, emit), step.streams.printed_lines))

        try:
            name = f"the {phase} of step {self._kernel.spec.step + 1}"
            (result, stray), counters, (modules, libraries), profile = run_in_child(
                name, in_child, items, take, printed.hear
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
        ahead.learn(modules, [Library(*library) for library in libraries], self._context.shares_process)
        add_counters(self._kernel.counters, counters)
        return result

    @contextlib.contextmanager
    def blaming(
        self, doing: Callable[[], str], place: Callable[[], tuple[int, int] | None] = lambda: None
    ) -> Iterator[None]:
        """Word an error of the job's. `doing` gives "the mapper", "the reducer on key 1" or the like."""
        try:
            yield
        except LELBError:
            raise
        except (Exception, SystemExit) as error:
            exited = isinstance(error, SystemExit) and not isinstance(error.code, str)
            who, _, key = doing().partition(" on key ")
            step = f" of step {self._kernel.spec.step + 1}" if exited or self._settings.steps > 1 else ""
            how = describe_status(getattr(error, "code", 0) or 0) if exited else "failed"
            message = f"{who}{step} {how}{key and f' on key {key}'}:\n{users_traceback(error)}"
            if self._inline and self._inline.in_process:
                raise OwnError(message, error) from None
            raise JobError(message, place()) from None

    def _offer_output_directory(self, phase: str) -> dict[str, str]:
        """On HDFS a map that only shuffles finds it unmade, as under Hadoop, which then commits nothing."""
        directory = self._context.task_files()
        if not self._children and (os.path.isabs(directory) or self._writes_rows(phase)):
            self._context.files.mkdir(directory)
        return {"mapreduce_task_output_dir": directory, "mapred_work_output_dir": directory}

    def _writes_rows(self, phase: str) -> bool:
        return phase == "reducer" or self._kernel.spec.map_only

    def _prepare_for_children(self) -> None:
        """Do once what each child would do again, where that leaves nothing of the job's behind."""
        quick_parsers.prepare(for_many=self._children > 1)
        self._children += 1
        if not self._context.job_class:
            with contextlib.suppress(SyntaxError):  # the child reports it
                code_of(self._file, self._settings.script.path)
        ahead.import_learnt()

    def _in_child(self, args: list[str], work: Callable[[JobStep], Any]) -> tuple[Any, Counters, Any, Any]:
        counters: Counters = {}
        streams = Streams(Reporter(counters, lambda line: os.write(2, line)))
        inherited = sys.stdin, sys.stdout, sys.stderr  # noqa: F841 - kept alive, so never flushed here
        sys.stdin, sys.stdout, sys.stderr = sys.__stdin__, sys.__stdout__, sys.__stderr__ = streams.texts()  # type: ignore[misc,assignment]
        quick_parsers.use()
        if self._context.job_class:
            self._enter()
        else:
            self._stand_as_python_would()
        script = self._settings.script
        modules_before, watch = len(sys.modules), ahead.hand_over(own=script.package or script.module)
        results: list[Any] = []

        def execute(job: Any) -> None:
            watch.at_start = False
            with self._profiling(results):
                results.append(self._executed(job, streams, work))

        with self.blaming(lambda: "the job"):
            if self._context.job_class:
                execute(self._context.job_class(args))
            else:
                run_script_as_task(script, self._file, args, execute, self._enter)
        result, *profile = results
        imported = standard_modules(modules_before), [tuple(library) for library in watch.libraries]
        return result, counters, imported, b"".join(profile)

    def _in_process(self, args: list[str], work: StepWork, items: Iterator[Any], take: Emit) -> Any:
        """Standard input stays the caller's, for a debugger."""
        callers = sys.stderr

        def show(line: bytes) -> None:
            if not line.startswith(b"reporter:"):
                print(line.decode(errors="replace"), end="", file=callers, flush=True)

        streams = Streams(Reporter(self._kernel.counters, show))
        _, stdout, stderr = streams.texts()
        with self.blaming(lambda: "the job"), redirect_stdout(stdout), redirect_stderr(stderr):
            job = self._context.job_class(args)
            return self._executed(job, streams, lambda step: work(step, items, take))

    def _executed(self, job: Any, streams: Streams, work: Callable[[JobStep], Any]) -> Any:
        """Through the job's `execute`, which it may override to set itself up."""
        args, number = self._settings.args, self._kernel.spec.step
        results = execute_with(job, lambda: work(JobStep(job, args, number, streams, self._json_codec)))
        if not results:
            raise DataError("the job's execute() never got to MRJob.execute(), so no task can run")
        return results[0]

    def _stand_as_python_would(self) -> None:
        """On the driver's machine, the script starts where the driver did and finds what the driver found."""
        if self._inline:
            os.chdir(self._inline.driver_directory)
            sys.path[:0] = self._settings.script.import_path
        else:
            self._enter()

    def _enter(self) -> None:
        os.chdir(self.directory)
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
