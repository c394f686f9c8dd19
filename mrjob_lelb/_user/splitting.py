"""`@splittable` and `@pairwise`: a reducer's declarations that the work of one key may be shared."""

from __future__ import annotations

import functools
import itertools
from typing import Any, Callable, Iterable, Iterator, List, NamedTuple, Optional, Tuple, TypeVar, cast

Pair = Tuple[Any, Any]
Merge = Callable[[Any, List[List[Pair]]], Optional[Iterable[Pair]]]
Reducer = TypeVar("Reducer", bound=Callable[..., Any])


class Splitting(NamedTuple):
    """A declaration. `whole` reduces a key that is not split, and `piece` is the function as written."""

    whole: Callable[..., Any]
    piece: Callable[..., Any]
    shared: Callable[[Any], bool] | None
    merge: Merge | None
    is_pairwise: bool = False  # `piece` takes the key and two values


def pairwise(compare: Callable[..., Any]) -> Callable[..., Any]:
    """Make a reducer that calls `compare(self, key, left, right)` once for each pair of a key's values.

    `left` is the earlier of the two. A key with many values is then shared among several workers. Under
    stock mrjob it is an ordinary reducer, which holds a key's values in memory.
    """

    @functools.wraps(compare)
    def whole(*arguments: Any) -> Iterator[Pair]:
        *job_and_key, values = arguments  # a step's reducer need not be a method
        for left, right in itertools.combinations(values, 2):
            yield from compare(*job_and_key, left, right) or ()

    vars(whole)["_lelb_splitting"] = Splitting(whole, compare, None, None, is_pairwise=True)
    return whole


def splittable(
    *misused: Any, shared: Callable[[Any], bool] | None = None, merge: Merge | None = None
) -> Callable[[Reducer], Reducer]:
    """Let a key that is too heavy for one reducer be split among several.

    By default the pieces' outputs are simply put together. Values for which `shared(value)` is true go to
    every piece, as the small side of a join must. `merge(key, outputs)` gets each piece's list of output
    pairs and yields the final ones. It runs for every key, so the job means the same under stock mrjob.
    """
    if misused:
        raise TypeError("write @splittable(), @splittable(shared=...) or @splittable(merge=...)")
    shared, merge = _plain(shared), _plain(merge)
    for name, given in (("shared", shared), ("merge", merge)):
        if given is not None and not callable(given):
            raise TypeError(f"@splittable({name}=...) takes a function, not {given!r}")

    def declare(reducer: Reducer) -> Reducer:
        @functools.wraps(reducer)
        def whole(*arguments: Any) -> Any:
            pairs = reducer(*arguments)
            if merge is None:
                return pairs
            *job, key, _ = arguments  # a step's reducer need not be a method
            return _merged_alone(merge, key, pairs, internal_protocol(job[0] if job else None))

        vars(whole)["_lelb_splitting"] = Splitting(whole, reducer, shared, merge)
        return cast(Reducer, whole)

    return declare


def splitting_of(reducer: Any) -> Splitting | None:
    """The declaration of a step's reducer, with `piece` bound to the job as `reducer` is."""
    function = getattr(reducer, "__func__", reducer)
    declared: Splitting | None = getattr(function, "_lelb_splitting", None)
    if declared is None or declared.whole is not function:  # a decorator around ours copies the attribute
        return None
    if function is reducer:
        return declared
    return declared._replace(whole=reducer, piece=functools.partial(declared.piece, reducer.__self__))


def internal_protocol(job: Any) -> Any:
    """What carries a piece's outputs to `merge`."""
    if job is not None:
        return job.internal_protocol()
    from mrjob.protocol import JSONProtocol

    return JSONProtocol()


def _plain(function: Any) -> Any:
    """In a class's body, a static method is not callable before Python 3.10."""
    return function.__func__ if isinstance(function, staticmethod) else function


def _merged_alone(merge: Merge, key: Any, pairs: Iterable[Pair] | None, protocol: Any) -> Iterator[Pair]:
    outputs = [tuple(protocol.read(protocol.write(*pair))) for pair in pairs or ()]
    yield from merge(key, [cast(List[Pair], outputs)]) or ()
