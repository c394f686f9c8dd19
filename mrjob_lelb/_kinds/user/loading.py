"""Loading a user's job, and showing its errors without our frames."""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, NamedTuple, Sequence

from mrjob_lelb._mrjob.compat import import_mrjob


class UserJob(NamedTuple):
    """How a task finds and starts the job."""

    script: str  # in the task's working directory
    origin: str  # where the user keeps it, for tracebacks
    class_name: str
    args: Sequence[str]
    rows: str | None = None  # the job's declaration: "per_key" or "per_value"


def load_script(path: str) -> ModuleType:
    """Import a job's file with its siblings in reach, as `python FILE` has them."""
    import_mrjob()
    from mrjob.job import MRJob

    path = os.path.abspath(path)
    name = os.path.splitext(os.path.basename(path))[0]
    if getattr(sys.modules.get(name), "__file__", path) != path or name in sys.builtin_module_names:
        name = f"job_{name}"
    spec: Any = importlib.util.spec_from_loader(name, SourceFileLoader(name, path))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if os.path.dirname(path) not in sys.path:
        sys.path.insert(0, os.path.dirname(path))
    run = vars(MRJob)["run"]
    MRJob.run = classmethod(lambda cls: None)  # a script may call it with no `__main__` guard
    try:
        # Compiled here, so that no __pycache__ is left beside the user's file.
        exec(compile(spec.loader.get_data(path), path, "exec", dont_inherit=True), vars(module))
    finally:
        MRJob.run = run
    return module
