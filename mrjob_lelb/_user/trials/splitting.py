"""The trial of a `@splittable`: a plan may cut a key's values into any pieces."""

from __future__ import annotations

import sys
import time
from collections import defaultdict
from functools import lru_cache, partial
from itertools import chain, cycle, groupby, islice
from typing import Any, Callable, Iterable, Iterator, Sequence

from mrjob_lelb._user.phase import Phase
from mrjob_lelb._user.records.codec import Pair, key_of
from mrjob_lelb._user.records.json_codec import JSONCodec
from mrjob_lelb._user.reducing.pieces import rows_for_shared_alone
from mrjob_lelb._user.splitting import internal_protocol, splitting_of
from mrjob_lelb._user.step import JobStep
from mrjob_lelb._user.trials.comparing import Failed, plain
from mrjob_lelb._user.trials.trial import Reach, Rows, Trial, Way, Weighted, attempt, groups_in
from mrjob_lelb._user.trials.trial_rows import KEYS, shape_of

_FEW_ROWS = 128  # where the heavy keys start
_MOST_BYTES = 4 << 20


class SplittingTrial(Trial):
    """Checks that a key reduces to the same result in pieces as it does whole.

    Cuts the values as a plan would: sorted ones into ranges, and others in turn.
    """

    subject = "@splittable"

    def __init__(self, step: JobStep, is_careful: bool) -> None:
        super().__init__(step, is_careful)
        splitting = splitting_of(step.job.steps()[step.number]["reducer"])
        assert splitting
        self._splitting = splitting
        self._is_shared = lru_cache(None)(self._ask_if_shared)

    def search(self, rows: Sequence[bytes], heavy: Weighted, due: float) -> Iterator[Rows | Reach]:
        """After the small groups come the heaviest keys, since those are the ones that a plan splits."""
        yield from super().search(rows, heavy, due)
        by_key: dict[bytes, list[tuple[float, bytes]]] = defaultdict(list)
        for weight, line in heavy:
            by_key[key_of(line)].append((weight, line))
        weights = {key: sum(weight * len(line) for weight, line in own) for key, own in by_key.items()}
        for place, key in enumerate(sorted(weights, key=weights.__getitem__, reverse=True)[:KEYS]):
            shared = [row for row in self._with_every_shape(key, rows) if self._is_shared(row)]
            found = self._ever_larger(shared, by_key[key], due)
            yield from (each for each in found if not (place and isinstance(each, Reach)))

    def _ever_larger(self, shared: Rows, lines: Weighted, due: float) -> Iterator[Rows | Reach]:
        """One key's sampled values, and then repeats of them, up to twice its estimated size."""
        size = self._size_of(lines)
        sampled = chain.from_iterable(self._one_by_one(line) for _, line in lines)
        known: Rows = []
        count, took, is_silent, compares = min(_FEW_ROWS, 2 * size), 0.0, True, False
        while True:
            known += islice(sampled, count - len(known))
            count = min(count, _MOST_BYTES * len(known) // sum(map(len, known)) + 1)
            is_last = count > len(known) and not self._may_repeat(shared, known)
            group = shared + list(islice(cycle(known), len(known) if is_last else count))
            began = time.monotonic()
            expected = attempt(self._reduced, group)
            if self._difference(group, expected):
                yield group
                return
            before, took = took, time.monotonic() - began
            is_silent = is_silent and expected == []
            if len(known) == count == _FEW_ROWS and due - time.monotonic() > 2 * took:
                compares = self._compares_values(shared, known)
            yield Reach(key_of(known[0]), len(known if is_silent else group), size, is_silent, compares)
            fourfold = min(max(took / before, 4), 16) if before else 4  # what four times the values cost
            left = (due - time.monotonic()) / took
            growth = 4 if left > 2 * fourfold else 2 if left > 1.2 * fourfold**0.5 else 0
            if is_last or not growth or count >= 2 * size or sum(map(len, group)) >= _MOST_BYTES:
                return
            count = min(count * growth, 2 * size)

    def _compares_values(self, shared: Rows, rows: Rows) -> bool:
        """Whether it does far more work on the whole than on its quarters, as a loop over all pairs does."""
        groups = [rows, *(rows[quarter::4] for quarter in range(4))]
        whole, *quarters = (_lines_run(partial(attempt, self._reduced, shared + own)) for own in groups)
        return whole > 2.5 * sum(quarters)

    def _may_repeat(self, shared: Rows, known: Rows) -> bool:
        """A job may count on its values being distinct. Then a few repeats already show a difference."""
        group = shared + known[:3] * 3
        return not self._difference(group, attempt(self._reduced, group))

    def _size_of(self, lines: Weighted) -> int:
        """In the whole input. A line may hold many values, which are counted in a few hundred of them."""
        some = [line for _, line in lines[:: len(lines) // 200 + 1]]
        values = sum(len(own) for _, _, portions in self._codec.groups(some) for own in portions)
        return round(sum(weight for weight, _ in lines) * values / len(some))

    def _one_by_one(self, line: bytes) -> Rows:
        return self._codec.single_lines(line) if isinstance(self._codec, JSONCodec) else [line]

    def _groups(self, rows: Sequence[bytes]) -> list[Rows]:
        groups = groups_in(rows)
        for group in groups[:2]:
            if lent := self._lent(key_of(group[0]), group, rows):
                groups.insert(0, lent + group)
        return groups

    def _with_every_shape(self, key: bytes, rows: Sequence[bytes]) -> Rows:
        own = [row for row in rows if key_of(row) == key]
        return self._lent(key, own, rows) + own

    def _lent(self, key: bytes, group: Rows, rows: Sequence[bytes]) -> Rows:
        """A sampled group may lack a kind of value, such as the one row of a join's small side."""
        codec = self._codec
        shapes = {shape_of(codec.encoded(codec.record_in(row))): row for row in rows}
        own = {shape_of(codec.encoded(codec.record_in(row))) for row in group}
        lent = [codec.under(key, row) for shape, row in shapes.items() if shape not in own]
        return lent if len(shapes) <= KEYS and all(key_of(row) == key for row in lent) else []

    def _ask_if_shared(self, row: bytes) -> bool:
        return bool(self._splitting.shared and self._splitting.shared(next(next(self._calls([row]))[1])))

    def _refusal(self, group: str, how: str, texts: tuple[str, str], expected: Any, result: Any) -> str:
        return (
            f"the reducer is not splittable as declared: for {group}, it gives {texts[0]} whole, but "
            f"{texts[1]} {how}. Give @splittable a `shared` or a `merge` that fits, or remove it. "
            "Passing this trial would be no proof."
        )

    def _matters(self, expected: Any, result: Any) -> bool:
        return not isinstance(expected, Failed)  # the group may lack a value that the reducer counts on

    def _reduced(self, rows: Rows) -> list[Pair]:
        return self._result([rows])

    def _ways(self, rows: Rows) -> Iterator[Way]:
        sharing = set(filter(self._is_shared, set(rows))) if self._splitting.shared else set()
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
        if 2 < len(own) <= _FEW_ROWS:  # equal pieces would hide a mean of means
            first, *rest = [piece for piece in self._cut(own, len(own)) if piece]
            if rest:
                yield "in 2 unequal pieces", partial(self._result, [shared + first, [*shared, *chain(*rest)]])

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


def _lines_run(function: Callable[[], Any]) -> int:
    """A measure of work that, unlike time, is the same on a busy machine."""
    lines = 0

    def count(*_: Any) -> Any:
        nonlocal lines
        lines += 1
        return count

    sys.settrace(count)
    try:
        function()
    finally:
        sys.settrace(None)
    return lines
