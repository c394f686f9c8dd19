"""From a job's class or file and its arguments to a finished run."""

from __future__ import annotations

import contextlib
import os
import sys
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Sequence

from mrjob_lelb._api.definitions import Definition
from mrjob_lelb._backends.backend import Caller
from mrjob_lelb._backends.failures import TaskFailed
from mrjob_lelb._backends.process import without_unused_modules
from mrjob_lelb._core.errors import LELBError, OwnError, UsageError
from mrjob_lelb._core.interrupts import uninterrupted
from mrjob_lelb._core.options import SHARED_FLAGS, Options
from mrjob_lelb._core.registry import BACKENDS, KINDS, load
from mrjob_lelb._core.tracebacks import users_traceback
from mrjob_lelb._driver.conductor import run_job, sample_job
from mrjob_lelb._driver.reporting import reporting
from mrjob_lelb._driver.run import Run
from mrjob_lelb._io.stdout import write_all
from mrjob_lelb._kind import Kind
from mrjob_lelb._mrjob.instances import arguments_of, defines_flag, without_our_flags
from mrjob_lelb._mrjob.runner import Runner, StepFailed, script_of
from mrjob_lelb._report.measured import Record
from mrjob_lelb._user.loading.starting import command_line, notice_driving
from mrjob_lelb._user.tables.reading import TABLE_FLAGS, TableInput

if TYPE_CHECKING:
    from mrjob_lelb._user.loading.finding import Loaded


@dataclass(frozen=True)
class Request:
    """What a command or a function was asked to do."""

    job: str | type  # the name of a built-in kind, a user's file, or a class
    inputs: Sequence[str]
    options: Options
    stdout: Any = None
    args: Sequence[str] = ()  # for the job's own parser, which knows mrjob's options too
    settings: Mapping[str, Any] = field(default_factory=dict)  # a built-in kind's options
    table: Mapping[str, Any] = field(default_factory=dict)  # how a user's job reads one
    typed: Sequence[str] = ()  # those of our flags that the command line had before any `--`
    counts: str | None = None  # only sample, to this file
    caller: Caller = field(default_factory=Caller)


def launch(request: Request) -> Record:
    notice_driving(request.job if isinstance(request.job, type) else None)
    options, named = request.options, request.job
    is_file = isinstance(named, str) and named not in KINDS
    record = Record(os.path.basename(named) if isinstance(named, str) else named.__name__, options.runner)
    may_be_read = [*request.inputs, *request.args, *options.mrjob_args]
    if is_file:
        may_be_read += [str(named), str(named).rpartition(":")[0] or str(named)]
    with contextlib.ExitStack() as stack:
        stack.enter_context(_own_errors(wanted=not request.caller.is_command))
        stack.enter_context(reporting(record, options, may_be_read))
        stack.enter_context(_users_code(record.job))
        server = loaded = None
        needs_server = options.runner == "inline" and not options.in_process
        if is_file:
            from mrjob_lelb._user.kind import KERNEL

            if needs_server:
                server = stack.enter_context(_task_server(KERNEL, request.caller.is_command))
            loaded = _load(stack, str(named), [*request.inputs, *request.args], options.requirements)
        job = _instantiate(loaded.job_class if loaded else _class_of(named), request)
        merged = options_of(job, options)
        if merged.report != options.report:  # an LELBJob's options can name one too
            stack.enter_context(reporting(record, merged, job.options.args))
        run = _set_up(job, loaded, merged, record, request.caller)
        starter = run.runner.starter
        if needs_server and starter and starter.is_repeatable and not run.kind.driver_runs_code:
            server = stack.enter_context(_task_server(starter.kernel, request.caller.is_command))
        if server:
            run.backend.server = server  # type: ignore[attr-defined]
        _conduct(job, run, request.stdout, request.counts)
    return record


def launch_script(job: Any, caller: Caller) -> Record:
    """Run an LELBJob that was started as a script."""
    options = options_of(job, Options())
    record = Record(type(job).__name__, options.runner)
    stdout = job.stdout
    with _own_errors(), reporting(record, options, _files_of(job)), _users_code(
        record.job
    ), _stock_command_line(job):
        _conduct(job, _set_up(job, None, options, record, caller), stdout, None)
    return record


def runner_for(job: Any) -> Runner:
    """A runner as `make_runner()` returns it: the caller runs it and reads its output."""
    options = options_of(job, Options())
    with _stock_command_line(job):
        run = _set_up(job, None, options, Record(type(job).__name__, options.runner), Caller())

    def planned_run() -> None:
        with _own_errors(), reporting(run.record, options, _files_of(job)), _stock_command_line(job):
            _run_or_sample(job, run, None, None)

    run.runner.planned_run = planned_run
    return run.runner


def options_of(job: Any, base: Options) -> Options:
    """`base`, and over it what the job's own command line says."""
    given = {flag.name: getattr(job.options, f"lelb_{flag.name}", None) for flag in SHARED_FLAGS}
    given.update(runner=job.options.runner, output=job.options.output_dir)
    return replace(base, **{name: value for name, value in given.items() if value is not None})


