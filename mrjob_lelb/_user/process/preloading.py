"""Importing modules in a process that jobs' processes are forked from, so that none of them has to.

What to import is learnt from a job's process that has ended: see `import_watch`.
"""

from __future__ import annotations

import atexit
import contextlib
import importlib
import marshal
import os
import sys
import tempfile
from typing import IO, Any, Callable, Iterator, Sequence

from mrjob_lelb._user.process.import_watch import Functions, ImportWatch, Library, loaded_functions

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_NEVER_AHEAD = ("multiprocessing", "concurrent", "logging", "this")  # they have state, or act when imported


class Preloader:
    """The modules that this process imports on behalf of its children.

    One for each process, since its modules are. A fork goes on with a copy.
    """

    def __init__(self) -> None:
        self._modules: Sequence[str] = ()
        self._libraries: Sequence[Library] = ()
        self._exit_handlers: list[Callable[[], Any]] = []
        self._variables: dict[str, str] = {}  # that the libraries have set
        self._lessons: IO[bytes] | None = None  # from tasks, to the process that they are forked from
        self._heard = 0
        self._has_torch = False
        self._functions: Functions = {}

    def learn(self, modules: Sequence[str], libraries: Sequence[Library], outlives_task: bool) -> None:
        """What a job imports after its start may depend on its phase, and so serves only this task."""
        at_start = [library for library in libraries if library.at_start]
        self._modules, self._libraries = modules, at_start if outlives_task else libraries
        if self._lessons and (modules or at_start):
            self._lessons.write(marshal.dumps((list(modules), [tuple(library) for library in at_start])))

    def hear_from_tasks(self) -> None:
        """Learn what the tasks forked from this process have."""
        if not self._lessons:
            self._lessons = tempfile.TemporaryFile("ab+", buffering=0)  # noqa: SIM115 - for the process's life
        descriptor = self._lessons.fileno()
        if unheard := os.pread(descriptor, os.fstat(descriptor).st_size - self._heard, self._heard):
            self._heard += len(unheard)
            self._modules, libraries = marshal.loads(unheard)  # the first; a later task says what it lacks
            self._libraries = [Library(*library) for library in libraries]

    def import_learnt(self) -> None:
        libraries, modules, self._libraries, self._modules = self._libraries, self._modules, (), ()
        with contextlib.suppress(Exception):  # the job's process imports the rest, and reports any error
            for library in libraries:
                if library.name not in sys.modules:
                    with self._as_in_the_job(library):
                        importlib.import_module(library.name)
                    self._has_torch = "torch" in sys.modules
        for name in modules:
            with contextlib.suppress(Exception):
                importlib.import_module(name)
        if libraries or not self._functions:
            self._functions = loaded_functions()

    def hand_over(self, own: str) -> ImportWatch:
        """In the process of the job with that package: make the libraries its own, and watch for more."""
        os.environ.update(self._variables)
        for handler in self._exit_handlers:
            atexit.register(handler)
        numpys = sys.modules.get("numpy.random")
        if numpys and getattr(numpys.mtrand._rand._bit_generator, "_seed_seq", None) is not None:
            numpys.set_state(numpys.RandomState().get_state())  # unlike `seed()`, this leaves it "unseeded"
        if self._has_torch:  # it seeds itself in C++, where no watch sees it
            sys.modules["torch"].default_generator.seed()
        return ImportWatch(own, self._functions)

    @contextlib.contextmanager
    def _as_in_the_job(self, library: Library) -> Iterator[None]:
        def keep(function: Callable[..., Any], *args: Any, **keywords: Any) -> Callable[..., Any]:
            if vars(atexit)["register"] is not keep:  # the library has kept us, and calls us in the job
                return register(function, *args, **keywords)
            self._exit_handlers.append(lambda: function(*args, **keywords))
            return function

        environment, directory, register = dict(os.environ), os.getcwd(), atexit.register
        os.chdir(library.directory)
        _set_environment(library.environment)
        vars(atexit)["register"] = keep
        try:
            yield
            self._variables.update(os.environ.items() - library.environment.items())
        finally:
            vars(atexit)["register"] = register
            _set_environment(environment)
            os.chdir(directory)


def _set_environment(variables: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)


def standard_modules(count_before: int) -> list[str]:
    """Of the modules after the first `count_before`, Python's and ours, such as the one with LELBJob."""
    found = []
    for name in list(sys.modules)[count_before:] if len(sys.modules) > count_before else ():
        file = str(vars(sys.modules[name]).get("__file__")) if type(sys.modules[name]) is type(sys) else ""
        standard = file.startswith(_STANDARD_LIBRARY) and "-packages" not in file
        top = name.partition(".")[0]
        if (standard and top not in _NEVER_AHEAD) or top == "mrjob_lelb":
            found.append(name)
    return found


preloader = Preloader()
