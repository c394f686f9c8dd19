"""The code that travels to tasks, so that a worker needs nothing but python3."""

from __future__ import annotations

import ast
import importlib.util
import os
import shutil
import zipfile
from pathlib import Path
from typing import Any, Iterable

from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import is_redis
from mrjob_lelb._mrjob.commands import CommandRunner

_MAIN = """\
import mmap
import sys

from {entry} import serve
from mrjob_lelb._engine.spec import Spec

with open(sys.argv[1], "rb") as stream:
    spec = Spec.loads(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
serve(spec, sys.argv[2])
"""
# A step that runs as stock mrjob imports it before any code of ours.
_MRJOB_ON_ANY_PYTHON = "\nfrom mrjob_lelb._mrjob.compat import import_mrjob as _fix\n\n_fix()\n"


class Bundle:
    """A zip or a directory that Python can run, with a spec's file and `mapper` or `reducer` as arguments."""

    def __init__(self, runner: CommandRunner, ships_job: bool, entry: str) -> None:
        """`entry` is the module whose `serve` runs a task."""
        self._runner = runner
        self._ships_job = ships_job
        self._main = _MAIN.format(entry=entry)

    def write_zip(self, path: str, spec: Spec | str | None) -> None:
        """`spec` tells which store the tasks need a client for. The store's URI will do."""
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
            bundle.writestr("__main__.py", self._main)
            for name, member in self._members(spec).items():
                for module in _modules_in(member):
                    inside = (name / module.relative_to(member)).as_posix()
                    ending = _MRJOB_ON_ANY_PYTHON if inside == "mrjob/__init__.py" else ""
                    bundle.writestr(inside, module.read_bytes() + ending.encode())

    def write_links(self, directory: str, spec: Spec) -> None:
        """The same for this machine, where links let Python use its compiled files."""
        os.mkdir(directory)
        Path(directory, "__main__.py").write_text(self._main)
        try:
            for name, member in self._members(spec).items():
                Path(directory, name).symlink_to(member)
        except (OSError, NotImplementedError):  # a file system without links; Python runs a zip by any name
            shutil.rmtree(directory)
            self.write_zip(directory, spec)

    def offer_to_stock_steps(self) -> None:
        self._runner.stock_bundle = f"{self._runner.local_scratch}/mrjob.zip"
        self.write_zip(self._runner.stock_bundle, None)

    def _members(self, spec: Spec | str | None) -> dict[str, Path]:
        """Top-level modules and packages, by the name that they have in the bundle."""
        names = ["mrjob_lelb"]
        if self._ships_job and self._runner.option("bootstrap_mrjob") is not False:
            names.append("mrjob")
        if is_redis((spec.shuffle.store if isinstance(spec, Spec) else spec) or ""):
            names += ["redis", "async_timeout"]
        found: list[Any] = [module for module in map(importlib.util.find_spec, names) if module]
        members = {module.name: Path(module.origin).parent for module in found}
        siblings = siblings_of(Path(self._runner.script).resolve()) if self._ships_job else {}
        return {**siblings, **members}


def siblings_of(script: Path) -> dict[str, Path]:
    """The modules and packages beside a script that it imports, directly or through each other."""
    found: dict[str, Path] = {}
    unread = [script]
    if package := _package_around(script):
        found[package.name] = package
    while unread:
        for name in filter(None, _imported_by(unread.pop())):
            for member in (script.parent / f"{name}.py", script.parent / name):
                if member.name not in found and member != script and (modules := _modules_in(member)):
                    found[member.name] = member
                    unread += modules
    return found


def _package_around(script: Path) -> Path | None:
    """The top of the package that a script is part of, if it imports from that."""
    top = script.parent
    while (top.parent / "__init__.py").exists() and top != top.parent:
        top = top.parent
    imported = set(_imported_by(script))
    uses_it = "" in imported or (top.name in imported and (top / "__init__.py").exists())
    return top if uses_it and top.name not in ("mrjob", "mrjob_lelb") else None


def _modules_in(member: Path) -> list[Path]:
    return (
        sorted(member.rglob("*.py"))
        if member.is_dir()
        else [member] * (member.suffix == ".py" and member.exists())
    )


def _imported_by(module: Path) -> Iterable[str]:
    """Top-level names, and "" for a relative import."""
    try:
        tree = ast.parse(module.read_bytes())
    except (SyntaxError, OSError):  # Python says so if the job really imports it
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "" if node.level else str(node.module).partition(".")[0]
