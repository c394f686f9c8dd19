"""Work on a whole plan, done once for all the reducers of a process. Repeated, it would be quadratic."""

from __future__ import annotations

import functools
import weakref
from typing import Callable, TypeVar

from mrjob_lelb._engine.spec import Spec

T = TypeVar("T")


def once_per_spec(function: Callable[[Spec], T]) -> Callable[[Spec], T]:
    """The result is kept while the spec lives, so it must not refer to the spec, and none may change it."""
    results: dict[int, T] = {}

    @functools.wraps(function)
    def remembered(spec: Spec) -> T:
        if id(spec) not in results:
            results[id(spec)] = function(spec)
            weakref.finalize(spec, results.pop, id(spec), None)
        return results[id(spec)]

    return remembered