def _set_up(job: Any, loaded: Loaded | None, options: Options, record: Record, caller: Caller) -> Run:
    if options.in_process and options.runner != "inline":
        raise UsageError(f"--in-process runs the tasks in this process, and -r {options.runner} elsewhere")
    if isinstance(job, Definition):
        job = job._stands_for()
    kind: Kind
    if isinstance(job, Definition) and not job._is_redefined():
        kind = job._kind()
    else:
        from mrjob_lelb._user.kind import UserKind
        from mrjob_lelb._user.loading.finding import from_class

        given = {flag.name: getattr(job.options, f"lelb_{flag.name}", None) for flag in TABLE_FLAGS}
        table = TableInput(**{name: value for name, value in given.items() if value is not None})
        kind = UserKind(job, loaded or from_class(type(job)), options, table)
        record.notes += kind.notes_on_starting()
    record.job, record.runner = kind.name, options.runner
    backend_class, starter = load(BACKENDS[options.runner]), kind.starter()
    runner = backend_class.runner_class.of(job, starter)
    if isinstance(job, Definition) and not job._is_redefined() and options.runner == "hadoop":
        from mrjob_lelb._user.hadoop_settings import setting_of_the_records

        if setting := setting_of_the_records(runner, 0):
            raise UsageError(
                f"{setting} changes Hadoop's records, keys or order, and {kind.name} has its own"
            )
    return Run(kind, backend_class(runner, options, caller), options, record)


def _conduct(job: Any, run: Run, stdout: Any, counts: str | None) -> None:
    prints = not run.options.output if job.options.cat_output is None else job.options.cat_output
    runs_code = run.kind.driver_runs_code or (run.runner.starter and run.options.in_process)
    is_all_ours = run.backend.caller.is_command and not runs_code
    try:
        with without_unused_modules() if is_all_ours else contextlib.nullcontext():
            _run_or_sample(job, run, stdout if prints else None, counts)
    finally:
        with uninterrupted():
            run.runner.cleanup()
    if run.record.dry_run and stdout is not None:
        write_all(stdout, [run.record.dry_run.encode(errors="backslashreplace")])


def _run_or_sample(job: Any, run: Run, stdout: Any, counts: str | None) -> None:
    try:
        if counts or (isinstance(job, Definition) and job._ONLY_SAMPLES):
            sample_job(run, job.options.args, counts, stdout)
        else:
            run_job(run, job.options.args, stdout)
    except TaskFailed as failure:
        raise StepFailed(str(failure), len(run.runner.step_counters), len(run.runner.steps)) from None


def _stock_command_line(job: Any) -> contextlib.AbstractContextManager[None]:
    """For the other jobs that this one makes. A driver's own command line stays as it is."""
    if arguments_of(job) != sys.argv[1:]:
        return contextlib.nullcontext()
    return command_line([*sys.argv[:1], *without_our_flags(job, sys.argv[1:])])


def _task_server(kernel: str, is_clean: bool) -> contextlib.AbstractContextManager[Any]:
    from mrjob_lelb._backends.fork.server import TaskServer

    return contextlib.closing(TaskServer(kernel, is_clean))


def _load(stack: contextlib.ExitStack, name: str, args: Sequence[str], requirements: str | None) -> Loaded:
    from mrjob_lelb._user.loading.finding import from_file

    try:
        return stack.enter_context(from_file(name, args))
    except ModuleNotFoundError:
        if not requirements:
            raise
    from mrjob_lelb._backends.packages.supplying import supplying_driver

    stack.enter_context(supplying_driver(requirements))
    return stack.enter_context(from_file(name, args))


def _class_of(named: str | type) -> Any:
    return load(load(KINDS[named]).definition) if isinstance(named, str) else named


def _files_of(job: Any) -> list[str]:
    return [*job.options.args, *filter(None, [script_of(job)])]


def _instantiate(job_class: Any, request: Request) -> Any:
    try:
        job = job_class(["-r", request.options.runner, *request.options.mrjob_args, *request.args])
    except ValueError as error:  # how mrjob reports a wrong argument
        raise UsageError(str(error)) from None
    if job.is_task():
        raise UsageError(
            "--mapper, --combiner and --reducer are for mrjob's own tasks; did you mean --reducers?"
        )
    for flag in request.typed:
        if defines_flag(job, flag) and flag not in {arg.partition("=")[0] for arg in request.args}:
            name = next((each.long for each in TABLE_FLAGS if each.short == flag), flag)[2:]
            raise UsageError(
                f"the job has a {flag} of its own: put it after --, or write --lelb-{name} for ours"
            )
    job.options.args = [*request.inputs, *job.options.args]
    if request.settings:
        job._take(request.settings)
    vars(job.options).update((f"lelb_{name}", value) for name, value in request.table.items())
    return job


@contextlib.contextmanager
def _own_errors(wanted: bool = True) -> Iterator[None]:
    """Under `--in-process`, a caller gets the job's own exception, as under mrjob's inline runner."""
    own = None
    try:
        yield
    except OwnError as error:
        if not wanted:
            raise
        own = error.own
    if own is not None:  # out here, so that it has no error of ours for its context
        raise own


@contextlib.contextmanager
def _users_code(name: str) -> Iterator[None]:
    """The driver loads the job and asks for its steps. What that prints or raises is the user's."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (LELBError, OSError):
        raise
    except Exception as error:
        trace = users_traceback(error)
        if "File " not in trace:  # no frame is the user's, so the fault is ours
            raise
        raise LELBError(f"{name} failed:\n{trace}") from None
