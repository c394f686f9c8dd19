"""A user's reducer over its units, with Hadoop's guarantees: keys in order, and one call for each."""

from __future__ import annotations

import contextlib
import heapq
import time
from collections import defaultdict
from itertools import chain, groupby
from typing import Any, Callable, Iterable, Iterator, Mapping

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.records.codec import Group, key_of
from mrjob_lelb._user.records.json_codec import JSONCodec
from mrjob_lelb._user.records.key_order import AFTER_ALL_KEYS, BEFORE_ALL_KEYS, marks_order
from mrjob_lelb._user.records.natural import NumbersAsText, checked_order, in_natural_order
from mrjob_lelb._user.records.sorting import Sorter
from mrjob_lelb._user.reducing.kept_keys import KeptKeys
from mrjob_lelb._user.reducing.key_clock import KeyClock
from mrjob_lelb._user.reducing.merging import UNMERGED
from mrjob_lelb._user.reducing.pieces import LEAST_VALUES, PlannedPiece
from mrjob_lelb._user.reducing.sections import Keys, Sections
from mrjob_lelb._user.reducing.splitter import Splitter, key_in
from mrjob_lelb._user.reducing.unreduced import PIECES, Unreduced
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.skipping import RAISED, guard_writing, raised
from mrjob_lelb._user.slicing.output import RUN
from mrjob_lelb._user.slicing.portions import Portion
from mrjob_lelb._user.splitting import splitting_of
from mrjob_lelb._user.step import JobStep

# Positions. After that of a run come its pieces that are handed back, and then a merge.
_ROOM_FOR_PIECES = 1 << 36
_AFTER_ALL_KEYS, _AFTER_ALL_MERGES = 1 << 120, 1 << 121


