"""The combiner's safety check: Hadoop may run it any number of times, on any cut of a key's values."""

from __future__ import annotations

import sys
from functools import partial
from itertools import chain
from typing import Any, Iterator, Sequence

from mrjob_lelb._user.records.codec import Pair
from mrjob_lelb._user.trials.comparing import Failed
from mrjob_lelb._user.trials.trial import Rows, Trial, Way


class CombinerTrial(Trial):
    """Checks that a key reduces to the same result when only some stretches of it were combined."""

    subject = "the combiner"

    def _refusal(self, group: str, how: str, texts: tuple[str, str], expected: Any, result: Any) -> str:
        if isinstance(expected, Failed):
            advice = "Hadoop may skip a combiner, so have the mapper emit values of the shape that the "
            advice += "combiner does."
        else:
            advice = "Hadoop may run a combiner any number of times. Fix it, or run with --combine never."
            if not isinstance(result, Failed):
                advice += " For a sketch, declare COMBINER_APPROXIMATE = True."
        return (
            f"the combiner is not safe: for {group}, the reducer gives {texts[0]} when the combiner does not "
            f"run, but {texts[1]} when it runs {how}. {advice} Passing this trial would be no proof."
        )

    def _matters(self, expected: Any, result: Any) -> bool:
        is_approximate = getattr(self._step.job, "COMBINER_APPROXIMATE", False)
        return not is_approximate or isinstance(expected, Failed) or isinstance(result, Failed)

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
