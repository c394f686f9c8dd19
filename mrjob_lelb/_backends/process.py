"""What a task may do to a process that it has to itself, and that the engine never does."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from typing import Any, BinaryIO, Iterator

from mrjob_lelb._core.registry import load
from mrjob_lelb._engine.spec import Spec

# pyarrow loads these where it finds them, which takes longer than a small job.
_UNUSED_BY_OUR_KERNELS = ("numpy", "pandas", "pyarrow.dataset")
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for mallopt


def take_over(spec: Spec) -> BinaryIO:
    """Tune the process, and return its real standard output. A stray print then goes to stderr."""
    stdout = os.fdopen(os.dup(1), "wb", buffering=1 << 16)
    os.dup2(2, 1)
    _keep_freed_memory()
    gc.set_threshold(50_000)  # a buffer is many small lists, and none of them is garbage
    try:
        load(spec.code.kernel)
    except ModuleNotFoundError as error:
        raise SystemExit(
            f"this job needs {error.name}, which {sys.executable} on the workers lacks; "
            "name it in --requirements, or name another Python with --python-bin"
        ) from None
    if not spec.users_code:
        sys.meta_path.insert(0, _HideUnusedModules)
    return stdout


@contextlib.contextmanager
def without_unused_modules() -> Iterator[None]:
    """pyarrow, if first loaded in here, lacks them for good. Other code can have them again afterwards."""
    sys.meta_path.insert(0, _HideUnusedModules)
    try:
        yield
    finally:
        sys.meta_path.remove(_HideUnusedModules)


def task_setting(*names: str) -> str:
    """A job property, under the first of its names that Streaming has put in the environment."""
    return next(filter(None, (os.environ.get(name.replace(".", "_")) for name in names)))


def attempt_and_output() -> tuple[str, str]:
    return (
        task_setting("mapreduce.task.attempt.id", "mapred.task.id"),
        task_setting("mapreduce.task.output.dir", "mapred.work.output.dir"),
    )


class _HideUnusedModules:
    """An import hook. To Cython's code, None in `sys.modules` is a module and not an error."""

    @staticmethod
    def find_spec(name: str, *_: Any, **__: Any) -> None:
        version = getattr(sys.modules.get("pyarrow"), "__version__", None) or "18"
        needed = name == "numpy" and int(version.partition(".")[0]) < 18  # it sets that before it needs numpy
        plans_exactly = "highspy" in sys.modules
        if name in _UNUSED_BY_OUR_KERNELS and not (needed or plans_exactly):
            raise ModuleNotFoundError(f"{name} is not loaded in a task", name=name)


def _keep_freed_memory() -> None:
    """glibc would hand every batch's buffer back to the kernel, and fault it in again for the next."""
    with contextlib.suppress(ImportError, AttributeError):  # not every Python has ctypes, or glibc
        import ctypes

        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 32 << 20)
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 8 << 20)
