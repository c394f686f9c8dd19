"""Whether two results of a trial are the same, but for the rounding of floats and the order of things."""

from __future__ import annotations

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import cached_property
from itertools import chain, islice
from typing import Any, Iterable, Iterator, Sequence

_FLOAT = r"-?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]\d+)"
_SHOWN = 200  # characters of a result


class Failed(str):
    """What a trial gave when the job's code raised."""


def plain(value: Any) -> Any:
    """A copy that has only built-in types, and can so leave a child. The job may change the value later."""
    if type(value) in (str, bytes, int, float, bool, type(None)):
        return value
    if isinstance(value, dict):
        return {name if type(name) in (str, int) else repr(name): plain(item) for name, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return tuple(map(plain, value)) if isinstance(value, tuple) else list(map(plain, value))
    if isinstance(value, float):  # such as numpy's
        return float(value)
    return repr(value) if " at 0x" not in repr(value) else plain(getattr(value, "__dict__", None))


class Tolerance:
    """How far rounding may move a result that comes from these values."""

    def __init__(self, values: Iterable[Any], count: int) -> None:
        """The `count` values are read only if two numbers differ."""
        self._values, self._count = values, count

    @cached_property
    def _texts(self) -> list[str]:
        return [text for value in self._values for text in re.findall(rf"{_FLOAT}|-?\d{{1,30}}", repr(value))]

    @cached_property
    def _numbers(self) -> list[float]:
        return sorted(filter(math.isfinite, map(float, self._texts)))

    @cached_property
    def of_a_sum(self) -> float:
        """That is relative to the terms: the sum itself may be zero."""
        floats = (abs(float(text)) for text in self._texts if re.fullmatch(_FLOAT, text))
        return 1e-12 * sum(filter(math.isfinite, floats))

    def allows(self, one: float, other: float) -> bool:
        if one == other or (one != one and other != other):
            return True
        if not math.isclose(one, other, rel_tol=1e-6, abs_tol=max(self.of_a_sum, 1e-9)):
            return False
        # A mean of large values that are close, such as timestamps, can be wrong only by their spread.
        numbers, reach = self._numbers, abs(one) / 100
        near = numbers[bisect_left(numbers, one - reach) : bisect_right(numbers, one + reach)]
        if not near or near[0] == near[-1] or not near[0] <= one <= near[-1]:
            return True
        rounding = abs(one) * max(1e-13, 1e-15 * self._count)
        return abs(one - other) <= max((near[-1] - near[0]) / 1000, rounding)


def alike(one: Any, other: Any, tolerance: Tolerance) -> bool:
    if isinstance(one, Failed) or isinstance(other, Failed):
        return type(one) is type(other)
    if one == other:
        return True
    if isinstance(one, (int, float)) and isinstance(other, (int, float)):
        return float in (type(one), type(other)) and tolerance.allows(one, other)
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(alike(one[name], other[name], tolerance) for name in one)
    if isinstance(one, (list, tuple)) and isinstance(other, (list, tuple)):
        return len(one) == len(other) and not any(True for _ in _unmatched(one, other, tolerance))
    if isinstance(one, (str, bytes)) and type(one) is type(other):
        return _alike_words(one, other, tolerance)
    return False


def contrasted(one: Any, other: Any, tolerance: Tolerance) -> tuple[str, str]:
    """Two results that are not alike, for a message. Long ones are shown where they differ."""
    texts = _whole(one), _whole(other)
    if max(map(len, texts)) <= _SHOWN or Failed in (type(one), type(other)) or not (one and other):
        return _cropped(texts[0], 0), _cropped(texts[1], 0)
    parts = _differing_parts(one, other, tolerance)
    first, second = (f"{len(rows):,} row{'s' * (len(rows) > 1)}" for rows in (one, other))
    return f"{first} with {parts[0]}", f"{second} with {parts[1]}"


def _whole(result: Any) -> str:
    return f"an error ({result})" if isinstance(result, Failed) else ", ".join(map(repr, result)) or "nothing"


def _differing_parts(one: Any, other: Any, tolerance: Tolerance) -> tuple[str, str]:
    """The innermost items that only one of them has."""
    both = [list(each.items()) if isinstance(each, dict) else each for each in (one, other)]
    if all(isinstance(each, (list, tuple)) for each in both):
        own, others = (list(islice(_unmatched(a, b, tolerance), 1)) for a, b in (both, both[::-1]))
        if not own or not others:
            lone = _cropped(repr([*own, *others][0]), 0)
            return (lone, "one fewer of that") if own else (f"one fewer of {lone}", "that")
        (one,), (other,) = own, others
        if max(len(repr(one)), len(repr(other))) > _SHOWN:
            return _differing_parts(one, other, tolerance)
    texts = repr(one), repr(other)
    same = next((place for place, (a, b) in enumerate(zip(*texts)) if a != b), min(map(len, texts)))
    start = max(same - _SHOWN // 2, 0)
    return _cropped(texts[0], start), _cropped(texts[1], start)


def _cropped(text: str, start: int) -> str:
    return "…" * bool(start) + text[start : start + _SHOWN] + "…" * (len(text) > start + _SHOWN)


def _unmatched(one: Sequence[Any], other: Sequence[Any], tolerance: Tolerance) -> Iterator[Any]:
    """The items of `one` that have no match in `other`, in whatever order."""
    texts = [list(map(repr, items)) for items in (one, other)]
    by_text = dict(zip(chain(*texts), chain(one, other)))
    own, others = map(Counter, texts)
    # Both in the order of their text, so that an item's match is nearly always the first to be tried.
    left = [by_text[text] for text in sorted((others - own).elements(), reverse=True)]
    for item in map(by_text.__getitem__, sorted((own - others).elements())):
        match = next(
            (place for place in reversed(range(len(left))) if alike(item, left[place], tolerance)), None
        )
        if match is None:
            yield item
        else:
            del left[match]


def _alike_words(one: str | bytes, other: str | bytes, tolerance: Tolerance) -> bool:
    """Text that lists things, or spells floats."""
    texts = [text if isinstance(text, str) else text.decode("latin-1") for text in (one, other)]
    words = [sorted(re.findall(r"\w+|\W", re.sub(_FLOAT, " ", text))) for text in texts]
    floats = [[float(number) for number in re.findall(_FLOAT, text)] for text in texts]
    return words[0] == words[1] and alike(floats[0], floats[1], tolerance)
