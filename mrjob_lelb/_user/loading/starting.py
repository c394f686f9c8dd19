"""Running a job's script as `python FILE` would, up to the moment at which it starts its job."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
import threading
import traceback
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType
from typing import Any, Callable, Iterator, Sequence, cast

from mrjob_lelb._core.errors import DataError, LELBError
from mrjob_lelb._core.reads import watch_reads
from mrjob_lelb._mrjob.compat import import_mrjob
from mrjob_lelb._mrjob.instances import arguments_of
from mrjob_lelb._user.settings import Script

import_mrjob()

from mrjob.job import MRJob  # noqa: E402

#: Gets the class that a script starts or drives, its instance if there is one, and whether it is started.
OnStart = Callable[[Any, Any, bool], None]

_EXECUTE = MRJob.execute.__code__
_one_script_at_a_time = threading.RLock()
_this_thread = threading.local()


class Stop(BaseException):
    """Ends a script early, past its own `except Exception`."""


def notice_driving(job_class: Any) -> None:
    """Every way of driving a job calls this first. A script that we are running must not drive one itself."""
    on_start: OnStart | None = getattr(_this_thread, "on_start", None)
    if on_start:
        on_start(job_class, None, False)
        raise Stop


def is_being_started(job_class: Any) -> bool:
    """Whether this thread is inside the `run()` or `execute()` by which a script has started this class."""
    frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_code is _EXECUTE)
    jobs = (frame.f_locals["self"] for frame in frames)
    return any(type(job) is job_class and _takes_command_line(job) for job in jobs)


def _takes_command_line(job: Any) -> bool:
    """A script that executes a job on arguments of its own is driving it."""
    given = set(arguments_of(job))
    return not given or not given.isdisjoint(sys.argv[1:])


@contextlib.contextmanager
def command_line(argv: Sequence[str]) -> Iterator[None]:
    """A job that is made without arguments parses `sys.argv`, as in `First().steps() + Second().steps()`."""
    before, sys.argv = sys.argv, list(argv)
    try:
        yield
    finally:
        sys.argv = before


@functools.lru_cache(maxsize=1)
def compiled(path: str, source: bytes) -> CodeType:
    """A task compiles once for all its children. No __pycache__ is left beside the user's file."""
    return compile(source, path, "exec", dont_inherit=True)


def code_of(file: str, shown_as: str) -> CodeType:
    with open(file, "rb") as stream:
        return compiled(shown_as, stream.read())


def new_module(name: str, file: str, package: str) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(__file__=file, __package__=package or None, __loader__=SourceFileLoader(name, file))
    return module


@contextlib.contextmanager
def catching_start(on_start: OnStart) -> Iterator[None]:
    """In here, `Job.run()`, `job.execute()` and their kin call `on_start` in place of what they do."""

    def hook(name: str, original: Any) -> Any:
        def hooked(job: Any) -> Any:
            if getattr(_this_thread, "on_start", None) is None:
                return getattr(original, "__func__", original)(job)
            if name == "run":
                return on_start(job, None, True)
            if name == "execute":
                return on_start(type(job), job, _takes_command_line(job))
            return notice_driving(type(job))

        return classmethod(hooked) if name == "run" else hooked

    with _one_script_at_a_time:
        originals = {name: vars(MRJob)[name] for name in ("run", "execute", "make_runner", "run_job")}
        for name, original in originals.items():
            setattr(MRJob, name, hook(name, original))
        try:
            with _listening(on_start), contextlib.suppress(Stop):
                yield
        finally:
            for name, original in originals.items():
                setattr(MRJob, name, original)


@contextlib.contextmanager
def _listening(on_start: OnStart | None) -> Iterator[None]:
    before = getattr(_this_thread, "on_start", None)
    _this_thread.on_start = on_start
    try:
        yield
    finally:
        _this_thread.on_start = before


def run_script_as_task(
    script: Script, file: str, args: Sequence[str], execute: Callable[[Any], None], enter: Callable[[], None]
) -> None:
    """In a process of its own: run `file`, and have `execute` take over the instance that it starts.

    The script then goes on to its end, as on a cluster. `enter` is called before any instance is made.
    """
    module = new_module(script.module, file, script.package)
    started: list[BaseException | None] = []

    def on_start(job_class: Any, job: Any, _: bool) -> None:
        if started:
            return
        started.append(None)
        try:
            with _listening(None):
                if job_class is None or job_class.__qualname__ != script.class_name:
                    job_class = _class_named(sys.modules[script.module], script)
                execute(job if type(job) is job_class and job.is_task() else job_class(list(args)))
        except BaseException as error:  # the script may catch it, but the task has failed all the same
            started[0] = error
            raise

    watch_reads()
    _before_first_instance(enter)
    sys.argv = [file, *args]
    try:
        with catching_start(on_start):
            _run(module, code_of(file, script.path), script)
    except SystemExit as exit_request:
        if started and exit_request.code:
            raise
    if not started:
        on_start(None, None, True)
    if started[0]:
        raise started[0]


def import_function(script: Script, file: str) -> Callable[..., Any]:
    """In a task. A script that drives a job as it is imported ends there."""
    watch_reads()
    with catching_start(lambda *_: None):
        _run(new_module(script.module, file, script.package), code_of(file, script.path), script)
    found: Any = sys.modules[script.module]
    for name in script.class_name.split("."):
        found = getattr(found, name, None)
    if not callable(found):
        raise DataError(f"{script.path}: it has no function {script.class_name}")
    return cast(Callable[..., Any], found)


def _run(module: ModuleType, code: CodeType, script: Script) -> None:
    if script.package and script.module != "__main__":
        importlib.import_module(script.package)
        if script.module in sys.modules:  # the package imports its job
            return
    sys.modules[script.module] = module
    if script.module == "__main__" and "__mp_main__" in sys.modules:  # a library has loaded multiprocessing
        sys.modules["__mp_main__"] = module
    exec(code, vars(module))


def _class_named(module: ModuleType, script: Script) -> Any:
    try:
        return functools.reduce(getattr, script.class_name.split("."), module)
    except AttributeError:
        name = os.path.basename(script.path)
        raise LELBError(f"in a task, {name} neither starts {script.class_name} nor defines it") from None


def _before_first_instance(action: Callable[[], None]) -> None:
    original = MRJob.__init__

    def first(job: Any, *args: Any, **keywords: Any) -> None:
        MRJob.__init__ = original
        action()
        original(job, *args, **keywords)

    MRJob.__init__ = first
