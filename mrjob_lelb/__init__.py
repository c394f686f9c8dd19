"""Balanced, locality-aware Hadoop Streaming jobs on mrjob.

The names in `__all__` and the modules `jobs` and `spark` are public.
All that starts with an underscore may change.
"""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from mrjob_lelb._api.adopt import LELBJob
    from mrjob_lelb._api.commands import apply, explain, group, join, plan, run, sample, sort, wordcount
    from mrjob_lelb._api.result import Result
    from mrjob_lelb._core.errors import LELBError, UsageError
    from mrjob_lelb._core.options import Options
    from mrjob_lelb._user.splitting import pairwise, splittable

__all__ = [
    "LELBError",
    "LELBJob",
    "Options",
    "Result",
    "UsageError",
    "apply",
    "explain",
    "group",
    "join",
    "pairwise",
    "plan",
    "run",
    "sample",
    "sort",
    "splittable",
    "wordcount",
]

_MODULES = ("jobs", "spark")
_HOMES = {
    "LELBJob": "_api.adopt",
    "Result": "_api.result",
    "LELBError": "_core.errors",
    "UsageError": "_core.errors",
    "Options": "_core.options",
    "pairwise": "_user.splitting",
    "splittable": "_user.splitting",
}


def __getattr__(name: str) -> _typing.Any:
    """Load on first use: tasks import this package on workers that have nothing but python3."""
    if name in _MODULES:
        return _importlib.import_module(f"{__name__}.{name}")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_importlib.import_module(f"{__name__}.{_HOMES.get(name, '_api.commands')}"), name)


def __dir__() -> _typing.List[str]:
    return [*__all__, *_MODULES]
