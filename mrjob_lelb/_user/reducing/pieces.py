"""The pieces of a split key in their reducers, and the stage that merges their outputs."""

from __future__ import annotations

from collections import defaultdict
from itertools import chain
from typing import Collection, Iterable, Iterator, NamedTuple

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._engine.spill import packed
from mrjob_lelb._user.records.codec import Pair, Write, key_of
from mrjob_lelb._user.splitting import internal_protocol, splitting_of
from mrjob_lelb._user.step import JobStep


class Piece(NamedTuple):
    """What a reducer knows of the unit that it is at."""

    first_unit: int  # of its key, which that names
    number: int
    is_filled: bool  # it has values that are not shared
    is_whole: bool  # no other piece of its key is reduced, so it is the key as if unsplit


def pieces_of(plan: Plan, filled: Collection[int]) -> dict[int, Piece]:
    """By unit. `filled` are the units to which some map sent a value that is not shared."""
    found = {}
    for units, _ in plan.pieces.values():
        reduced = [unit for unit in units if unit in filled] or [units[0]]
        for number, unit in enumerate(units):
            found[unit] = Piece(units[0], number, unit in filled, reduced == [unit])
    return found


def rows_for_shared_alone(key: bytes) -> DataError:
    return DataError(
        f"the reducer is not splittable as declared: it gives rows for key {shorten(key)}, which has only "
        "shared values. Each piece would give them again. Fix it, or remove @splittable."
    )


def pending_lines(
    piece: Piece, first_line: bytes, pairs: Iterable[Pair] | None, write: Write
) -> Iterator[bytes]:
    """A piece for the merge stage: one of its shuffled lines, which spells the key, and then its outputs."""
    label = b"%d\t%d\t" % (piece.first_unit, piece.number)
    outputs = (write(key, value) for key, value in pairs or ())
    # In hexadecimal, since a protocol may write any byte, and the stage reads these as lines of text.
    lines = (label + line.hex().encode() for line in chain([first_line], outputs))
    return (data for data, _ in packed(lines, 1 << 17))


class Merging:
    """The merge stage. It holds the outputs in memory, as `merge` must have them."""

    def __init__(self, step: JobStep, marks_order: bool) -> None:
        self.key: bytes | None = None  # that `merge` is at
        self._step = step
        self._marks_order = marks_order

    def run(self, lines: Iterable[bytes]) -> None:
        reducer, codec = self._step.started("reducer"), self._step.codec()
        splitting, read = splitting_of(reducer.call), internal_protocol(reducer.job).read
        assert splitting
        assert splitting.merge
        for pieces in sorted(_by_key(lines), key=lambda pieces: key_of(pieces[0][0])):
            self.key, key, _ = next(codec.groups(pieces[0][:1]))
            outputs = [[tuple(read(line)) for line in piece[1:]] for piece in pieces]
            if self._marks_order:
                reducer.output.begin(self.key)
            reducer.output.add(splitting.merge(key, outputs), reducer.writer())
        reducer.output.finish()


def _by_key(lines: Iterable[bytes]) -> list[list[list[bytes]]]:
    """For each key its pieces in order, and for each piece its lines."""
    keys: dict[bytes, dict[int, list[bytes]]] = defaultdict(lambda: defaultdict(list))
    for line in lines:
        first_unit, number, content = line.split(b"\t")
        keys[first_unit][int(number)].append(bytes.fromhex(content.decode()))
    return [[pieces[number] for number in sorted(pieces)] for pieces in keys.values()]
