"""Reducing a key piece by piece, so that the pieces which are not begun can be handed back.

A piece or tile travels as if it were a key: its lines start with a *label*, which is its key and its number,
and so sort right after that key. Each line has some of its values, packed and in hexadecimal.
"""

from __future__ import annotations

import contextlib
import threading
from functools import partial
from itertools import chain, starmap
from operator import length_hint
from typing import Any, Callable, Iterable, Iterator

from mrjob_lelb._user.phase import Phase
from mrjob_lelb._user.records.codec import Pair
from mrjob_lelb._user.reducing.pieces import (
    LEAST_VALUES,
    Cut,
    PlannedPiece,
    Tile,
    compared,
    noting_shared,
    rows_for_shared_alone,
    tiles_of,
)
from mrjob_lelb._user.reducing.values import Values
from mrjob_lelb._user.splitting import Splitting, internal_protocol
from mrjob_lelb._user.step import JobStep

_NUMBER_BYTES = 9  # of a label, after its key
_LEFT, _RIGHT = b"l", b"r"  # a line's side of its tile. A piece has only a left.


def key_in(label: bytes) -> bytes:
    return label[:-_NUMBER_BYTES]


class Splitter:
    """Calls a `@splittable` or `@pairwise` reducer on one piece of a key after another.

    The reducer's thread calls `reduce`. Another may call `take_rest`, while it holds `lock`.
    """

    def __init__(
        self,
        step: JobStep,
        phase: Phase,
        splitting: Splitting,
        marks_order: bool,
        directory: str,
        memory: int,
        is_tiny: bool,
    ) -> None:
        # A tiny input has few calls to save, and if it is slow then each value is.
        self._piece_values = 1 if is_tiny else LEAST_VALUES
        self.lock = threading.Lock()
        self.count = 0  # the values of the key at hand
        self.handed_back = 0  # pieces
        #: Whether a checkpoint keeps a key piece by piece. One that is merged is kept only as a whole.
        self.keeps_pieces = not splitting.merge
        self._phase, self._splitting, self._marks_order = phase, splitting, marks_order
        self._write, self._protocol = phase.writer(), internal_protocol(phase.job)
        self._packing, self._is_sorted = step.packing(), bool(step.job.sort_values())
        self._new_values = partial(Values.of, packing=self._packing, directory=directory, memory=memory)
        self._pieces = 0
        self._unbegun: Iterator[int] = iter(())
        self._lines_of: Callable[[int], Iterator[bytes]] = lambda number: iter(())

    def share_left(self) -> float:
        """Of the key at hand."""
        return length_hint(self._unbegun) / self._pieces if self._pieces else 0.0

    def reduce(
        self,
        encoded: bytes,
        key: Any,
        portions: Iterable[list[Any]],
        planned: PlannedPiece,
        skips: Callable[[bytes], bool],
    ) -> list[list[bytes]] | None:
        """Write the rows of the pieces but those whose label it `skips`.

        If they need a merge with others' outputs, return ours instead.
        """
        with contextlib.ExitStack() as opened:
            prepare = self._prepare_tiles if self._splitting.is_pairwise else self._prepare_pieces
            with self.lock:
                label, call, first = prepare(encoded, key, portions, planned, opened)
            wanted = (number for number in self._unbegun if not skips(label(number)))
            outputs = [self._run(label(number), key, first, call(number), planned) for number in wanted]
            with self.lock:  # the other thread may still be reading the values
                self._pieces, is_shared_out = 0, self.handed_back or planned.of > 1
        if self._splitting.merge and is_shared_out:
            return outputs
        if not self._splitting.merge or not outputs:
            return None
        pairs = [[tuple(self._protocol.read(line)) for line in own[2:]] for own in outputs]
        self._phase.output.add(self._splitting.merge(key, pairs), self._write)
        return None

    def reduce_handed_back(self, label: bytes, lines: Iterable[bytes]) -> list[list[bytes]]:
        """One piece or tile that another task had."""
        found = (
            (side, *self._packing.unpack(bytes.fromhex(data.decode())))
            for _, side, data in map(_fields, lines)
        )
        _, key, portion = first = next(found)
        sides, planned = chain([first], found), PlannedPiece(of=2)
        if not self._splitting.is_pairwise:
            values = chain.from_iterable(portion for _, _, portion in sides)
            outputs = self._run(label, key, portion[:1], self._splitting.piece(key, values), planned)
            return [outputs] if self._splitting.merge else []
        with contextlib.closing(self._new_values(key, [])) as held:
            left = 0
            for side, _, portion in sides:
                held.add(portion)
                left += len(portion) * (side == _LEFT)
            tile = Tile(range(left), range(left if left < len(held) else 0, len(held)))
            self._run(label, key, [], compared(self._splitting.piece, key, held, tile), planned)
        return []

    def take_rest(self) -> Iterator[bytes]:
        """The lines of the pieces that are not begun."""
        numbers = list(self._unbegun)  # one call, which the reducer's thread cannot come between
        self.handed_back += len(numbers)
        return chain.from_iterable(map(self._lines_of, numbers))

    def _prepare_tiles(
        self,
        encoded: bytes,
        key: Any,
        portions: Iterable[list[Any]],
        planned: PlannedPiece,
        opened: contextlib.ExitStack,
    ) -> tuple[Callable[[int], bytes], Callable[[int], Iterable[Pair] | None], list[Any]]:
        values = opened.enter_context(contextlib.closing(self._new_values(key, portions)))
        tiles, label = tiles_of(len(values)), partial(_label, encoded, 0)

        def lines_of(number: int) -> Iterator[bytes]:
            left, right = tiles[number]
            yield from self._lines(label(number), _LEFT, key, values.portions(left))
            yield from self._lines(
                label(number), _RIGHT, key, values.portions(right) if right != left else ()
            )

        self._begin(len(values), range(planned.number, len(tiles), planned.of), lines_of)
        return label, lambda number: compared(self._splitting.piece, key, values, tiles[number]), []

    def _prepare_pieces(
        self,
        encoded: bytes,
        key: Any,
        portions: Iterable[list[Any]],
        planned: PlannedPiece,
        opened: contextlib.ExitStack,
    ) -> tuple[Callable[[int], bytes], Callable[[int], Iterable[Pair] | None], list[Any]]:
        shared = opened.enter_context(contextlib.closing(self._new_values(key, [])))
        places: list[int] = []
        if self._splitting.shared:
            portions = noting_shared(portions, self._splitting.shared, shared, places)
        values = opened.enter_context(contextlib.closing(self._new_values(key, portions)))
        cut = Cut(values, shared, places, self._is_sorted, self._piece_values)
        label = partial(_label, encoded, planned.number)
        first = next(values.copies(range(1))) if self._splitting.merge else []
        if not cut.stretches and planned.is_filled:
            self._check_silent(encoded, key, values)

        def lines_of(number: int) -> Iterator[bytes]:
            return self._lines(label(number), _LEFT, key, cut.portions(cut.stretches[number]))

        def call(number: int) -> Iterable[Pair] | None:
            own = chain.from_iterable(cut.portions(cut.stretches[number]))
            pairs: Iterable[Pair] | None = self._splitting.piece(key, own)
            return pairs

        self._begin(len(values), range(len(cut.stretches)), lines_of)
        return label, call, first

    def _begin(self, count: int, numbers: range, lines_of: Callable[[int], Iterator[bytes]]) -> None:
        self.count, self._lines_of = count, lines_of
        self._unbegun, self._pieces = iter(numbers), len(numbers)

    def _check_silent(self, encoded: bytes, key: Any, values: Values) -> None:
        """The key has only shared values."""
        output = self._phase.output
        rows = output.rows()
        output.add(self._phase.call(key, iter(values.at(range(len(values))))), self._write)
        if output.rows() > rows:
            raise rows_for_shared_alone(encoded)

    def _run(
        self, label: bytes, key: Any, first: list[Any], pairs: Iterable[Pair] | None, planned: PlannedPiece
    ) -> list[bytes]:
        if self._splitting.merge:
            spelled = self._packing.pack(key, first)
            return [label[1 - _NUMBER_BYTES :], spelled, *starmap(self._protocol.write, pairs or ())]
        if self._marks_order and planned.of > 1:
            self._phase.output.begin(label)
        self._phase.output.add(pairs, self._write)
        return []

    def _lines(self, label: bytes, side: bytes, key: Any, portions: Iterable[list[Any]]) -> Iterator[bytes]:
        for portion in filter(None, portions):
            yield b"\t".join([label, side, self._packing.pack(key, portion).hex().encode()])


def _label(encoded: bytes, planned: int, number: int) -> bytes:
    return b"%b\0%05d%03d" % (encoded, planned, number)


def _fields(line: bytes) -> list[bytes]:
    return line.split(b"\t")
