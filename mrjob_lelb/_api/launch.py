"""From a job's class or file and its arguments to a finished run."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from dataclasses import replace
from typing import Any, BinaryIO, Callable, Iterator, Sequence

from mrjob_lelb._backends import build_runner  # first: it makes mrjob importable

# isort: split
from mrjob.job import MRJob

from mrjob_lelb._backends.backend import Runner
from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.flags import FLAGS
from mrjob_lelb._core.interrupts import uninterrupted
from mrjob_lelb._core.options import Options
from mrjob_lelb._driver.conductor import Conductor, reporting
from mrjob_lelb._driver.workloads import UsersJob
from mrjob_lelb._kinds.user.loading import load_script, users_traceback
from mrjob_lelb._report.measured import Record

Progress = Callable[[str], None]


def launch(
    job: str | Any,
    args: Sequence[str],
    inputs: Sequence[str],
    options: Options,
    stdout: BinaryIO | None,
    progress: Progress = lambda text: None,
    counts: str | None = None,
) -> Record:
    """Run a job, given as a class or a file. With `counts`, only sample it."""
    record = Record(os.path.basename(job) if isinstance(job, str) else job.__name__, options.runner)
    named = [*inputs, *args, *options.mrjob_args, *([job] if isinstance(job, str) else [])]
    with reporting(record, options, named), _users_code(record.job):
        instance = _instantiate(_class_in(job) if isinstance(job, str) else job, options, args)
        instance.options.args = [*inputs, *instance.options.args]
        merged = options_of(instance, options)
        own_report = merged.report != options.report  # an LELBJob's options can name one too
        with reporting(record, merged, instance.options.args) if own_report else contextlib.nullcontext():
            _run(instance, merged, record, stdout, progress, counts)
    return record


def launch_instance(job: Any, progress: Progress) -> Record:
    """Run a job that was started as a script."""
    options = options_of(job, Options())
    record = Record(type(job).__name__, options.runner)
    stdout = job.stdout
    with reporting(record, options, [*job.options.args, job.mr_job_script()]), _users_code(record.job):
        _run(job, options, record, stdout, progress, None)
    return record


def runner_for(job: Any) -> Runner:
    """A runner as `make_runner()` returns it: the caller runs it and reads its output."""
    options = options_of(job, Options())
    record = Record(type(job).__name__, options.runner)
    work = _work(job, options, record, None, None)

    def conduct(runner: Runner) -> None:
        with reporting(record, options, [*job.options.args, job.mr_job_script()]):
            work(runner)

    return build_runner(job, conduct, lambda text: None)


def options_of(job: Any, base: Options) -> Options:
    """`base`, and over it what the job's own command line says."""
    given = {flag.name: getattr(job.options, f"lelb_{flag.name}", None) for flag in FLAGS}
    given.update(runner=job.options.runner, output=job.options.output_dir)
    return replace(base, **{name: value for name, value in given.items() if value is not None})


def _run(
    job: Any,
    options: Options,
    record: Record,
    stdout: BinaryIO | None,
    progress: Progress,
    counts: str | None,
) -> None:
    prints = not options.output if job.options.cat_output is None else job.options.cat_output
    runner = build_runner(job, _work(job, options, record, stdout if prints else None, counts), progress)
    try:
        runner.run()
    finally:
        with uninterrupted():
            runner.cleanup()
    if record.dry_run and stdout:
        stdout.write(record.dry_run.encode(errors="backslashreplace"))


def _work(
    job: Any, options: Options, record: Record, stdout: BinaryIO | None, counts: str | None
) -> Callable[[Runner], None]:
    workload = job._workload() if hasattr(job, "_workload") else UsersJob(job)
    record.job, record.runner = workload.name, options.runner
    conductor = Conductor(workload, job.options.args, options, record, stdout)
    if counts or getattr(job, "_ONLY_SAMPLES", False):
        return lambda runner: conductor.sample(runner, counts)
    return conductor.run


def _instantiate(job_class: Any, options: Options, args: Sequence[str]) -> Any:
    try:
        job = job_class(["-r", options.runner, *options.mrjob_args, *args])
    except ValueError as error:  # how mrjob reports a wrong argument
        raise UsageError(str(error)) from None
    if job.is_task():
        raise UsageError(
            "--mapper, --combiner and --reducer are for mrjob's own tasks; did you mean --reducers?"
        )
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
