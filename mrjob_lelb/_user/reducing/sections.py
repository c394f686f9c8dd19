"""Sorting a reducer's input, and cutting sorted lines into the portions that it hands back."""

from __future__ import annotations

from itertools import chain, groupby
from typing import Any, Iterable, Iterator, Mapping, NamedTuple

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._user.records.codec import Codec, batches_of, key_of
from mrjob_lelb._user.records.sorting import Sorter
from mrjob_lelb._user.reducing.key_clock import KeyClock
from mrjob_lelb._user.reducing.pieces import PlannedPiece, planned_pieces
from mrjob_lelb._user.reducing.unreduced import Section, positions_of
from mrjob_lelb._user.slicing.portions import Portion

Blocks = Iterable["tuple[int, bytes]"]  # a unit, and some of its lines

_NO_UNIT = -1


class Keys(NamedTuple):
    """The content of a reducer's `Portion` that was handed back. Before that, it is a list of blocks."""

    unit: int
    data: bytes  # sorted lines
    notices: dict[str, Any]
    planned: dict[bytes, tuple[Any, ...]]  # the `PlannedPiece` of each key that the plan has split


class Sections:
    """Turns a reducer's input into sections of sorted lines.

    A planned reducer gets blocks, which it sorts unit by unit. A slice gets runs, which are sorted.
    """

    def __init__(
        self, spec: Spec, task: int, codec: Codec, notices: Mapping[str, Any], sorter: Sorter, clock: KeyClock
    ) -> None:
        #: The keys met so far that the plan has split, by their own spelling.
        self.planned: dict[bytes, PlannedPiece] = {}
        self._planned_by_unit = planned_pieces(spec.plan, notices.get("filled", ()))
        self._task, self._codec, self._notices = task, codec, notices
        self._sorter, self._clock, self._batch_bytes = sorter, clock, spec.budget.batch

    def of_blocks(self, portions: Iterator[Portion]) -> Iterator[Section]:
        blocks = (block for portion in portions for block in portion.content)
        units = self._clock.timing_units(groupby(blocks, lambda block: block[0]))
        sections = (Section(unit, self._sorted_unit(unit, own)) for unit, own in units)
        if not self._notices["respelled"]:
            yield from sections
            return
        # A key's own spelling may belong among another unit's keys.
        lines = gathered(chain.from_iterable(section.lines for section in sections), len, 1 << 14)
        yield Section(_NO_UNIT, self._sorter.sorted(lines, self._codec.sort_key))

    def of_runs(self, portions: Iterator[Portion]) -> Iterator[Section]:
        runs = 0

        def unit_and_run(portion: Portion) -> tuple[int, int]:
            nonlocal runs
            runs += portion.begins_run
            return Keys(*portion.content).unit, runs

        def lines_in(portion: Portion) -> list[bytes]:
            keys = Keys(*portion.content)
            self.planned.update({key: PlannedPiece(*piece) for key, piece in keys.planned.items()})
            return keys.data.split(b"\n")[:-1]

        sections = ((unit, own) for (unit, _), own in groupby(portions, unit_and_run))
        for unit, own in self._clock.timing_units(sections):
            first = next(own)
            lines = chain.from_iterable(map(lines_in, chain([first], own)))
            yield Section(unit, lines, first.position, first.begins_run)

    def _sorted_unit(self, unit: int, blocks: Blocks) -> Iterable[bytes]:
        codec, respelled = self._codec, self._notices["respelled"]
        batches = (payload.split(b"\n")[:-1] for _, payload in blocks)
        lines = self._sorter.sorted(batches, codec.spelling_key if respelled else codec.sort_key)
        if respelled:
            lines = self._under_own_spellings(lines)
        if unit not in self._planned_by_unit:
            return lines
        lines = iter(lines)
        first = next(lines)
        self.planned[key_of(first)] = self._planned_by_unit[unit]
        return chain([first], lines)

    def _under_own_spellings(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        for _, same in groupby(lines, key_of):
            spelling = None
            for line in same:
                spelling = self._codec.own_spelling(line) if spelling is None else spelling
                yield self._codec.under(spelling, line)

    def portions_of(self, unit: int, position: int, sorted_lines: Iterable[bytes]) -> Iterator[Portion]:
        notices = {name: self._notices[name] for name in ("respelled", "last_key")}
        for lines in batches_of(sorted_lines, self._batch_bytes):
            least, most = key_of(lines[0]), key_of(lines[-1])
            planned = {key: tuple(piece) for key, piece in self.planned.items() if least <= key <= most}
            content = tuple(Keys(unit, b"\n".join([*lines, b""]), notices, planned))
            yield Portion(self._task, 0, position, positions_of(unit, len(lines)), content, is_cut=True)
            position += positions_of(unit, len(lines))
