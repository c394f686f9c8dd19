"""Watching a job import its libraries, to learn which of them could have been imported before it started.

A forked copy of a library is as good as a new one only if nothing that the job did could have shaped the
import, and if the import left nothing that a fork loses or shares: a thread, an open file, a random draw.
The watch ends at the first library of which that is not so, since later ones may depend on it.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import random
import sys
import threading
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, Callable, Dict, Iterator, NamedTuple, Tuple

from mrjob_lelb._core.children import fork
from mrjob_lelb._user.loading.isolation import is_users_module

Functions = Dict[Tuple[str, str], int]  # the id of each, by its module and its name

_OF_ONE_TASK = ("mapred", "map_input")  # how Hadoop's variables start
_ALLOCATORS_THREAD = "jemalloc_bg_thd"  # pyarrow's and polars'; a child does without it


class Library(NamedTuple):
    """An installed module, and the surroundings in which a job imported it."""

    name: str
    environment: dict[str, str]
    directory: str
    at_start: bool  # before the job was made, and so in every phase and step alike


class ImportWatch:
    """Records the libraries that a job imports, for as long as each is safe to import before a fork.

    In the job's process. `own` names the job's package, which may be installed too.
    """

    def __init__(self, own: str, functions: Functions) -> None:
        self.libraries: list[Library] = []
        self.at_start = True
        self._own = {own.partition(".")[0], "mrjob", "mrjob_lelb"}
        self._surroundings = _surroundings()
        self._functions = functions
        self._is_watching = os.path.isdir("/proc/self/task")
        # Every way of importing calls this for a module that is not loaded yet. No public hook sees it end.
        machinery = sys.modules["importlib._bootstrap"]
        self._load = machinery._find_and_load
        vars(machinery)["_find_and_load"] = self._import

    def _import(self, name: str, *more: Any) -> Any:
        if not self._is_watching or name in sys.modules or not self._is_installed(name.partition(".")[0]):
            return self._load(name, *more)
        self._is_watching = False
        if threading.current_thread() is not threading.main_thread() or self._job_has_interfered():
            return self._load(name, *more)
        library = Library(name, dict(os.environ), os.getcwd(), self.at_start)
        modules, holdings = set(sys.modules), _holdings()
        with _noting_what_differs_by_task() as noted:
            module = self._load(name, *more)
        imports_the_job = any(is_users_module(sys.modules[new]) for new in sys.modules.keys() - modules)
        if not noted and not imports_the_job and _holds_no_more_than(holdings):
            self.libraries.append(library)
            self._surroundings, self._functions, self._is_watching = _surroundings(), loaded_functions(), True
        return module

    def _is_installed(self, top: str) -> bool:
        if top in self._own:
            return False
        spec = (
            getattr(sys.modules[top], "__spec__", None)
            if top in sys.modules
            else importlib.util.find_spec(top)
        )
        return spec is not None and "-packages" in str(spec.origin or spec.submodule_search_locations)

    def _job_has_interfered(self) -> bool:
        """As by setting a variable, or by patching modules as gevent does."""
        now = loaded_functions()
        patched = any(now.get(name) != function for name, function in self._functions.items())
        return patched or _surroundings() != self._surroundings


def _surroundings() -> tuple[dict[bytes, bytes], list[str]]:
    return dict(os.environb), [entry for entry in sys.path if "-packages" in str(entry)]


def loaded_functions() -> Functions:
    """Those of Python and of the libraries."""
    return {
        (name, attribute): id(value)
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and not name.startswith(("mrjob", "__m"))
        and not is_users_module(module)
        for attribute, value in vars(module).items()
        if callable(value) and attribute != "_find_and_load"
    }


def _holdings() -> set[tuple[str, str]]:
    """This process's threads and open files."""
    found = set()
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError):  # it has ended
            if Path(f"/proc/self/task/{thread}/comm").read_text().strip() != _ALLOCATORS_THREAD:
                found.add(("thread", thread))
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # it was the listing's own
            found.add((descriptor, os.readlink(f"/proc/self/fd/{descriptor}")))
    return found


def _holds_no_more_than(before: set[tuple[str, str]]) -> bool:
    """A pool that is made for forks, as that of numpy's OpenBLAS is, ends its threads at one."""
    if _holdings() <= before:
        return True
    child = fork()
    if not child:
        os._exit(0)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(child, 0)
    return _holdings() <= before


@contextlib.contextmanager
def _noting_what_differs_by_task() -> Iterator[list[str]]:
    """Yield a list, which gets the modules that draw on chance or read a task's own variables."""
    noted: list[str] = []

    def noting(function: Callable[..., Any], applies: Callable[..., bool]) -> Callable[..., Any]:
        def noted_call(*args: Any, **keywords: Any) -> Any:
            if applies(*args) and (module := _library_being_imported(sys._getframe())):
                noted.append(module)
            return function(*args, **keywords)

        return noted_call

    watched: list[tuple[Any, str, Callable[..., bool]]] = [
        (os, "urandom", lambda *_: True),
        (random, "_urandom", lambda *_: True),  # for `secrets`, and so for numpy's generators
        (random.Random, "seed", lambda _, seed=None, *__: seed is None),
        (type(os.environ), "__getitem__", lambda _, name: str(name).startswith(_OF_ONE_TASK)),
    ]
    originals = [getattr(holder, name) for holder, name, _ in watched]
    shared_generator, numpys_generator = random.getstate(), _numpys_generator()
    for (holder, name, applies), original in zip(watched, originals):
        setattr(holder, name, noting(original, applies))
    try:
        yield noted
    finally:
        for (holder, name, _), original in zip(watched, originals):
            setattr(holder, name, original)
    if random.getstate() != shared_generator or _numpys_generator() != numpys_generator:
        noted.append("a shared generator was seeded or drawn from")


def _numpys_generator() -> tuple[bool, int]:
    """Whether it has been seeded, and how far it has been drawn from."""
    numpys = sys.modules.get("numpy.random")
    if not numpys:
        return False, 623  # as a new one has it
    return getattr(numpys.mtrand._rand._bit_generator, "_seed_seq", None) is None, numpys.get_state()[2]


def _library_being_imported(frame: FrameType | None) -> str | None:
    """None for Python's own modules, which are made for forks, and for `numpy.random`, which we reseed."""
    while frame and frame.f_code.co_name != "_load_unlocked":
        frame = frame.f_back
    spec = frame.f_locals["spec"] if frame else None
    is_library = spec and "-packages" in str(spec.origin) and not spec.name.startswith("numpy.random")
    return str(spec.name) if spec and is_library else None
