"""The trial of a `@splittable`: a plan may cut a key's values into any pieces."""

from __future__ import annotations

from functools import partial
from itertools import groupby
from typing import Any, Iterator, Sequence

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._kinds.user.alike import Failed, shown
from mrjob_lelb._kinds.user.codec import Pair, key_of
from mrjob_lelb._kinds.user.pieces import rows_for_shared_alone
from mrjob_lelb._kinds.user.splitting import internal_protocol, splitting_of
from mrjob_lelb._kinds.user.step import JobStep
from mrjob_lelb._kinds.user.trial import Rows, Trial, Way, attempt, first_difference, groups_in
from mrjob_lelb._kinds.user.trial_rows import KEYS, shape_of


def check_splitting(step: JobStep, rows: Sequence[bytes]) -> None:
    codec, groups = step.codec(), groups_in(rows)
    # A sampled group may lack a kind of value, such as the one row of a join's small side. Lend it one.
    shapes = {shape_of(codec.encoded(codec.record_in(row))): row for row in rows}
    for group in groups[:2] if len(shapes) <= KEYS else ():
        own = {shape_of(codec.encoded(codec.record_in(row))) for row in group}
        lent = [codec.under(key_of(group[0]), row) for shape, row in shapes.items() if shape not in own]
        groups += [lent + group] if lent and all(key_of(row) == key_of(group[0]) for row in lent) else []
    found = first_difference(partial(_SplittingTrial, step), step, groups)
    if found:
        key, expected, how, result = found
        raise DataError(
            f"the reducer is not splittable as declared: for key {shorten(key)}, it gives {shown(expected)} "
            f"whole, but {shown(result)} {how}. "
            "Give @splittable a `shared` or a `merge` that fits, or remove it."
        )


class _SplittingTrial(Trial):
    """Cuts the values as a plan would: sorted ones into ranges, and others in turn."""

    def _matters(self, expected: Any, result: Any) -> bool:
        return not isinstance(expected, Failed)  # the group may lack a value that the reducer counts on

    def _reduced(self, rows: Rows) -> list[Pair]:
        return self._result([rows])

    def _ways(self, rows: Rows) -> Iterator[Way]:
        splitting = splitting_of(self._phase("reducer").call)
        assert splitting
        is_shared = splitting.shared or (lambda value: False)
        shared = [row for row in rows if is_shared(next(next(self._calls([row]))[1]))]
        own = [row for row in rows if row not in shared]
        if shared and not isinstance(alone := attempt(self._reduced, shared), Failed) and alone:
            raise rows_for_shared_alone(key_of(rows[0]))
        for count in sorted({2, 3, min(len(own), 16)} - {0, 1}):
            pieces = [shared + piece for piece in self._cut(own, count) if piece]
            if len(pieces) > 1:
                yield f"in {len(pieces)} pieces", partial(self._result, pieces)

    def _cut(self, rows: Rows, count: int) -> list[Rows]:
        if not self._codec.sort_values:
            return [rows[piece::count] for piece in range(count)]
        rank = self._codec.value_in if self._step.natural else self._codec.record_in
        equals = [list(same) for _, same in groupby(self._sorted(rows), rank)]  # these stay together
        ends = [len(equals) * piece // count for piece in range(count + 1)]
        return [[row for same in equals[start:end] for row in same] for start, end in zip(ends, ends[1:])]

    def _result(self, pieces: list[Rows]) -> list[Pair]:
        """Without the rows of `reducer_init` and `reducer_final`, which come split or not."""
        outputs: list[list[Any]] = []
        written: list[Pair] = []
        for rows in pieces:
            reducer = self._phase("reducer")
            splitting, carrier = splitting_of(reducer.call), internal_protocol(reducer.job)
            assert splitting
            list(reducer.init())
            reducer.output.take_lines()
            key, values = next(self._calls(rows))
            pairs = splitting.piece(key, values) or ()
            outputs.append([tuple(carrier.read(carrier.write(*p))) if splitting.merge else p for p in pairs])
            written += [(None, line) for line in reducer.output.take_lines()]
        assert splitting
        if splitting.merge:
            return [*(splitting.merge(key, outputs) or ()), *written]
        return [pair for output in outputs for pair in output] + written
