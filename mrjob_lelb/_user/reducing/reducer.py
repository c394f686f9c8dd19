"""A user's reducer over its units, with Hadoop's guarantees: keys in order, and one call for each."""

from __future__ import annotations

import heapq
import time
from itertools import chain, groupby
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._engine.kernel import TOP_KEYS
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.spill import gathered
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.records.codec import Group, batches_of, key_of
from mrjob_lelb._user.records.natural import NumbersAsText, checked_order, in_natural_order
from mrjob_lelb._user.records.ordering import AFTER_ALL_KEYS, BEFORE_ALL_KEYS, marks_order
from mrjob_lelb._user.records.sorting import Sorter
from mrjob_lelb._user.reducing.key_clock import KeyClock
from mrjob_lelb._user.reducing.pieces import Piece, pending_lines, pieces_of, rows_for_shared_alone
from mrjob_lelb._user.reducing.unreduced import Section, Unreduced
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.slicing.output import RUN
from mrjob_lelb._user.slicing.portions import Portion
from mrjob_lelb._user.splitting import internal_protocol, splitting_of
from mrjob_lelb._user.step import JobStep

Blocks = Iterable["tuple[int, bytes]"]  # a unit, and some of its lines


PENDING = "pending"  # a message with lines for the merge stage
_NO_UNIT = -1
_AFTER_ALL_RUNS = 1 << 60  # a position


