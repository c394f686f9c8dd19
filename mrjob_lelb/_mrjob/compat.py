"""Lets mrjob 0.7.4 import on any worker's Python: 3.12 dropped distutils, and 3.13 pipes."""

from __future__ import annotations

import importlib
import importlib.util
import shlex
import shutil
import sys
import types
from typing import Any


def import_mrjob() -> None:
    if sys.version_info >= (3, 13):
        sys.modules.setdefault("pipes", _module("pipes", quote=shlex.quote))
    if "distutils" in sys.modules or "mrjob.compat" in sys.modules:
        return
    # Stand-ins on older Pythons too, where setuptools' distutils takes longer to load than a small job runs.
    stand_ins = [
        _module("distutils"),
        _module("distutils.spawn", find_executable=lambda name, path=None: shutil.which(name, path=path)),
        _module("distutils.version", LooseVersion=_version_numbers),
    ]
    sys.modules.update({module.__name__: module for module in stand_ins})
    try:
        importlib.import_module("mrjob.util")
        importlib.import_module("mrjob.compat")
    finally:
        for module in stand_ins:
            del sys.modules[module.__name__]


def import_bin() -> None:
    """`mrjob.bin` imports pyspark, which takes longer than a small job, only to learn where it is."""
    import_mrjob()
    if "pyspark" in sys.modules or "mrjob.bin" in sys.modules:
        return
    found = importlib.util.find_spec("pyspark")
    if found:
        sys.modules["pyspark"] = _module("pyspark", __file__=found.origin)
    try:
        importlib.import_module("mrjob.bin")
    finally:
        sys.modules.pop("pyspark", None)


def _module(name: str, **members: Any) -> types.ModuleType:
    module = types.ModuleType(name)
    vars(module).update(members)
    return module


def _version_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, "".join(c if c.isdigit() else " " for c in version).split()))
