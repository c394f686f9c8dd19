"""The driver's side of a job's script: finding the class, and saying how tasks get to it."""

from __future__ import annotations

import ast
import contextlib
import io
import os
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Iterator, NamedTuple, Sequence, TextIO

from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._user.loading import main_block
from mrjob_lelb._user.loading.isolation import is_users_module, kept_apart
from mrjob_lelb._user.loading.starting import (
    Stop,
    catching_start,
    code_of,
    command_line,
    is_being_started,
    new_module,
)
from mrjob_lelb._user.settings import Script

# isort: split
from mrjob.job import MRJob


class Loaded(NamedTuple):
    """A job's class, and its script."""

    job_class: Any
    script: Script
    #: Why a new process cannot get the class as the driver has it, if so.
    obstacle: str | None = None
    #: For the summary: what tasks may miss of the script's own set-up.
    note: str | None = None


class _Ran(NamedTuple):
    """What a script did when the driver ran it."""

    module: ModuleType
    job_class: Any = None  # that it started or drove
    started: bool = False
    ending: str = ""  # how it exited or failed before that


@contextlib.contextmanager
def from_file(name: str, args: Sequence[str]) -> Iterator[Loaded]:
    """`name` is FILE or FILE:CLASS. Afterwards this process has its own modules and surroundings back.

    The script is run as `python FILE` would run it. If it then starts a job, tasks run it in the same way.
    Otherwise they import it, and so does the driver.
    """
    path, wanted = _split(name)
    imported = _script_at(os.path.abspath(path), "", _package_of(Path(path).resolve()))
    as_main, tree, ending = imported._replace(module="__main__"), _tree_of(path), ""
    with command_line([imported.path, *args]):
        if b"__name__" in Path(path).read_bytes() and not main_block.only_drives(tree):
            with kept_apart(as_main):
                ran = _run_until_start(as_main, is_doubtful=not main_block.may_start(tree))
                if ran.started or _starts_in_tasks(tree, ran.module):
                    yield _loaded(as_main, ran, path, wanted)
                    return
                ending = ran.ending
        with kept_apart(imported):
            ran = _run_until_start(imported)
            loaded = _loaded(imported, ran._replace(ending=ending or ran.ending), path, wanted)
            yield loaded._replace(note=loaded.note or _missed_set_up(tree, ran.module))


def class_in(name: str) -> Any:
    """The class alone. Its modules stay loaded and in reach, for a process that goes on to call it.

    That may be a task, which cannot afford to find out what a main block does by running it.
    """
    path, wanted = _split(name)
    script = _script_at(os.path.abspath(path), "", _package_of(Path(path).resolve()))
    sys.path[:0] = [folder for folder in script.import_path if folder not in sys.path]
    with command_line([script.path]):
        ran = _run_until_start(script)
        if main_block.plainly_starts(_tree_of(path), _jobs_in(ran.module)):
            ran = _run_until_start(script._replace(module="__main__"))
    return _loaded(script, ran, path, wanted).job_class


def script_of_function(name: str, is_checked: bool = True) -> Script:
    """`name` is FILE:FUNCTION. Only tasks import the file, so only a name that it never has is refused."""
    path, wanted = _split(name)
    if not wanted:
        raise UsageError(f"{path}: name the function too, as in {path}:FUNCTION")
    if not is_checked:
        return _script_at(os.path.abspath(path), wanted, "")
    try:
        tree = _tree_of(path)
    except (SyntaxError, ValueError) as error:
        raise LELBError(f"{path}: it is not valid Python: {error}") from None
    words = set(re.findall(r"\w+|\*", ast.dump(tree)))
    if words.isdisjoint([wanted.partition(".")[0], "*", "__getattr__", "globals"]):
        defined = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
        raise LELBError(
            f"{path}: it has no function {wanted}" + f"; it has {', '.join(defined)}" * bool(defined)
        )
    return _script_at(os.path.abspath(path), wanted, _package_of(Path(path).resolve()))


def _loaded(script: Script, ran: _Ran, path: str, wanted: str) -> Loaded:
    job_class = _named(ran.module, path, wanted) if wanted else ran.job_class or _only_job(ran.module, path)
    note = f"the script {ran.ending} before it started its job, so any later set-up is missed"
    named = script._replace(class_name=wanted or _name_in(ran.module, job_class))
    return Loaded(job_class, named, note=note if ran.ending else None)


def _starts_in_tasks(tree: ast.Module, module: ModuleType) -> bool:
    """A main block that did something else here may call `Job.run()` when it has a task's arguments."""
    return main_block.plainly_starts(tree, _jobs_in(module), ["run"])


def _split(name: str) -> tuple[str, str]:
    path, _, wanted = (name, "", "") if os.path.isfile(name) or ":" not in name else name.rpartition(":")
    if not os.path.isfile(path):
        raise LELBError(f"{path}: no such file")
    return path, wanted


