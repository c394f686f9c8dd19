"""The driver's side of a job's script: finding the class, and saying how tasks get to it."""

from __future__ import annotations

import ast
import contextlib
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Iterator, NamedTuple, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._user.loading import main_block
from mrjob_lelb._user.loading.isolation import is_users_module, kept_apart
from mrjob_lelb._user.loading.starting import Stop, catching_start, code_of, new_module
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


@contextlib.contextmanager
def from_file(name: str, args: Sequence[str]) -> Iterator[Loaded]:
    """`name` is FILE or FILE:CLASS. Afterwards this process has its own modules and surroundings back."""
    path, wanted = _split(name)
    script = _script_at(os.path.abspath(path), "", _package_of(Path(path).resolve()))
    with kept_apart(script):
        module, started, early_exit = _run_until_start(script, args)
        job_class = _named(module, path, wanted) if wanted else started or _only_job(module, path)
        named = script._replace(class_name=wanted or _name_in(module, job_class))
        note = f"the script exited ({early_exit}) before it started its job, so any later set-up is missed"
        yield Loaded(job_class, named, note=None if early_exit is None else note)


def class_in(name: str) -> Any:
    """The class alone. Its modules stay loaded and in reach, for a process that goes on to call it."""
    path, wanted = _split(name)
    script = _script_at(os.path.abspath(path), "", _package_of(Path(path).resolve()))
    sys.path[:0] = [folder for folder in script.import_path if folder not in sys.path]
    module, started, _ = _run_until_start(script, ())
    return _named(module, path, wanted) if wanted else started or _only_job(module, path)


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
    tree = _tree_of(path)
    script = _script_at(path, _name_in(module, job_class), module.__package__ or "")
    if script.module != "__main__" and not is_main:
        script = script._replace(module=module.__name__)
    if module.__package__:  # it was imported, so its own folder was never in `sys.path`
        script = script._replace(import_path=script.import_path[1:])
    if is_main and script.module == "__main__":
        return Loaded(job_class, script)
    if "<locals>" in script.class_name:
        return Loaded(job_class, script, "its class is made in a function")
    if is_main and not main_block.is_safe_to_import(tree):
        return Loaded(job_class, script, "its script drives it with no main block")
    siblings = [name for name, found in vars(module).items() if is_users_module(found)]
    set_up = main_block.set_up_by_main(tree, siblings) if is_main else ()
    return Loaded(
        job_class, script, f"its main block drives it, and uses {', '.join(set_up)}" if set_up else None
    )


def _script_at(path: str, class_name: str, package: str) -> Script:
    name = Path(path).stem
    if main_block.starts_job(_tree_of(path)):
        name = "__main__"
    elif package:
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


def _run_until_start(script: Script, args: Sequence[str]) -> tuple[ModuleType, Any, object]:
    """Return its module, the class that it started, and its exit code if it exited instead."""
    started: list[Any] = []
    early_exit = None

    def on_start(job_class: Any, job: Any) -> None:
        started.append(job_class)
        raise Stop

    module = new_module(script.module, script.path, script.package)
    # mrjob finds a class's file through its module, which must outlast our short loan of `__main__`.
    lasting_name = f"{script.module}_{id(module):x}"
    with catching_start(on_start), _as_running(module, args):
        try:
            exec(code_of(script.path, script.path), vars(module))
        except SystemExit as exit_request:
            early_exit = exit_request.code or 0
            if not _jobs_in(module):
                raise LELBError(
                    f"{script.path}: it exited ({exit_request.code}) and defined no MRJob"
                ) from None
    sys.modules[lasting_name] = module
    for found in [*vars(module).values(), *started]:
        if isinstance(found, type) and found.__module__ == script.module:
            found.__module__ = lasting_name
    module.__name__ = lasting_name
    return module, next(iter(started), None), early_exit


@contextlib.contextmanager
def _as_running(module: ModuleType, args: Sequence[str]) -> Iterator[None]:
    name = module.__name__
    argv, displaced = sys.argv, sys.modules.get(name)
    sys.argv, sys.modules[name] = [str(module.__file__), *args], module
    try:
        yield
    finally:
        sys.argv = argv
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
