"""From what a mapper emits to blocks: gathered by key, cut to the limit, combined, and routed by the plan."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from itertools import islice
from typing import Any, Callable, Iterable, Iterator

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._core.errors import DataError
from mrjob_lelb._engine.combiner import ConditionalCombiner
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._user.phase import Phase
from mrjob_lelb._user.records.codec import KEY_OVERHEAD, VALUE_OVERHEAD, Codec, Held, Pair
from mrjob_lelb._user.records.natural import ordering
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.splitting import splitting_of
from mrjob_lelb._user.step import JobStep
from mrjob_lelb._user.trials.gathering import Gathering

UNROUTED = -1  # in place of a unit: the records have yet to pass a combiner

# Under `auto`, fewer records than these cost more to combine than to send.
_WORTH_A_CALL, _NUMBERS_WORTH_A_CALL = 4, 16  # of one key; a small number is nearly free to send
_WORTH_AN_INSTANCE = 256  # of one file


def combined(step: JobStep, codec: Codec, combiner: Phase, held: Held) -> Iterator[Pair]:
    """What a combiner makes of held records. It empties `held` as it goes, which frees their memory."""
    call, sorts = combiner.call, codec.sort_values
    for common in sorted(held):
        records = held.pop(common)
        if sorts:
            records = step.in_order(codec, common, records)
        yield from call(codec.key(common, records), codec.values(records)) or ()
        if combiner.output.pending:
            yield from combiner.written()
    yield from combiner.written(finished=True)


class Dispatch:
    """Buffers a mapper's pairs by key, and turns each full buffer into blocks.

    `send` takes a unit, a number of records and their lines. `in_turn` orders the units.
    """

    def __init__(
        self,
        spec: Spec,
        step: JobStep,
        settings: Settings,
        send: Callable[[int, int, bytes], None],
        in_turn: Callable[[Iterable[int]], list[int]],
        turn: int,
    ) -> None:
        """`turn` tells the callers apart, so that they do not all deal their first value to one piece."""
        self.aside: str | None = None  # which of the job's code is running, if not the mapper
        self._records = self._told = 0
        self._last_key: bytes | None = None  # under a limit, rows of the keys after it were dropped
        self._filled: set[int] = set()  # the pieces that got values which are not shared
        self.codec = step.codec()
        self._spec, self._step, self._settings = spec, step, settings
        self._send_block, self._in_turn, self._turn = send, in_turn, turn
        self._pieces = spec.plan.pieces if settings.splits else {}
        splitting = splitting_of(step.job.steps()[step.number]["reducer"])
        self._is_shared = splitting and splitting.shared
        self._combines = spec.shuffle.combine != "never"
        self._saves_work = spec.shuffle.combine == "auto" and not settings.is_tiny
        self._test = ConditionalCombiner(spec)
        self._combiner: Phase | None = None
        self._gathering = Gathering(spec, step, self.codec, settings) if spec.shuffle.untried else None

    def findings(self) -> dict[str, Any]:
        """What the task, and through it the reducers, must know of the records since the last call."""
        records, self._told = self._records - self._told, self._records
        last_key = None if self._last_key is None else bytes(self._last_key)
        respelled = self.codec.respelled
        return {
            "records": records,
            "last_key": last_key,
            "filled": self._filled,
            "respelled": respelled,
            "trial": self._gathering.take_rows() if self._gathering else [],
        }

    def send_mapped(self, pairs: Iterator[Pair]) -> None:
        room = self._spec.budget.object_buffer
        kept: Held = {}
        more = True
        while more:
            self.aside = None
            held, more = self.codec.gather(pairs, room)
            self._records += sum(map(len, held.values()))
            if self._gathering:
                self._gathering.look_at(held)
            if self._spec.limit.pushed_down:
                held = kept = self._first(kept, held)
                if more and self._weight(kept) < room / 2:
                    continue
            if not self._combines or (self._records < _WORTH_AN_INSTANCE and self._saves_work):
                self._send(held)
            elif self._settings.combines_apart:
                self._send_lines(UNROUTED, held)
            else:
                self._combine_and_send(held)
            held = kept = {}

    def send_combined(self, pairs: Iterator[Pair], given: set[bytes] | None = None) -> int:
        """Return the number of records. Under a limit, the keys must be those that it was `given`."""
        records, more = 0, True
        keys: set[bytes] = set()
        while more:
            held, more = self.codec.gather(pairs, self._spec.budget.object_buffer // 2)
            keys.update(held if given is not None else ())
            records += self._send(held)
        if given is not None and keys != given:
            raise DataError(
                f"the job declares REDUCER_ROWS = {self._settings.rows!r}, but its combiner changes the keys"
            )
        return records

    def _combine_and_send(self, held: Held) -> None:
        self.aside = "the combiner"
        numbers = all(type(records[0]) is not bytes for records in islice(held.values(), 64))
        least = 1 if not self._saves_work else _NUMBERS_WORTH_A_CALL if numbers else _WORTH_A_CALL
        units = self._by_unit(held)
        for unit in self._in_turn(units):
            own = units.pop(unit)
            if not self._saves_work or self._test.wants(unit):
                chosen = {key: own.pop(key) for key in [k for k, v in own.items() if len(v) >= least]}
                before = sum(map(len, chosen.values()))
                self._test.observe(unit, len(own) + before, len(own) + self._combine(chosen))
            self._send_unit(unit, own)
        self._test.flushed()
        self._combiner = None

    def _combine(self, held: Held) -> int:
        if not held:
            return 0
        self._combiner = self._combiner or self._step.another("combiner")
        given = set(held) if self._spec.limit.pushed_down else None
        return self.send_combined(combined(self._step, self.codec, self._combiner, held), given)

    def _first(self, kept: Held, held: Held) -> Held:
        """The first keys, or the first rows, that the job's declaration lets the limit use."""
        for key, records in held.items():
            kept.setdefault(key, []).extend(records)
        first = {key: records for key, records in kept.items() if not self.codec.has_one_spelling(key)}
        per_value = self._settings.rows == "per_value"
        room = self._spec.limit.stop or 0
        for key in sorted(kept.keys() - first.keys()):
            first[key] = self._step.in_order(self.codec, key, kept[key])[:room] if per_value else kept[key]
            room -= len(first[key]) if per_value else 1
            if not room:
                self._last_key = key if self._last_key is None else min(key, self._last_key)
                break
        return first

    def _weight(self, held: Held) -> int:
        return len(held) * KEY_OVERHEAD + sum(
            len(line) + records * VALUE_OVERHEAD for line, records in self.codec.lines(held)
        )

    def _by_unit(self, held: Held) -> dict[int, Held]:
        units: dict[int, Held] = defaultdict(dict)
        for (key, records), unit in zip(held.items(), map(self._spec.plan.unit_of, held)):
            units[unit][key] = records
        held.clear()
        return units

    def _send(self, held: Held) -> int:
        units = self._by_unit(held)
        return sum(self._send_unit(unit, units.pop(unit)) for unit in self._in_turn(units))

    def _send_unit(self, unit: int, held: Held) -> int:
        records = sum(map(len, held.values()))
        for key in [key for key in held if key in self._pieces] if self._pieces else ():
            self._send_in_pieces(key, held.pop(key))
        self._send_lines(unit, held)
        return records

    def _send_in_pieces(self, key: bytes, records: list[Any]) -> None:
        units = self._pieces[key].units
        if self._spec.plan.traits.pairwise:  # each piece is some tiles of all the values
            self._records += len(records) * (len(units) - 1)
            self._filled.update(units)
            for unit in units:
                self._send_lines(unit, {key: records})
            return
        shared: list[Any] = []
        if self._is_shared:
            self.aside, before = "the reducer's `shared`", self.aside
            flags = [self._is_shared(value) for value in self.codec.values(records)]
            self.aside = before
            shared = [record for record, flag in zip(records, flags) if flag]
            records = [record for record, flag in zip(records, flags) if not flag]
            self._records += len(shared) * (len(units) - 1)  # their copies
        for unit, own in zip(units, self._dealt(key, records, len(units))):
            self._filled.update([unit] if own else [])
            self._send_lines(unit, {key: shared + own} if shared or own else {})

    def _dealt(self, key: bytes, records: list[Any], count: int) -> list[list[Any]]:
        """Sorted values go to the piece whose range holds them, and others to each piece in turn."""
        if not self.codec.sort_values:
            dealt = [records[(piece - self._turn) % count :: count] for piece in range(count)]
            self._turn += len(records)
            return dealt
        dealt = [[] for _ in range(count)]
        bounds = self._bounds(key)
        with ordering(key):
            for record, rank in zip(records, self._ranks(records)):
                dealt[bisect_right(bounds, rank)].append(record)
        return dealt

    def _bounds(self, key: bytes) -> list[Any]:
        try:
            return sorted(self._ranks([self.codec.record_in(line) for line in self._pieces[key].bounds]))
        except Exception:  # a stored plan has them from another version of the job; one piece is right too
            return []

    def _ranks(self, records: list[Any]) -> Iterable[Any]:
        return zip(self.codec.values(records)) if self._step.natural else map(self.codec.encoded, records)

    def _send_lines(self, unit: int, held: Held) -> None:
        size = self._spec.budget.batch
        for some in gathered(self.codec.packed(held, size), lambda packed: len(packed[0]), size // 2):
            payloads, records = zip(*some)
            self._send_block(unit, sum(records), b"".join(payloads))
