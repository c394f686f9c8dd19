"""The code that travels to tasks, so that a worker needs nothing but python3."""

from __future__ import annotations

import ast
import importlib.util
import os
import zipfile
from pathlib import Path
from typing import Any, Iterable

from mrjob.bin import MRJobBinRunner

from mrjob_lelb._backends.backend import Runner
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import is_redis

_MAIN = "from mrjob_lelb._engine.main import main\n\nmain()\n"
# A step that runs as stock mrjob imports it before any code of ours.
_MRJOB_ON_ANY_PYTHON = "\nfrom mrjob_lelb._mrjob.compat import import_mrjob as _fix\n\n_fix()\n"


class ShippingRunner(Runner, MRJobBinRunner):  # type: ignore[misc]
    """A runner whose tasks are commands."""

    def start(self, ships_job: bool, has_stock_steps: bool) -> None:
        super().start(ships_job, has_stock_steps)
        self._create_setup_wrapper_scripts()

    def _bootstrap_mrjob(self) -> bool:
        return self._has_stock_steps

    def _create_mrjob_zip(self) -> str:
        path = f"{self.local_scratch}/mrjob.zip"
        if not os.path.exists(path):
            write_zip(path, self._members(None))
        return path

    def _members(self, store: str | None) -> dict[str, Path]:
        """Top-level modules and packages, by the name that they have in the bundle."""
        names = ["mrjob_lelb"]
        if self._ships_job and self._opts["bootstrap_mrjob"] is not False:
            names.append("mrjob")
        if store and is_redis(store):
            names += ["redis", "async_timeout"]
        found: list[Any] = [spec for spec in map(importlib.util.find_spec, names) if spec]
        members = {spec.name: Path(spec.origin).parent for spec in found}
        return {**(siblings_of(Path(self._script_path).resolve()) if self._ships_job else {}), **members}

    def _task_command(self, bundle: str, spec_file: str, phase: str) -> list[str]:
        command = [*self._task_python_bin(), bundle, spec_file, phase]
        if not self._setup and not self._opts["py_files"]:
            return command
        return [
            *self._sh_bin(),
            self._working_dir_mgr.name("file", self._setup_wrapper_script_path),
            *command,
        ]

    def _write_spec(self, spec: Spec) -> str:
        path = Path(f"{self.local_scratch}/lelb-spec-{self._jobs}.json")
        path.write_bytes(spec.dumps())
        return str(path)


def write_zip(path: str, members: dict[str, Path]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
        bundle.writestr("__main__.py", _MAIN)
        for name, member in members.items():
            for module in _modules_in(member):
                inside = (name / module.relative_to(member)).as_posix()
                ending = _MRJOB_ON_ANY_PYTHON if inside == "mrjob/__init__.py" else ""
                bundle.writestr(inside, module.read_bytes() + ending.encode())


def write_links(directory: str, members: dict[str, Path]) -> None:
    """The same for this machine, where links let Python use its compiled files."""
    os.mkdir(directory)
    Path(directory, "__main__.py").write_text(_MAIN)
    for name, member in members.items():
        Path(directory, name).symlink_to(member)


def siblings_of(script: Path) -> dict[str, Path]:
    """The modules and packages beside a script that it imports, directly or through each other."""
    found: dict[str, Path] = {}
    unread = [script]
    while unread:
        for name in _imported_by(unread.pop()):
            for member in (script.parent / f"{name}.py", script.parent / name):
                if member.name not in found and member != script and (modules := _modules_in(member)):
                    found[member.name] = member
                    unread += modules
    return found


def _modules_in(member: Path) -> list[Path]:
    return (
        sorted(member.rglob("*.py"))
        if member.is_dir()
        else [member] * (member.suffix == ".py" and member.exists())
    )


def _imported_by(module: Path) -> Iterable[str]:
    try:
        tree = ast.parse(module.read_bytes())
    except SyntaxError:  # Python says so if the job really imports it
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
