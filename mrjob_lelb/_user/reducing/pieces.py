"""How a key is cut: into the pieces of a `@splittable`, or the tiles of a `@pairwise`.

The cut depends on the key's values alone, and is made whether or not anyone else will take a piece. So the
result is the same whatever the timing. The plan may have split a heavy key among reducers before that.
"""

from __future__ import annotations

from bisect import bisect_left
from functools import lru_cache
from itertools import chain, takewhile
from typing import Any, Callable, Collection, Iterable, Iterator, NamedTuple

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._user.records.codec import Pair
from mrjob_lelb._user.reducing.values import Values

#: A call costs about as much as this many light values do, so a key with no more stays whole.
LEAST_VALUES = 8
_MOST_PIECES = 64
_MOST_BANDS = 32  # which make 528 tiles. Handed back, each value is in this many.


class PlannedPiece(NamedTuple):
    """A reducer's share of a key that the plan has split."""

    number: int = 0
    of: int = 1
    is_filled: bool = True  # it has values that are not shared


def planned_pieces(plan: Plan, filled: Collection[int]) -> dict[int, PlannedPiece]:
    """By unit. `filled` are the units to which some map sent a value that is not shared."""
    found = {}
    for units, _ in plan.pieces.values():
        reduced = [unit for unit in units if unit in filled] or [units[0]]
        for number, unit in enumerate(units):
            if reduced != [unit]:  # or else it is the key as if unsplit
                found[unit] = PlannedPiece(number, len(units), unit in filled)
    return found


class Tile(NamedTuple):
    """The pairs of a value in `left` with a later one in `right`. On the diagonal the two are the same."""

    left: range
    right: range


@lru_cache(256)
def tiles_of(count: int) -> list[Tile]:
    """The triangle of all pairs of so many values."""
    bands = min(count // 2 + 1, _MOST_BANDS)
    ranges = [range(count * band // bands, count * (band + 1) // bands) for band in range(bands)]
    tiles = (Tile(left, right) for band, left in enumerate(ranges) for right in ranges[band:])
    return [
        tile for tile in tiles if tile.left and tile.right and (tile.left != tile.right or len(tile.left) > 1)
    ]


def compared(compare: Callable[..., Any], key: Any, values: Values, tile: Tile) -> Iterator[Pair]:
    """What a `@pairwise` function yields for the pairs of a tile."""
    for place, left in zip(tile.left, values.at(tile.left)):
        for right in values.at(range(max(tile.right.start, place + 1), tile.right.stop)):
            yield from compare(key, left, right) or ()


class Cut:
    """A `@splittable` key in consecutive stretches. A piece also has the shared values of all others."""

    def __init__(
        self, values: Values, shared: Values, shared_places: list[int], is_sorted: bool, piece_values: int
    ) -> None:
        self._values, self._shared, self._shared_places = values, shared, shared_places
        count, own = len(values), len(values) - len(shared)
        # Every piece reads the shared values again, which should not cost many times what the key does.
        affordable = LEAST_VALUES * (own // max(len(shared), 1) + 1)
        pieces = max(min(-(-own // piece_values), affordable, _MOST_PIECES), 1)
        ends = [0]
        for piece in range(1, pieces + 1):
            end = max(count * piece // pieces, ends[-1])
            ends.append(self._past_equals(end) if is_sorted and ends[-1] < end < count else end)
        stretches = (range(start, end) for start, end in zip(ends, ends[1:]))
        self.stretches = [each for each in stretches if len(each) > len(self._shared_in(each))]

    def portions(self, stretch: range) -> Iterator[list[Any]]:
        """A piece's values, in the order in which the key has them."""
        if not self._shared_places:
            return self._values.portions(stretch)
        inside = self._shared_in(stretch)
        before, after = range(inside.start), range(inside.stop, len(self._shared))
        return chain(self._shared.copies(before), self._values.portions(stretch), self._shared.copies(after))

    def _shared_in(self, stretch: range) -> range:
        return range(*(bisect_left(self._shared_places, place) for place in (stretch.start, stretch.stop)))

    def _past_equals(self, end: int) -> int:
        """A piece of sorted values is a range of them, so equal ones stay together."""
        later = chain.from_iterable(self._values.portions(range(end - 1, len(self._values))))
        last = next(later)
        return end + sum(1 for _ in takewhile(lambda value: value == last, later))


def noting_shared(
    portions: Iterable[list[Any]], is_shared: Callable[[Any], bool], shared: Values, places: list[int]
) -> Iterator[list[Any]]:
    """Passes the portions on, and adds copies of their shared values to `shared`."""
    first = 0
    for portion in portions:
        found = [place for place, value in enumerate(portion) if is_shared(value)]
        shared.add(shared.copy_of([portion[place] for place in found]))
        places += [first + place for place in found]
        first += len(portion)
        yield portion


def rows_for_shared_alone(key: bytes) -> DataError:
    return DataError(
        f"the reducer is not splittable as declared: it gives rows for key {shorten(key)}, which has only "
        "shared values. Each piece would give them again. Fix it, or remove @splittable."
    )
