"""Whether two results of a trial are the same, but for the rounding of floats and the order of things."""

from __future__ import annotations

import math
import re
from typing import Any, Iterable

_FLOAT = r"-?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]\d+)"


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


def shown(result: Any) -> str:
    text = f"an error ({result})" if isinstance(result, Failed) else ", ".join(map(repr, result)) or "nothing"
    return text if len(text) <= 200 else text[:200] + "…"


def rounding_in(values: Iterable[Any]) -> float:
    """How far a sum of their floats may be off. That is relative to the terms: the sum itself may be zero."""
    floats = [float(text) for value in values for text in re.findall(_FLOAT, repr(value))]
    return 1e-12 * sum(abs(number) for number in floats if math.isfinite(number))


def alike(one: Any, other: Any, rounding: float) -> bool:
    if isinstance(one, Failed) or isinstance(other, Failed):
        return type(one) is type(other)
    if isinstance(one, (int, float)) and isinstance(other, (int, float)):
        if isinstance(one, int) and isinstance(other, int):
            return one == other
        close = math.isclose(one, other, rel_tol=1e-6, abs_tol=max(rounding, 1e-9))
        return close or (one != one and other != other)
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(alike(one[name], other[name], rounding) for name in one)
    if isinstance(one, (list, tuple)) and isinstance(other, (list, tuple)):
        return len(one) == len(other) and _alike_in_some_order(one, other, rounding)
    if isinstance(one, (str, bytes)) and type(one) is type(other):
        return one == other or _alike_words(one, other, rounding)
    return bool(one == other)


def _alike_in_some_order(one: Iterable[Any], other: Iterable[Any], rounding: float) -> bool:
    # Both in the order of their text, so that an item's match is nearly always the first to be tried.
    unmatched = sorted(other, key=repr, reverse=True)
    for item in sorted(one, key=repr):
        places = reversed(range(len(unmatched)))
        match = next((place for place in places if alike(item, unmatched[place], rounding)), None)
        if match is None:
            return False
        del unmatched[match]
    return True


def _alike_words(one: str | bytes, other: str | bytes, rounding: float) -> bool:
    """Text that lists things, or spells floats."""
    texts = [text if isinstance(text, str) else text.decode("latin-1") for text in (one, other)]
    words = [sorted(re.findall(r"\w+|\W", re.sub(_FLOAT, " ", text))) for text in texts]
    floats = [[float(number) for number in re.findall(_FLOAT, text)] for text in texts]
    return words[0] == words[1] and alike(floats[0], floats[1], rounding)