class Reduction:
    """One instance of the reducer, over `portions` from `first` on. `notices` is what the maps told it."""

    def __init__(
        self,
        spec: Spec,
        step: JobStep,
        settings: Settings,
        notices: Mapping[str, Any],
        sorter: Sorter,
        emit: Emit,
        first: Portion,
        portions: Iterator[Portion],
    ) -> None:
        self.phase = self._reducer = step.started("reducer")
        self.obstacle: str | None = None
        self.around_rows: tuple[Callable[[], None], Callable[[], None]] = (lambda: None, lambda: None)
        self._step, self._notices, self._sorter, self._emit = step, notices, sorter, emit
        self._first = first
        self._codec = step.codec()
        self._write = self._reducer.writer()
        self._declared = settings.rows if spec.limit.pushed_down else None
        self._marks_order = marks_order(spec)
        self._position = first.position  # at which its rows belong
        self._splitter: Splitter | None = None
        self._most_whole = 0  # the values of a key that is not cut
        splitting = None if settings.whole_keys else splitting_of(self._reducer.call)
        if step.skips_errors:
            guard_writing(
                self._reducer, lambda error: emit((RAISED, *raised(error, "reducer", self.key or b"")))
            )
        self._is_shared = splitting and splitting.shared
        if splitting and (settings.splits or (splitting.is_pairwise and not self._declared)):
            room = spec.budget.total // 4
            self._splitter = Splitter(
                step, self._reducer, splitting, self._marks_order, sorter.directory, room, settings.is_tiny
            )
            self._most_whole = 2 if splitting.is_pairwise else LEAST_VALUES
        self._is_at_pieces = False
        self._times_of_pieces: dict[str, dict[str, float]] = defaultdict(
            lambda: {"seconds": 0, "cpu_seconds": 0}
        )
        self._numbers = NumbersAsText() if self._codec.sort_values and not step.natural else None
        self.clock = KeyClock(isinstance(self._codec, JSONCodec))
        self._rows: int | None = None  # that the last key gave, unless it was in pieces
        self._keys = self._values = self._values_before = 0  # the values of this key, and of all before it
        self._fault: Exception | None = None
        self._sections = Sections(spec, first.task, self._codec, notices, sorter, self.clock)
        sections = self._sections.of_runs(portions) if first.is_cut else self._sections.of_blocks(portions)
        self.kept_keys: KeptKeys | None = None  # under --checkpoint
        self._unreduced = Unreduced(sections, sorter.directory)

    @property
    def key(self) -> bytes | None:
        """The one that the reducer is at."""
        key = self._unreduced.key
        return key_in(key) if key and self._is_at_pieces else key

    def run(self) -> dict[str, Any]:
        """Return the instance's figures."""
        output, first = self._reducer.output, self._first
        before_keys, after_keys = self.around_rows
        if first.is_cut:
            self._emit((RUN, first.task, first.position))
        init_mark = key_of(Keys(*first.content).data) if first.is_cut else BEFORE_ALL_KEYS
        if self._outside_keys(init_mark, self._reducer.init, "reducer_init"):
            self.obstacle = "the job's reducer_init yields rows"
        before_keys()
        for section in self._unreduced.sections():
            if section.begins_run and section.position != first.position:
                self._write_at(section.position or 0)
            lines, self._is_at_pieces = section.lines, section.unit == PIECES
            if self._is_at_pieces:
                self._reduce_handed_back(lines)
            else:
                self._reduce(self._codec.groups(self._naturally(lines) if self._step.natural else lines))
        if self.kept_keys:
            self.kept_keys.end_stretch(is_last=True)
        after_keys()
        self._unreduced.key = None
        if first.is_cut or self._unreduced.is_stopping:  # the rows of a final come after all keys
            self._write_at(_AFTER_ALL_MERGES + first.position)
        self._outside_keys(AFTER_ALL_KEYS, self._reducer.final, "reducer_final")
        output.finish()
        return {
            "keys": self._keys,
            "records": self._values_before - (self._splitter.handed_back if self._splitter else 0),
            "top_keys": self.clock.top_keys(),
            "slowest_keys": self.clock.slowest_keys(),
            "times_of_pieces": dict(self._times_of_pieces),
            "units": self.clock.units,
            "warning": self._numbers and self._numbers.warning,
        }

    def begun(self) -> tuple[float, float, bytes | None]:
        keys, records = float(self._keys), float(self._values_before + self._values)
        if self._splitter and (left := self._splitter.share_left()):
            keys, records = keys - left, records + self._splitter.count * (1 - left)
        return keys, records, self.key

    def stop(self) -> Iterator[Portion]:
        with self._splitter.lock if self._splitter else contextlib.nullcontext():
            self._unreduced.stop()
            if self._splitter:
                yield from self._sections.portions_of(PIECES, self._position + 1, self._splitter.take_rest())
        for batch in self._unreduced.take_rest():
            yield from self._sections.portions_of(*batch)

    def pause(self) -> None:
        """`KeptKeys` ends a stretch by itself, when it is asked about the next key."""

    def _write_at(self, position: int) -> None:
        if self.kept_keys:
            self.kept_keys.end_stretch()
        self._reducer.output.finish()
        self._position = position
        self._emit((RUN, self._first.task, position))

    def _naturally(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        return in_natural_order(self._codec, lines, self._sorter)

    def _reduce(self, groups: Iterator[Group]) -> None:
        """Its loop runs once for each key, so what is rare stays behind one test."""
        call, write = self._reducer.call, self._write
        add, begin = self._reducer.output.add, self._marks_order and self._reducer.output.begin
        clock, heaviest, last_key = self.clock, self.clock.heaviest, self._notices["last_key"]
        plain = not (self._declared or self._step.natural)
        splitter, is_shared, most_whole, planned = (
            self._splitter,
            self._is_shared,
            self._most_whole,
            self._sections.planned,
        )
        numbers, unreduced, wall_clock = self._numbers, self._unreduced, time.perf_counter
        last_as_a_float = last_key and self._notices["respelled"] and last_key + b".0"  # maps know 2.0 as 2
        kept_keys, before = self.kept_keys, 0.0
        keeps_pieces = kept_keys and splitter and splitter.keeps_pieces
        for encoded, key, portions in groups:
            if last_key is not None and encoded > last_key and encoded != last_as_a_float:
                return  # some map dropped rows of this key
            unreduced.key = encoded
            if unreduced.is_stopping and unreduced.is_past(encoded):
                return
            if kept_keys and not keeps_pieces and kept_keys.skips(encoded):
                self._values_before += sum(map(len, portions))
                before = 0.0
                continue
            before = before or clock.begin()  # only now has the unit been sorted
            self._keys += 1
            if begin:
                begin(encoded)
            if numbers:
                portions = numbers.watched(encoded, portions)
            is_small = type(portions) is tuple and not keeps_pieces
            if splitter and is_small:
                (values,) = portions
                is_small = len(values) <= most_whole and encoded not in planned
                is_small = is_small and not (is_shared and all(map(is_shared, values)))
            if plain and is_small:
                (values,) = portions
                count = len(values)
                self._values_before += count
                rows: int | None = add(call(key, iter(values)), write)
            else:
                if self._step.natural:
                    portions = checked_order(encoded, iter(portions))
                reduce = self._reduce_in_pieces if splitter and not is_small else self._reduce_in_portions
                count = reduce(encoded, key, portions)
                self._values_before += count
                rows, self._rows = self._rows, None
            now = wall_clock()
            if count > heaviest[0][0]:
                heapq.heapreplace(heaviest, (count, encoded, now - before, key))
            before = now if now < clock.due else clock.lap(encoded, key, count, rows, before)

    def _reduce_in_portions(self, encoded: bytes, key: Any, given: Iterable[list[Any]]) -> int:
        """Return the number of values."""
        output, portions = self._reducer.output, iter(given)
        rows_before = output.rows() if self._declared else 0
        self._rows = output.add(
            self._reducer.call(key, chain.from_iterable(self._counted(portions))), self._write
        )
        if self._fault:
            raise self._fault
        count, self._values = self._values + sum(map(len, portions)), 0
        if self._declared:
            rows = output.rows() - rows_before
            self._expect(1 if self._declared == "per_key" else count, rows, f"key {shorten(encoded)}")
        return count

    def _reduce_in_pieces(self, encoded: bytes, key: Any, portions: Iterable[list[Any]]) -> int:
        """Likewise."""
        assert self._splitter
        planned = self._sections.planned.get(encoded, PlannedPiece())
        outputs = self._splitter.reduce(encoded, key, portions, planned, self._skips_piece)
        if outputs is not None:
            # Rows after a merge's place pass through the driver. So where order is not asked for, the
            # merge of a key that the plan has split goes last, whoever reduced it.
            goes_last = planned.of > 1 and not self._marks_order
            place = _AFTER_ALL_KEYS if goes_last else self._position + _ROOM_FOR_PIECES
            self._emit((UNMERGED, self._first.task, place, encoded, outputs))
            if not goes_last:
                self._write_at(place + 1)
        return self._splitter.count

    def _reduce_handed_back(self, lines: Iterable[bytes]) -> None:
        """Each piece counts as a key with one record."""
        assert self._splitter
        for label, own in groupby(lines, key_of):
            self._unreduced.key = label
            if self._unreduced.is_stopping and self._unreduced.is_past(label):
                return
            began, cpu_began = time.perf_counter(), time.process_time()
            self._keys += 1
            self._values_before += 1
            if self._skips_piece(label):
                continue
            if outputs := self._splitter.reduce_handed_back(label, own):
                self._emit((UNMERGED, self._first.task, None, key_in(label), outputs))
            times = self._times_of_pieces[shorten(self.key or b"")]
            times["seconds"] += time.perf_counter() - began
            times["cpu_seconds"] += time.process_time() - cpu_began

    def _skips_piece(self, label: bytes) -> bool:
        keeps_pieces = self._splitter and self._splitter.keeps_pieces
        return bool(self.kept_keys and keeps_pieces and self.kept_keys.skips(label))

    def _counted(self, portions: Iterator[list[Any]]) -> Iterator[list[Any]]:
        try:
            for portion in portions:
                self._values += len(portion)
                yield portion
        except Exception as fault:  # it passes through the job's code, which may catch it
            self._fault = fault
            raise

    def _outside_keys(self, place: bytes, call: Callable[[], Any], name: str) -> int:
        """Return the number of rows."""
        output = self._reducer.output
        if self._marks_order:
            output.begin(place)
        rows_before = output.rows()
        output.add(call(), self._write)
        self._expect(0, output.rows() - rows_before, name)
        return output.rows() - rows_before

    def _expect(self, wanted: int, rows: int, origin: str) -> None:
        if self._declared and rows != wanted:
            raise DataError(
                f"the job declares REDUCER_ROWS = {self._declared!r}, but {origin} gave {rows} rows, "
                f"not {wanted}; remove the declaration, and the limit is applied without pushdown"
            )
