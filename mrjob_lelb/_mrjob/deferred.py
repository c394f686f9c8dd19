"""Importing mrjob without the libraries that it loads at once and seldom uses: a fifth of a small run."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import types
from typing import Any, Callable

from mrjob_lelb._mrjob.compat import import_bin

# mrjob takes these by name, and uses the others as modules.
_FUNCTIONS = {"urllib.request": ("pathname2url", "urlopen"), "multiprocessing": ("cpu_count", "Pool")}
_MODULES = ("yaml", "tarfile")


def import_mrjob_lightly() -> None:
    """Only where no user's code will run: a job may count on what mrjob has imported for it."""
    wanted = [name for name in _MODULES if importlib.util.find_spec(name)]
    stand_ins: dict[str, types.ModuleType] = {name: _Deferred(name) for name in wanted}
    for name, functions in _FUNCTIONS.items():
        stand_ins[name] = types.ModuleType(name)
        vars(stand_ins[name]).update({function: _deferred(name, function) for function in functions})
    stand_ins = {name: module for name, module in stand_ins.items() if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        import_bin()
        for name in ("mrjob.job", "mrjob.local"):
            importlib.import_module(name)
    finally:
        for name in stand_ins:
            del sys.modules[name]


class _Deferred(types.ModuleType):
    """Loads the real module when a member is asked for."""

    def __getattr__(self, member: str) -> Any:
        if sys.modules.get(self.__name__) is self:  # the import system is looking it over
            raise AttributeError(member)
        return getattr(importlib.import_module(self.__name__), member)


def _deferred(module: str, function: str) -> Callable[..., Any]:
    return lambda *args, **keywords: getattr(importlib.import_module(module), function)(*args, **keywords)
