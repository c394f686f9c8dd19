"""Loading a user's job, and showing its errors without our frames."""

from __future__ import annotations

import importlib.util
import os
import sys
import traceback
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from mrjob_lelb._mrjob.compat import import_mrjob

_OURS = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep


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


def users_traceback(error: BaseException, script: str = "") -> str:
    """`script` is where the user keeps the file that a task ran a copy of."""
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith(_OURS)]
    text = "".join(shown.format()).rstrip()
    return text.replace(os.path.abspath(os.path.basename(script)), script) if script else text
