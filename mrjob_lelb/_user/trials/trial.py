"""Trying a job's code on sampled groups, to see whether some treatment of them changes its result."""

from __future__ import annotations

import random
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from functools import lru_cache
from itertools import chain
from typing import Any, Callable, ClassVar, Iterator, List, NamedTuple, Sequence, Tuple, TypeVar

from mrjob_lelb._core.errors import DataError, JobError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._user.phase import Phase
from mrjob_lelb._user.process.child import run_in_child
from mrjob_lelb._user.records.codec import Pair, key_of
from mrjob_lelb._user.step import JobStep
from mrjob_lelb._user.trials.comparing import Failed, Tolerance, alike, contrasted, plain
from mrjob_lelb._user.trials.trial_rows import KEYS, VALUES

Rows = List[bytes]  # lines of one key, each with one value
Weighted = Sequence[Tuple[float, bytes]]  # lines, each with how many it stands for
Way = Tuple[str, Callable[[], Any]]  # how a group is treated, and a function that gives the result

_MANY_ROWS = (1 << 10, 1 << 13, 1 << 16)
_MOST_BYTES = 2 << 20
_SECONDS = 0.3  # of CPU, after which no further small group is tried

T = TypeVar("T")


class Reach(NamedTuple):
    """How far a search has come with the heaviest key."""

    key: bytes
    tried: int  # values at once
    size: int  # that the whole input is estimated to have
    is_silent: bool  # the reducer gave no rows for them
    compares: bool  # it seems to compare values with each other


def groups_in(rows: Sequence[bytes]) -> list[Rows]:
    groups: dict[bytes, Rows] = defaultdict(list)
    for row in rows:
        groups[key_of(row)].append(row)
    by_variety = sorted(groups.values(), key=lambda group: -len(set(group)))
    chosen = by_variety[: 2 * KEYS] + sorted(by_variety[2 * KEYS :], key=len, reverse=True)[:KEYS]
    return [group[:: len(group) // (4 * VALUES) + 1] for group in chosen]


class Trial(ABC):
    """Compares a reducer's result on a whole group with its result after each treatment in `_ways`."""

    subject: ClassVar[str]  # what is on trial, for messages

    def __init__(self, step: JobStep, is_careful: bool) -> None:
        self._step, self._codec = step, step.codec()
        self._has_final = bool(step.job.steps()[step.number]["reducer_final"])  # it shows an instance's past
        self._phase: Callable[[str], Phase] = (
            step.another if is_careful or self._has_final else lru_cache(None)(step.another)
        )
        #: Runs some of the job's code, and gives its result as plain data.
        self._apart = _in_a_child if is_careful else _here

    def search(self, rows: Sequence[bytes], heavy: Weighted, due: float) -> Iterator[Rows | Reach]:
        """The groups that show a difference. An expensive reducer is tried on fewer."""
        groups, enough = self._groups(rows), time.process_time() + _SECONDS
        for group in chain(groups[:1], self._enlarged(groups), groups[1:]):
            if self._difference(group, attempt(self._reduced, group)):
                yield group
            if time.process_time() > enough:
                return

    def is_repeatable(self, rows: Rows) -> bool:
        """A random reducer's differences say nothing."""
        return alike(attempt(self._reduced, rows), attempt(self._reduced, rows), Tolerance((), 0))

    def refuse_if_different(self, rows: Rows) -> None:
        expected = attempt(self._reduced, rows)
        if found := self._difference(rows, expected):
            how, result = found
            texts = contrasted(expected, result, self._tolerance(rows))
            group = f"key {shorten(key_of(rows[0]))}, tried with {len(rows):,} value{'s' * (len(rows) > 1)}"
            raise DataError(self._refusal(group, how, texts, expected, result))

    def _groups(self, rows: Sequence[bytes]) -> list[Rows]:
        return groups_in(rows)

    def _difference(self, rows: Rows, expected: Any) -> tuple[str, Any] | None:
        """A way that gives another result, and that result."""
        tolerance = self._tolerance(rows)
        for how, result_of in self._ways(rows):
            result = attempt(result_of)
            if self._matters(expected, result) and not alike(expected, result, tolerance):
                if tolerance.of_a_sum and self._comes_by_order_alone(rows, result, tolerance):
                    continue
                return how, result
        return None

    def _enlarged(self, groups: list[Rows]) -> Iterator[Rows]:
        """A sampled group is small, and may stay under a threshold in the job's code. So repeat its values.

        That is fair where they repeat already, or where the reducer gave nothing for so few.
        """
        group = max(groups, key=len, default=[])
        for size in _MANY_ROWS if group else ():
            began = time.process_time()
            silent = attempt(self._reduced, group) == []
            times = size // len(group)
            affordable = (time.process_time() - began) * times < _SECONDS / 2
            repeats = size == _MANY_ROWS[0] and len(set(group)) < len(group)
            if not (affordable and (silent or repeats)) or sum(map(len, group)) * times > _MOST_BYTES:
                return
            group = group * times
            if not silent or attempt(self._reduced, group) != []:
                yield group

    @abstractmethod
    def _ways(self, rows: Rows) -> Iterator[Way]: ...

    @abstractmethod
    def _refusal(self, group: str, how: str, texts: tuple[str, str], expected: Any, result: Any) -> str: ...

    def _matters(self, expected: Any, result: Any) -> bool:
        return True

    def _comes_by_order_alone(self, rows: Rows, result: Any, tolerance: Tolerance) -> bool:
        """Whether a sum is exactly zero, say, may depend on the order of its terms, which no one promises."""
        chance = random.Random(0)
        tries = 0 if self._codec.sort_values else 16 if len(rows) <= 2 * _MANY_ROWS[0] else 2
        orders = (chance.sample(rows, len(rows)) for _ in range(tries))
        return any(alike(attempt(self._reduced, order), result, tolerance) for order in orders)

    def _tolerance(self, rows: Rows) -> Tolerance:
        return Tolerance((value for _, values in self._calls(rows) for value in values), len(rows))

    def _reduced(self, rows: Rows) -> list[Pair]:
        def reduced() -> list[Pair]:
            phase = self._phase("reducer")
            return [
                *map(plain, self._run(phase, rows)),
                *((None, line) for line in phase.output.take_lines()),
            ]

        return self._apart(reduced)

    def _run(self, phase: Phase, rows: Rows) -> Iterator[Pair]:
        yield from phase.init()
        for key, values in self._calls(rows):
            yield from phase.call(key, values) or ()
        yield from phase.final()

    def _calls(self, rows: Rows) -> Iterator[tuple[Any, Iterator[Any]]]:
        for _, key, portions in self._codec.groups(self._sorted(rows)):
            yield key, (value for portion in portions for value in portion)

    def _sorted(self, rows: Rows) -> Rows:
        rows = sorted(rows, key=self._codec.sort_key)
        if self._step.natural:
            rows.sort(key=lambda row: (key_of(row), self._codec.value_in(row)))
        return rows


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except JobError as error:  # from a child, which has worded it
        return Failed(str(error).splitlines()[-1])
    except Exception as error:
        return Failed(f"{type(error).__name__}: {error}")


def _here(function: Callable[[], T]) -> T:
    return function()


def _in_a_child(function: Callable[[], T]) -> T:
    """So that whatever the job's code keeps in its class or module is gone afterwards."""
    result: T = run_in_child("a trial", lambda *_: function(), iter(()), ignore, ignore)
    return result


def ignore(_: Any) -> None:
    """A trial's counters and prints are no part of the run."""