def from_class(job_class: Any) -> Loaded:
    """For a class that this process has imported by itself."""
    module = sys.modules.get(job_class.__module__)
    path = getattr(module, "__file__", None) or ""
    if module is None or not os.path.isfile(path) or path.endswith(".pyc"):
        return Loaded(job_class, Script("", job_class.__qualname__, "", "", ()), "it has no source file")
    path, is_main = os.path.abspath(path), module.__name__ == "__main__"
    tree, package = _tree_of(path), getattr(module, "__package__", None) or ""  # pdb removes it
    script = _script_at(path, _name_in(module, job_class), package)
    if package:  # it was imported, so its own folder was never in `sys.path`
        script = script._replace(import_path=script.import_path[1:])
    if is_main:
        starts = is_being_started(job_class) or _starts_in_tasks(tree, module)
    else:  # nobody has run its main block, so there is nothing to observe
        starts = main_block.plainly_starts(tree, _jobs_in(module))
    if starts:
        if is_main and job_class.__qualname__.partition(".")[0] not in vars(module):  # as under cProfile
            return Loaded(job_class, script._replace(path=""), "another program runs its script")
        return Loaded(job_class, script._replace(module="__main__"))
    if not is_main:
        script = script._replace(module=module.__name__)
    if "<locals>" in script.class_name:
        return Loaded(job_class, script, "its class is made in a function")
    if not is_main:
        return Loaded(
            job_class, script, note=None if main_block.only_drives(tree) else _missed_set_up(tree, module)
        )
    if not main_block.is_safe_to_import(tree):
        return Loaded(job_class, script, "its script drives it with no main block")
    set_up = _set_up_by_main(tree, module)
    return Loaded(job_class, script, f"its main block drives it, and uses {set_up}" if set_up else None)


def _set_up_by_main(tree: ast.Module, module: ModuleType) -> str:
    siblings = [name for name, found in vars(module).items() if is_users_module(found)]
    return ", ".join(main_block.set_up_by_main(tree, siblings))


def _missed_set_up(tree: ast.Module, module: ModuleType) -> str | None:
    set_up = _set_up_by_main(tree, module)
    cause = "the script's main block was not seen to start the job"
    return f"{cause}, so tasks do not run it, and miss what it does with {set_up}" if set_up else None


def _script_at(path: str, class_name: str, package: str) -> Script:
    """For tasks that import it."""
    name = Path(path).stem
    if package:
        name = f"{package}.{name}"
    elif name in getattr(sys, "stdlib_module_names", sys.modules) or name == "__main__":
        name = f"job_{name}"
    real = Path(path).resolve()
    root = [str(real.parents[package.count(".") + 1])] if package else []
    return Script(path, class_name, name, package, [str(real.parent), *root])


def _package_of(path: Path) -> str:
    """Only a script with relative imports is run as part of its package."""
    nodes = ast.walk(_tree_of(str(path)))
    depth = max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)
    while depth and depth < len(path.parents) - 1 and (path.parents[depth] / "__init__.py").exists():
        depth += 1
    return ".".join(path.parent.parts[-depth:]) if depth else ""


def _tree_of(path: str) -> ast.Module:
    return ast.parse(Path(path).read_bytes(), path)


def _run_until_start(script: Script, is_doubtful: bool = False) -> _Ran:
    """A main block `is_doubtful` if it shows no sign of starting a job. It may fail, and gets no input."""
    module = new_module(script.module, script.path, script.package)
    ran = _Ran(module)

    def on_start(job_class: Any, job: Any, started: bool) -> None:
        nonlocal ran
        ran = ran if ran.job_class else _Ran(module, job_class, started)
        raise Stop

    # mrjob finds a class's file through its module, which must outlast our short loan of `__main__`.
    lasting_name = f"{script.module}_{id(module):x}"
    with catching_start(on_start), _as_running(
        module, io.TextIOWrapper(io.BytesIO()) if is_doubtful else sys.stdin
    ):
        try:
            exec(code_of(script.path, script.path), vars(module))
        except SystemExit as exit_request:
            ran = ran._replace(ending=f"exited ({exit_request.code or 0})")
            if not _jobs_in(module):
                raise LELBError(
                    f"{script.path}: it exited ({exit_request.code}) and defined no MRJob"
                ) from None
        except Exception as error:
            if not (is_doubtful and _jobs_in(module)):
                raise
            ran = ran._replace(ending=f"failed ({type(error).__name__}: {error})")
    sys.modules[lasting_name] = module
    for found in [*vars(module).values(), ran.job_class]:
        if isinstance(found, type) and found.__module__ == script.module:
            found.__module__ = lasting_name
    module.__name__ = lasting_name
    return ran


@contextlib.contextmanager
def _as_running(module: ModuleType, stdin: TextIO) -> Iterator[None]:
    name = module.__name__
    displaced, sys.modules[name] = sys.modules.get(name), module
    own_stdin, sys.stdin = sys.stdin, stdin
    try:
        yield
    finally:
        sys.stdin = own_stdin if sys.stdin is stdin else sys.stdin
        if displaced:
            sys.modules[name] = displaced


def _jobs_in(module: ModuleType) -> dict[str, Any]:
    return {
        name: found
        for name, found in vars(module).items()
        if isinstance(found, type) and issubclass(found, MRJob)
    }


def _only_job(module: ModuleType, path: str) -> Any:
    own: set[Any] = {job for job in _jobs_in(module).values() if job.__module__ == module.__name__}
    last: list[Any] = [job for job in own if not any(job in other.__mro__[1:] for other in own)]
    if not last:
        raise LELBError(f"{path}: it defines no MRJob")
    if len(last) > 1:
        names = sorted(job.__name__ for job in last)
        raise LELBError(
            f"{path}: it has several jobs ({', '.join(names)}); name one, as in {path}:{names[0]}"
        )
    return last[0]


def _named(module: ModuleType, path: str, name: str) -> Any:
    jobs = _jobs_in(module)
    if name not in jobs:
        own = sorted(name for name, job in jobs.items() if job.__module__ == module.__name__)
        raise LELBError(
            f"{path}: it has no MRJob named {name}" + (f"; it has {', '.join(own)}" if own else "")
        )
    return jobs[name]


def _name_in(module: ModuleType, job_class: Any) -> str:
    own_name: str = job_class.__name__
    if vars(module).get(own_name) is job_class:
        return own_name
    return next((name for name, found in vars(module).items() if found is job_class), job_class.__qualname__)
