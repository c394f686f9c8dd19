"""Whether a job carries state from row to row, found by comparing its data before and after.

The plain data of the instance, its classes, its modules and their closures is digested. A library's object,
such as a loaded model, counts as unchanged while it is the same object. An iterator, a random generator and
an open file cannot be compared, and always count as state.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import io
import os
import pickle
import random
import sys
import time
import types
import zlib
from collections import abc, deque
from typing import Any, Iterable, Iterator

from mrjob_lelb._user.loading.isolation import is_users_module

_LEAST_SECONDS = 0.5
_NUMPYS_GENERATORS = ("Generator", "RandomState")
_unseeded = [random.getstate()]
# Python seeds the generator anew in each child, before this runs.
os.register_at_fork(after_in_child=lambda: _unseeded.__setitem__(0, random.getstate()))


class JobState:
    """The job's data as it is now."""

    def __init__(self, job: Any, set_up_seconds: float) -> None:
        self._job = job
        self._seeded = _seeded_generators()
        self._kept: list[Any] = []  # objects that are known by their id, which no other may get
        # Comparing should cost no more than the job's own set-up has.
        self._seconds = max(set_up_seconds, _LEAST_SECONDS)
        self._too_large = ""
        self._digests = self._digest_all(self._seconds)

    def change(self) -> str | None:
        """The name of something that is state, or has changed since."""
        before, now = self._digests, {} if self._too_large else self._digest_all(4 * self._seconds)
        if self._too_large:
            return f"{self._too_large}, or has too many objects there to tell"
        changed = (
            name for name in {**before, **now} if now.get(name) is None or now[name] != before.get(name)
        )
        return next(changed, None)

    def _digest_all(self, seconds: float) -> dict[str, int | None]:
        modules = {name: module for name, module in list(sys.modules.items()) if is_users_module(module)}
        modules.pop("__mp_main__", None)  # multiprocessing's name for whatever started the task
        own = type(self._job).__module__
        modules.update({own: sys.modules[own]} if own in sys.modules else {})
        classes = [kind for kind in type(self._job).__mro__ if kind.__module__ in modules]
        named = [("self.", self._job), *((f"{kind.__name__}.", kind) for kind in classes)]
        named += [("" if name == own else f"{name}.", module) for name, module in modules.items()]
        digester = _Digester(modules, [holder for _, holder in named], self._kept, seconds)
        digests = {}
        for prefix, holder in named:
            for name, value in _data_of(holder):
                digests[prefix + name] = digester.digest(value)
                if digester.is_late:
                    self._too_large = prefix + name
                    return digests
        return {**digests, **{name: digester.digest(state()) for name, state in self._seeded.items()}}


class _Checksum:
    """A file that keeps only the checksum of what is written to it."""

    value = 0

    def write(self, data: Any) -> None:
        self.value = zlib.crc32(data, self.value)


class _Digester(pickle.Pickler):
    """The pickler walks Python's containers at the speed of C, cycles included. Nothing is ever unpickled."""

    def __init__(
        self, users_modules: Iterable[str], digested_apart: list[Any], kept: list[Any], seconds: float
    ) -> None:
        self._checksum = _Checksum()
        super().__init__(self._checksum, protocol=4)
        self._users_modules = set(users_modules)
        self._apart = set(map(id, digested_apart))
        self._kept = kept
        self._due = time.thread_time() + seconds
        self.is_late = False

    def digest(self, value: Any) -> int | None:
        """None for what cannot be compared."""
        self._checksum.value = 0
        self.clear_memo()
        try:
            self.dump(value)
        except Exception:  # it is state by nature, is nested too deeply, or changes at this moment
            return None
        return self._checksum.value

    def reducer_override(self, value: Any) -> Any:
        if time.thread_time() > self._due:
            self.is_late = True
            raise pickle.PicklingError
        return NotImplemented if value is list else (list, (), None, iter(self._parts_of(value)))

    def _parts_of(self, value: Any) -> list[Any]:
        kind = type(value)
        library = str(kind.__module__).partition(".")[0]
        if id(value) in self._apart or library == "mrjob_lelb" or _is_standard_stream(value):
            return []
        if _is_state_by_nature(value, library):
            raise pickle.PicklingError
        if kind is types.MethodType:
            return [value.__func__, value.__self__]
        if kind in (staticmethod, classmethod):
            return [value.__func__]
        if kind is functools.partial:
            return [value.func, value.args, value.keywords]
        if kind is types.FunctionType and value.__module__ in self._users_modules:
            return [*_closure_of(value), value.__defaults__, value.__kwdefaults__, vars(value)]
        parts = _items_of(value)
        home = value.__module__ if issubclass(kind, type) else kind.__module__
        if home in self._users_modules or kind in (types.SimpleNamespace, argparse.Namespace):
            return [*parts, *_data_of(value)]
        if not parts:
            self._kept.append(value)
        return parts or [id(value)]


def _data_of(holder: Any) -> list[tuple[str, Any]]:
    """Its attributes, without those that Python itself keeps, such as its warnings' registry."""
    slots = [name for kind in type(holder).__mro__ for name in vars(kind).get("__slots__", ())]
    found = {**{name: getattr(holder, name, None) for name in slots}, **getattr(holder, "__dict__", {})}
    return [(name, value) for name, value in found.items() if not str(name).startswith("__")]


def _items_of(value: Any) -> list[Any]:
    """Of a container that the pickler does not walk by itself, such as a Counter or an array."""
    if issubclass(type(value), dict):
        return [dict(dict.items(value))]
    if issubclass(type(value), (list, tuple, set, frozenset, deque)):
        return [list(value)]
    with contextlib.suppress(TypeError, ValueError, BufferError), memoryview(value) as buffer:
        return [zlib.crc32(buffer)]
    return []


def _closure_of(function: Any) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # its variable is not set
            yield cell.cell_contents


def _is_standard_stream(value: Any) -> bool:
    return any(value is stream for stream in (sys.stdin, sys.stdout, sys.stderr))


def _is_state_by_nature(value: Any, library: str) -> bool:
    if issubclass(type(value), io.IOBase):
        return not value.closed
    is_numpys = library == "numpy" and type(value).__name__ in _NUMPYS_GENERATORS
    return is_numpys or issubclass(type(value), (abc.Iterator, random.Random))


def _seeded_generators() -> dict[str, Any]:
    """The shared generators that the job has seeded. What an unseeded one gives is chance in any order."""
    found: dict[str, Any] = {}
    if random.getstate() != _unseeded[0]:
        found["the seeded random generator"] = random.getstate
    numpys = sys.modules.get("numpy.random")
    if numpys and getattr(numpys.mtrand._rand._bit_generator, "_seed_seq", None) is None:
        found["numpy's seeded random generator"] = numpys.get_state
    return found
