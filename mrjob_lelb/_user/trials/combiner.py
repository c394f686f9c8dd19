"""The combiner's safety check: Hadoop may run it any number of times, on any cut of a key's values."""

from __future__ import annotations

import sys
from functools import partial
from itertools import chain
from typing import Any, Iterator, Sequence

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._user.records.codec import Pair
from mrjob_lelb._user.step import JobStep
from mrjob_lelb._user.trials.comparing import Failed, shown
from mrjob_lelb._user.trials.trial import Rows, Trial, Way, first_difference, groups_in


def check_combiner(step: JobStep, rows: Sequence[bytes]) -> None:
    approximate = getattr(step.job, "COMBINER_APPROXIMATE", False)
    found = first_difference(partial(_CombinerTrial, step, approximate), groups_in(rows))
    if not found:
        return
    key, expected, how, result = found
    if isinstance(expected, Failed):
        advice = (
            "Hadoop may skip a combiner, so have the mapper emit values of the shape that the combiner does."
        )
    else:
        advice = "Hadoop may run a combiner any number of times. Fix it, or run with --combine never."
        if not isinstance(result, Failed):
            advice += " For a sketch, declare COMBINER_APPROXIMATE = True."
    raise DataError(
        f"the combiner is not safe: for key {shorten(key)}, the reducer gives {shown(expected)} when the "
        f"combiner does not run, but {shown(result)} when it runs {how}. {advice}"
    )


class _CombinerTrial(Trial):
    """Combines between some cuts, leaves the rest as it is, and reduces."""

    def __init__(self, step: JobStep, approximate: bool, is_careful: bool) -> None:
        super().__init__(step, is_careful)
        self._approximate = approximate

    def _matters(self, expected: Any, result: Any) -> bool:
        return not self._approximate or isinstance(expected, Failed) or isinstance(result, Failed)

    def _ways(self, rows: Rows) -> Iterator[Way]:
        count = len(rows)
        yield "once", partial(self._result, rows, [0, count])
        for cut in sorted({count - 1, count // 3, 1} - {0, count}, reverse=True):
            yield f"on {cut} and {count - cut} values apart", partial(self._result, rows, [0, cut, count])
        if count > 2:
            yield f"on {count - 1} of {count} values", partial(self._result, rows, [0, count - 1])
        yield "twice", partial(self._result, rows, sorted({0, count // 2, count}), twice=True)

    def _result(self, rows: Rows, cuts: Sequence[int], twice: bool = False) -> list[Pair]:
        combined = [line for start, end in zip(cuts, cuts[1:]) for line in self._combine(rows[start:end])]
        combined += rows[cuts[-1] :]
        return self._reduced(self._combine(combined) if twice else combined)

    def _combine(self, rows: Rows) -> Rows:
        def combined() -> Rows:
            phase = self._phase("combiner")
            pairs = chain(self._run(phase, rows), phase.written(finished=True))
            return self._codec.plain_lines(self._codec.gather(pairs, sys.maxsize)[0])

        return self._apart(combined)
