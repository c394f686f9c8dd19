"""Undoing what loading a job's script does to the driver's process, such as its imports."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import sysconfig
from pathlib import Path
from types import ModuleType
from typing import Any, Iterator

from mrjob_lelb._user.settings import Script

_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep


@contextlib.contextmanager
def kept_apart(script: Script) -> Iterator[None]:
    """The job gets its own helpers, even if this process has others by their names, and leaves none."""
    beside = {Path(name).stem for folder in script.import_path for name in os.listdir(folder)}
    path, modules, directory, environment = list(sys.path), dict(sys.modules), os.getcwd(), dict(os.environ)
    for name, module in modules.items():
        top = name.partition(".")[0]
        if top not in beside or name == "__main__" or not is_users_module(module):
            continue
        file = os.path.realpath(getattr(module, "__file__", None) or os.devnull)
        if not any(file.startswith(os.path.join(folder, top)) for folder in script.import_path):
            del sys.modules[name]
    sys.path[:0] = script.import_path
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for name in [name for name, module in list(sys.modules.items()) if is_users_module(module)]:
            if modules.get(name) is not sys.modules[name]:
                del sys.modules[name]
        sys.modules.update(modules)
        sys.path[:] = path
        os.chdir(directory)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


def is_users_module(module: Any) -> bool:
    """Whether it is Python source that is neither installed nor ours, and so safe to import a second time."""
    if not issubclass(type(module), ModuleType):
        return False
    about = object.__getattribute__(module, "__dict__")  # a lazy module would load at any other look
    if str(about.get("__name__")).partition(".")[0] in ("mrjob", "mrjob_lelb"):
        return False
    place = str(about.get("__file__") or next(iter(getattr(about.get("__path__"), "_path", ())), ""))
    installed = "-packages" in place or place.startswith(_STANDARD_LIBRARY)
    return bool(place) and not installed and not place.endswith((".so", ".pyd"))