class Keys(NamedTuple):
    """The content of a reducer's `Portion` that was handed back. Before that, it is a list of blocks."""

    unit: int
    data: bytes  # sorted lines
    notices: dict[str, Any]
    pieces: dict[bytes, tuple[tuple[Any, ...], bytes]]  # of split keys: the `Piece`, and its first line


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
        self._first, self._batch_bytes = first, spec.budget.batch
        self._codec = step.codec()
        self._write = self._reducer.writer()
        self._declared = settings.rows if spec.limit.pushed_down else None
        self._marks_order = marks_order(spec)
        self._splitting = splitting_of(self._reducer.call)
        self._pieces_by_unit = pieces_of(spec.plan, notices.get("filled", ())) if settings.splits else {}
        self._pieces: dict[bytes, tuple[Piece, bytes]] = {}  # by own spelling, each with its first line
        self._numbers = NumbersAsText() if self._codec.sort_values and not step.natural else None
        self.clock = KeyClock()
        self._heaviest = [(0, b"")] * TOP_KEYS
        self._keys = self._values = self._values_before = 0  # the values of this key, and of all before it
        self._only_shared = False
        self._fault: Exception | None = None
        sections = self._of_runs(portions) if first.is_cut else self._of_blocks(portions)
        self._unreduced = Unreduced(sections, sorter.directory)

    @property
    def key(self) -> bytes | None:
        """The one that the reducer is at."""
        return self._unreduced.key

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
                output.finish()
                self._emit((RUN, first.task, section.position))
            lines = section.lines
            self._reduce(self._codec.groups(self._naturally(lines) if self._step.natural else lines))
        after_keys()
        self._unreduced.key = None
        if first.is_cut or self._unreduced.is_stopping:  # the rows of a final come after all keys
            output.finish()
            self._emit((RUN, first.task, _AFTER_ALL_RUNS + first.position))
        self._outside_keys(AFTER_ALL_KEYS, self._reducer.final, "reducer_final")
        output.finish()
        return {
            "keys": self._keys,
            "records": self._values_before,
            "heaviest": [pair for pair in self._heaviest if pair[0]],
            "slowest_keys": self.clock.slowest_keys(),
            "units": self.clock.units,
            "warning": self._numbers and self._numbers.warning,
        }

    def begun(self) -> tuple[int, int, bytes | None]:
        return self._keys, self._values_before + self._values, self.key

    def stop(self) -> Iterator[Portion]:
        notices = {name: self._notices[name] for name in ("respelled", "last_key")}
        for unit, position, sorted_lines in self._unreduced.take_rest():
            for lines in batches_of(sorted_lines, self._batch_bytes):
                least, most = key_of(lines[0]), key_of(lines[-1])
                pieces = {
                    key: (tuple(own[0]), own[1]) for key, own in self._pieces.items() if least <= key <= most
                }
                content = Keys(unit, b"\n".join([*lines, b""]), notices, pieces)
                yield Portion(self._first.task, 0, position, len(lines), tuple(content), is_cut=True)
                position += len(lines)

    def _naturally(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        return in_natural_order(self._codec, lines, self._sorter)

    def _of_blocks(self, portions: Iterator[Portion]) -> Iterator[Section]:
        blocks = (block for portion in portions for block in portion.content)
        units = self.clock.timing_units(groupby(blocks, lambda block: block[0]))
        sections = (Section(unit, self._sorted_unit(unit, own)) for unit, own in units)
        if not self._notices["respelled"]:
            yield from sections
            return
        # A key's own spelling may belong among another unit's keys.
        lines = gathered(chain.from_iterable(section.lines for section in sections), len, 1 << 14)
        yield Section(_NO_UNIT, self._sorter.sorted(lines, self._codec.sort_key))

    def _of_runs(self, portions: Iterator[Portion]) -> Iterator[Section]:
        runs = 0

        def unit_and_run(portion: Portion) -> tuple[int, int]:
            nonlocal runs
            runs += portion.begins_run
            return Keys(*portion.content).unit, runs

        def lines_in(portion: Portion) -> list[bytes]:
            keys = Keys(*portion.content)
            self._pieces.update({key: (Piece(*piece), line) for key, (piece, line) in keys.pieces.items()})
            return keys.data.split(b"\n")[:-1]

        sections = ((unit, own) for (unit, _), own in groupby(portions, unit_and_run))
        for unit, own in self.clock.timing_units(sections):
            first = next(own)
            lines = chain.from_iterable(map(lines_in, chain([first], own)))
            yield Section(unit, lines, first.position, first.begins_run)

    def _sorted_unit(self, unit: int, blocks: Blocks) -> Iterable[bytes]:
        codec, respelled = self._codec, self._notices["respelled"]
        batches = (payload.split(b"\n")[:-1] for _, payload in blocks)
        lines = self._sorter.sorted(batches, codec.spelling_key if respelled else codec.sort_key)
        if respelled:
            lines = self._under_own_spellings(lines)
        if unit not in self._pieces_by_unit:
            return lines
        lines = iter(lines)
        first = next(lines)
        self._pieces[key_of(first)] = self._pieces_by_unit[unit], first
        return chain([first], lines)

    def _under_own_spellings(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        for _, same in groupby(lines, key_of):
            spelling = None
            for line in same:
                spelling = self._codec.own_spelling(line) if spelling is None else spelling
                yield self._codec.under(spelling, line)

    def _reduce(self, groups: Iterator[Group]) -> None:
        """Its loop runs once for each key, so what is rare stays behind one test."""
        call, write = self._reducer.call, self._write
        add, begin = self._reducer.output.add, self._marks_order and self._reducer.output.begin
        clock, heaviest, last_key = self.clock, self._heaviest, self._notices["last_key"]
        plain = not (self._declared or self._splitting or self._step.natural)
        numbers, unreduced, wall_clock = self._numbers, self._unreduced, time.perf_counter
        last_as_a_float = last_key and self._notices["respelled"] and last_key + b".0"  # maps know 2.0 as 2
        before = 0.0
        for encoded, key, portions in groups:
            if last_key is not None and encoded > last_key and encoded != last_as_a_float:
                return  # some map dropped rows of this key
            unreduced.key = encoded
            if unreduced.is_stopping and unreduced.is_past(encoded):
                return
            before = before or clock.begin()  # only now has the unit been sorted
            self._keys += 1
            if begin:
                begin(encoded)
            if numbers:
                portions = numbers.watched(encoded, portions)
            if plain and type(portions) is tuple:
                count = len(portions[0])
                self._values_before += count
                add(call(key, iter(portions[0])), write)
            else:
                count = self._reduce_in_portions(encoded, key, self._watched(encoded, iter(portions)))
                self._values_before += count
            if count > heaviest[0][0]:
                heapq.heapreplace(heaviest, (count, encoded))
            now = wall_clock()
            before = now if now < clock.due else clock.lap(encoded, count, before)

    def _reduce_in_portions(self, encoded: bytes, key: Any, portions: Iterator[list[Any]]) -> int:
        """Return the number of values."""
        if self._declared or self._splitting:
            self._reduce_with_care(encoded, key, portions)
        else:
            self._reducer.output.add(self._reducer.call(key, self._counted(portions)), self._write)
        if self._fault:
            raise self._fault
        count, self._values = self._values + sum(map(len, portions)), 0
        return count

    def _reduce_with_care(self, encoded: bytes, key: Any, portions: Iterator[list[Any]]) -> None:
        """For a key whose rows are held to a declaration, or that is a piece."""
        output = self._reducer.output
        if encoded in self._pieces and not self._pieces[encoded][0].is_whole:
            self._reduce_piece(encoded, key, self._counted(portions))
            return
        rows_before = output.rows()
        output.add(self._reducer.call(key, self._counted(portions)), self._write)
        rows = output.rows() - rows_before
        for portion in portions:
            self._values += len(portion)
        if rows and self._only_shared:
            raise rows_for_shared_alone(encoded)
        if self._declared:
            self._expect(1 if self._declared == "per_key" else self._values, rows, f"key {shorten(encoded)}")

    def _reduce_piece(self, encoded: bytes, key: Any, values: Iterator[Any]) -> None:
        assert self._splitting
        piece, first_line = self._pieces[encoded]
        if not piece.is_filled:
            return
        if self._marks_order:
            self._reducer.output.begin(b"%b\0%05d" % (encoded, piece.number))
        pairs = self._splitting.piece(key, values)
        if self._splitting.merge is None:
            self._reducer.output.add(pairs, self._write)
            return
        for data in pending_lines(piece, first_line, pairs, internal_protocol(self._reducer.job).write):
            self._emit((PENDING, data))

    def _watched(self, encoded: bytes, portions: Iterator[list[Any]]) -> Iterator[list[Any]]:
        if self._step.natural:
            portions = checked_order(encoded, portions)
        if self._splitting and self._splitting.shared:
            portions = self._noting_shared(portions, self._splitting.shared)
        return portions

    def _noting_shared(
        self, portions: Iterator[list[Any]], shared: Callable[[Any], bool]
    ) -> Iterator[list[Any]]:
        self._only_shared = True
        for portion in portions:
            self._only_shared = self._only_shared and all(map(shared, portion))
            yield portion

    def _counted(self, portions: Iterator[list[Any]]) -> Iterator[Any]:
        try:
            for portion in portions:
                self._values += len(portion)
                yield from portion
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
