"""The combiner's safety check: Hadoop may run it any number of times, on any cut of a key's values."""

from __future__ import annotations

import math
import random
import re
import sys
import zlib
from collections import defaultdict
from functools import lru_cache
from typing import Any, Callable, Iterator, Sequence

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._kinds.user.codec import Codec, Held, Pair, key_of
from mrjob_lelb._kinds.user.step import Phase, Step

_KEYS = 4  # of each kind: the heaviest, the most varied, and any
_VALUES = 24
_ROW_BYTES = 1 << 20


def trial_rows(codec: Codec, held: Held, seed: int) -> list[bytes]:
    """A few groups, as one line for each value. Every map favours the same keys, so that groups meet."""
    chance = random.Random(seed)
    by_weight = sorted(held, key=lambda key: -len(held[key]))
    by_variety = sorted(by_weight[:500], key=lambda key: -len(set(held[key][:100])))
    rows = []
    for key in dict.fromkeys(by_weight[:_KEYS] + by_variety[:_KEYS] + sorted(held, key=zlib.crc32)[:_KEYS]):
        values = held[key]
        # Rare values first, so that a few hundred equal ones do not hide them.
        places = list({value: place for place, value in enumerate(values)}.values())
        places = chance.sample(places, min(len(places), _VALUES // 2))
        places += chance.sample(range(len(values)), min(len(values), _VALUES // 2))
        rows += [line for place in sorted(set(places)) for line in codec.lines({key: [values[place]]})]
    return [row for row in rows if len(row) <= _ROW_BYTES]


class _Failed(str):
    """What a trial gave when the job's code raised."""


def check_combiner(step: Step, codec: Codec, rows: Sequence[bytes]) -> None:
    groups: dict[bytes, list[bytes]] = defaultdict(list)
    for row in rows:
        groups[key_of(row)].append(row)
    # Making a job's instance takes far longer than a trial. So only a suspect key gets fresh ones.
    quick, careful = _Trial(lru_cache(None)(step.phase), codec), _Trial(step.phase, codec)
    for key in sorted(groups, key=lambda key: -len(set(groups[key])))[: 3 * _KEYS]:
        group = groups[key][: 4 * _VALUES]
        difference = quick.difference(group) and careful.is_repeatable(group) and careful.difference(group)
        if difference:
            raise DataError(
                f"the combiner is not safe: for key {shorten(key)}, {difference}. "
                "Hadoop may run a combiner any number of times. Fix it, or run with --combine never."
            )


class _Trial:
    def __init__(self, phase: Callable[[str], Phase], codec: Codec) -> None:
        self._phase = phase
        self._codec = codec

    def is_repeatable(self, rows: list[bytes]) -> bool:
        """A random reducer's differences say nothing of the combiner."""
        return _alike(*(self._result(rows, [], twice=False) for _ in range(2)))

    def difference(self, rows: list[bytes]) -> str | None:
        expected = self._result(rows, [], twice=False)
        for how, cuts, twice in _ways(len(rows)):
            found = self._result(rows, cuts, twice)
            if not _alike(expected, found):
                return (
                    f"the reducer gives {_shown(expected)} when the combiner does not run, "
                    f"but {_shown(found)} when it runs {how}"
                )
        return None

    def _result(self, rows: list[bytes], cuts: Sequence[int], twice: bool) -> Any:
        """Combine between the cuts, leave the rest as it is, and reduce."""
        try:
            combined = [line for start, end in zip(cuts, cuts[1:]) for line in self._combine(rows[start:end])]
            combined += rows[cuts[-1] :] if cuts else rows
            return list(self._run("reducer", self._combine(combined) if twice else combined))
        except Exception as error:
            return _Failed(f"{type(error).__name__}: {error}")

    def _combine(self, rows: list[bytes]) -> list[bytes]:
        return self._codec.lines(self._codec.gather(self._run("combiner", rows), sys.maxsize)[0])

    def _run(self, name: str, rows: list[bytes]) -> Iterator[Pair]:
        phase = self._phase(name)
        yield from phase.init()
        for _, key, portions in self._codec.groups(sorted(rows, key=self._codec.sort_key)):
            yield from phase.call(key, (value for portion in portions for value in portion)) or ()
        yield from phase.final()


def _ways(count: int) -> Iterator[tuple[str, list[int], bool]]:
    yield "once", [0, count], False
    for cut in sorted({count - 1, count // 3, 1} - {0, count}, reverse=True):
        yield f"on {cut} and {count - cut} values apart", [0, cut, count], False
    if count > 2:
        yield f"on {count - 1} of {count} values", [0, count - 1], False
    yield "twice", sorted({0, count // 2, count}), True


def _shown(result: Any) -> str:
    text = (
        f"an error ({result})" if isinstance(result, _Failed) else ", ".join(map(repr, result)) or "nothing"
    )
    return text if len(text) <= 200 else text[:200] + "…"


def _alike(one: Any, other: Any) -> bool:
    """Equal, but for the rounding of floats and the order of things."""
    if isinstance(one, _Failed) or isinstance(other, _Failed):
        return type(one) is type(other)
    if isinstance(one, (int, float)) and isinstance(other, (int, float)):
        if isinstance(one, int) and isinstance(other, int):
            return one == other
        return math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-9) or (one != one and other != other)
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_alike(one[name], other[name]) for name in one)
    if isinstance(one, (list, tuple, set)) and isinstance(other, (list, tuple, set)):
        unmatched = list(other)
        for item in one:
            match = next((place for place, rival in enumerate(unmatched) if _alike(item, rival)), None)
            if match is None:
                return False
            del unmatched[match]
        return not unmatched
    if isinstance(one, (str, bytes)) and type(one) is type(other):
        return one == other or _alike_words(one, other)
    if type(one) is type(other) and hasattr(one, "__dict__"):
        return _alike(vars(one), vars(other))
    return repr(one) == repr(other) or bool(one == other)


def _alike_words(one: str | bytes, other: str | bytes) -> bool:
    """Text that lists things, or spells floats."""
    floats = r"-?\d+\.\d+(?:e[-+]?\d+)?"
    texts = [text if isinstance(text, str) else text.decode("latin-1") for text in (one, other)]
    words = [sorted(re.findall(r"\w+|\W", re.sub(floats, " ", text))) for text in texts]
    return words[0] == words[1] and _alike(*([*map(float, re.findall(floats, text))] for text in texts))
