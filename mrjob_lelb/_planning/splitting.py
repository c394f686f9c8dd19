"""Which keys of a splittable job are split, and into how many pieces."""

from __future__ import annotations

import math
from typing import Sequence

from mrjob_lelb._core.ceilings import MAX_UNITS
from mrjob_lelb._planning.balance import longest_first
from mrjob_lelb._planning.lots import Columns, Lot
from mrjob_lelb._planning.problem import heaviest

# All three are shares of a reducer's fair load.
_HOT = 1 / 2  # a heavier key is always split: its records may well cost more than the others
_AWKWARD = 1 / 8  # a heavier key is split if whole keys do not pack within the tolerance
_PIECE = 1 / 8  # pieces this small fill any gap


def split_hot_keys(columns: Columns, lots: Sequence[Lot], reducers: int, tolerance: float) -> list[Lot]:
    """The same lots, with the pieces of each hot key in its place."""
    fair = sum(lot.load for lot in lots) / reducers
    split = _split_above(_HOT * fair, columns, lots, reducers, fair)
    loads, equal = [lot.load for lot in split], [1.0] * reducers
    if heaviest(loads, longest_first(loads, equal), equal) <= (1 + tolerance) * fair:
        return split
    return _split_above(_AWKWARD * fair, columns, lots, reducers, fair)


def _split_above(
    least: float, columns: Columns, lots: Sequence[Lot], reducers: int, fair: float
) -> list[Lot]:
    hot = [
        lot for lot in lots if lot.end - lot.first == 1 and lot.load > least and columns.is_known(lot.first)
    ]
    hot.sort(key=lambda lot: lot.load, reverse=True)
    # A split key may add two units for each reducer: its pieces, and the stripes of the keys after it.
    most_keys = MAX_UNITS // 4 // (2 * reducers)
    pieces_of = {lot.first: _count_pieces(lot, reducers, fair) for lot in hot[:most_keys]}
    split = []
    for lot in lots:
        pieces = pieces_of.get(lot.first, 1)
        split += [lot] if pieces == 1 else [columns.lot(lot.first, lot.end, pieces)] * pieces
    return split


def _count_pieces(lot: Lot, reducers: int, fair: float) -> int:
    """One for every reducer where that is not many more than needed, for then no estimate can be wrong."""
    needed = math.ceil(lot.load / (_PIECE * fair))
    pieces = reducers if 2 * needed >= reducers else needed
    return max(min(pieces, int(lot.unit.arriving)), 1)
