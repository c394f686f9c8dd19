"""From a job's class or file and its arguments to a finished run."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from dataclasses import dataclass, field, replace
from typing import Any, Iterator, Mapping, Sequence

from mrjob_lelb._backends.backend import Caller
from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.interrupts import uninterrupted
from mrjob_lelb._core.options import SHARED_FLAGS, Options
from mrjob_lelb._core.registry import BACKENDS, KINDS, load
from mrjob_lelb._core.tracebacks import users_traceback
from mrjob_lelb._driver.conductor import run_job, sample_job
from mrjob_lelb._driver.reporting import reporting
from mrjob_lelb._driver.run import Run
from mrjob_lelb._io.stdout import write_all
from mrjob_lelb._kinds.kind import Kind
from mrjob_lelb._kinds.user.loading import load_script
from mrjob_lelb._mrjob.runner import Runner
from mrjob_lelb._report.measured import Record

# isort: split
from mrjob.job import MRJob

from mrjob_lelb._api.definitions import Definition


@dataclass(frozen=True)
class Request:
    """What a command or a function was asked to do."""

    job: str | type  # the name of a built-in kind, a user's file, or a class
    inputs: Sequence[str]
    options: Options
    stdout: Any = None
    args: Sequence[str] = ()  # for the job's own parser, which knows mrjob's options too
    settings: Mapping[str, Any] = field(default_factory=dict)  # a built-in kind's options
    typed: Sequence[str] = ()  # those of our flags that the command line had before any `--`
    counts: str | None = None  # only sample, to this file
    caller: Caller = field(default_factory=Caller)


def launch(request: Request) -> Record:
    options, named = request.options, request.job
    record = Record(os.path.basename(named) if isinstance(named, str) else named.__name__, options.runner)
    may_be_read = [*request.inputs, *request.args, *options.mrjob_args]
    if isinstance(named, str) and named not in KINDS:
        may_be_read.append(named)
    with reporting(record, options, may_be_read), _users_code(record.job):
        job = _instantiate(request)
        merged = options_of(job, options)
        own_report = merged.report != options.report  # an LELBJob's options can name one too
        with reporting(record, merged, job.options.args) if own_report else contextlib.nullcontext():
            _conduct(job, _set_up(job, merged, record, request.caller), request.stdout, request.counts)
    return record


def launch_script(job: Any, caller: Caller) -> Record:
    """Run an LELBJob that was started as a script."""
    options = options_of(job, Options())
    record = Record(type(job).__name__, options.runner)
    stdout = job.stdout
    with reporting(record, options, [*job.options.args, job.mr_job_script()]), _users_code(record.job):
        _conduct(job, _set_up(job, options, record, caller), stdout, None)
    return record


def runner_for(job: Any) -> Runner:
    """A runner as `make_runner()` returns it: the caller runs it and reads its output."""
    options = options_of(job, Options())
    run = _set_up(job, options, Record(type(job).__name__, options.runner), Caller())

    def planned_run() -> None:
        with reporting(run.record, options, [*job.options.args, job.mr_job_script()]):
            _run_or_sample(job, run, None, None)

    run.runner.planned_run = planned_run
    return run.runner


def options_of(job: Any, base: Options) -> Options:
    """`base`, and over it what the job's own command line says."""
    given = {flag.name: getattr(job.options, f"lelb_{flag.name}", None) for flag in SHARED_FLAGS}
    given.update(runner=job.options.runner, output=job.options.output_dir)
    return replace(base, **{name: value for name, value in given.items() if value is not None})


def _set_up(job: Any, options: Options, record: Record, caller: Caller) -> Run:
    if isinstance(job, Definition):
        job = job._stands_for()
    kind = kind_of(job)
    record.job, record.runner = kind.name, options.runner
    backend_class = load(BACKENDS[options.runner])
    return Run(kind, backend_class(backend_class.runner_class.of(job), options, caller), options, record)


def kind_of(job: Any) -> Kind:
    if isinstance(job, Definition) and not job._is_redefined():
        built_in: Kind = job._kind()
        return built_in
    from mrjob_lelb._kinds.user.kind import UserKind

    return UserKind(job)


def _conduct(job: Any, run: Run, stdout: Any, counts: str | None) -> None:
    prints = not run.options.output if job.options.cat_output is None else job.options.cat_output
    try:
        _run_or_sample(job, run, stdout if prints else None, counts)
    finally:
        with uninterrupted():
            run.runner.cleanup()
    if run.record.dry_run and stdout is not None:
        write_all(stdout, [run.record.dry_run.encode(errors="backslashreplace")])


def _run_or_sample(job: Any, run: Run, stdout: Any, counts: str | None) -> None:
    if counts or (isinstance(job, Definition) and job._ONLY_SAMPLES):
        sample_job(run, job.options.args, counts, stdout)
    else:
        run_job(run, job.options.args, stdout)


def _instantiate(request: Request) -> Any:
    job_class: Any = request.job
    if isinstance(job_class, str):
        job_class = load(load(KINDS[job_class]).definition) if job_class in KINDS else _class_in(job_class)
    try:
        job = job_class(["-r", request.options.runner, *request.options.mrjob_args, *request.args])
    except ValueError as error:  # how mrjob reports a wrong argument
        raise UsageError(str(error)) from None
    if job.is_task():
        raise UsageError(
            "--mapper, --combiner and --reducer are for mrjob's own tasks; did you mean --reducers?"
        )
    job.options.args = [*request.inputs, *job.options.args]
    if request.settings:
        job._take(request.settings)
    return job


def _class_in(path: str) -> Any:
    if not os.path.isfile(path):
        raise LELBError(f"{path}: no such file")
    module = load_script(path)
    jobs = {
        name: found
        for name, found in vars(module).items()
        if isinstance(found, type) and issubclass(found, MRJob)
    }
    with open(path, encoding="latin-1") as script:
        started = [
            name
            for name in re.findall(r"(?m)^[^#\n]*?\b(\w+)(?:\(\))?\.run\(\)", script.read())
            if name in jobs
        ]
    own = [job for job in jobs.values() if job.__module__ == module.__name__]
    found = {jobs[name] for name in started} or {
        job for job in own if not any(job in other.__mro__[1:] for other in own)
    }
    if len(found) != 1:
        names = ", ".join(sorted(job.__name__ for job in found))
        raise LELBError(
            f"{path}: "
            + (f"it has several jobs ({names}); call run() on one" if found else "it defines no MRJob")
        )
    return found.pop()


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
