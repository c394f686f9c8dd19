"""The trial of a `@splittable`: a plan may cut a key's values into any pieces."""

from __future__ import annotations

from functools import partial
from itertools import groupby
from typing import Any, Iterable, Iterator, Sequence

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._user.records.codec import Pair, key_of
from mrjob_lelb._user.reducing.pieces import rows_for_shared_alone
from mrjob_lelb._user.splitting import internal_protocol, splitting_of
from mrjob_lelb._user.step import JobStep, Phase
from mrjob_lelb._user.trials.comparing import Failed, plain, shown
from mrjob_lelb._user.trials.trial import Rows, Trial, Way, attempt, first_difference, groups_in
from mrjob_lelb._user.trials.trial_rows import KEYS, shape_of


def check_splitting(step: JobStep, rows: Sequence[bytes]) -> None:
    codec, groups = step.codec(), groups_in(rows)
    # A sampled group may lack a kind of value, such as the one row of a join's small side. Lend it one.
    shapes = {shape_of(codec.encoded(codec.record_in(row))): row for row in rows}
    for group in groups[:2] if len(shapes) <= KEYS else ():
        own = {shape_of(codec.encoded(codec.record_in(row))) for row in group}
        lent = [codec.under(key_of(group[0]), row) for shape, row in shapes.items() if shape not in own]
        if lent and all(key_of(row) == key_of(group[0]) for row in lent):
            groups.insert(0, lent + group)
    found = first_difference(partial(_SplittingTrial, step), groups)
    if found:
        key, expected, how, result = found
        raise DataError(
            f"the reducer is not splittable as declared: for key {shorten(key)}, it gives {shown(expected)} "
            f"whole, but {shown(result)} {how}. "
            "Give @splittable a `shared` or a `merge` that fits, or remove it."
        )


class _SplittingTrial(Trial):
    """Cuts the values as a plan would: sorted ones into ranges, and others in turn."""

    def __init__(self, step: JobStep, is_careful: bool) -> None:
        super().__init__(step, is_careful)
        splitting = splitting_of(step.job.steps()[step.number]["reducer"])
        assert splitting
        self._splitting = splitting

    def _matters(self, expected: Any, result: Any) -> bool:
        return not isinstance(expected, Failed)  # the group may lack a value that the reducer counts on

    def _reduced(self, rows: Rows) -> list[Pair]:
        return self._result([rows])

    def _ways(self, rows: Rows) -> Iterator[Way]:
        is_shared = self._splitting.shared or (lambda value: False)
        sharing = {row for row in set(rows) if is_shared(next(next(self._calls([row]))[1]))}
        shared, own = [row for row in rows if row in sharing], [row for row in rows if row not in sharing]
        if (
            shared
            and not isinstance(alone := attempt(self._apart, partial(self._reduce_piece, shared)), Failed)
            and any(alone)
        ):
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

    def _result(self, pieces: list[Rows]) -> list[Any]:
        reduced = [self._apart(partial(self._reduce_piece, rows)) for rows in pieces]
        rows = [row for own, _ in reduced for row in own]
        if self._splitting.merge:
            rows += self._apart(partial(self._merge, pieces[0], [lines for _, lines in reduced]))
        if self._has_final:
            rows += self._apart(partial(self._final_rows, pieces))
        return rows

    def _reduce_piece(self, rows: Rows) -> tuple[list[Any], list[bytes]]:
        """Its rows, and its outputs for `merge`."""
        reducer = self._begun()
        pairs = self._piece(reducer, rows)
        if self._splitting.merge:
            write = internal_protocol(reducer.job).write
            own, outputs = [], [write(*pair) for pair in pairs]
        else:
            own, outputs = list(map(plain, pairs)), []
        return own + [(None, line) for line in reducer.output.take_lines()], outputs

    def _merge(self, rows: Rows, outputs: list[list[bytes]]) -> list[Any]:
        assert self._splitting.merge
        key, read = next(self._calls(rows))[0], internal_protocol(self._step.job).read
        pairs = self._splitting.merge(key, [[tuple(read(line)) for line in lines] for lines in outputs])
        return list(map(plain, pairs or ()))

    def _final_rows(self, pieces: list[Rows]) -> list[Any]:
        """Each reducer gives such rows, split or not. But one reducer's must not tell how a key was cut."""
        reducer = self._begun()
        for rows in pieces:
            list(self._piece(reducer, rows))
        return list(map(plain, reducer.final()))

    def _begun(self) -> Phase:
        reducer = self._phase("reducer")
        list(reducer.init())
        reducer.output.take_lines()
        return reducer

    def _piece(self, reducer: Phase, rows: Rows) -> Iterable[Pair]:
        splitting = splitting_of(reducer.call)
        assert splitting
        return splitting.piece(*next(self._calls(rows))) or ()
