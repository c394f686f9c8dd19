"""Which keys of a splittable job are split, and into how many pieces."""

from __future__ import annotations

import heapq
import math
from typing import Sequence

from mrjob_lelb._core.ceilings import MAX_UNITS
from mrjob_lelb._planning.balance import longest_first
from mrjob_lelb._planning.lots import Columns, Lot
from mrjob_lelb._planning.problem import totals

# These are shares of a reducer's fair load. A key above the first is always split, since its records may
# well cost more than the others. Each of the next is tried only if the load is still uneven.
_THRESHOLDS = (1 / 2, 1 / 4, 1 / 8, 1 / 16)
_PIECE = 1 / 8  # pieces this small fill most gaps
# Each piece of a pairwise key is sent all n records. With n/16 pieces, that is one for every eight pairs.
_RECORDS_PER_PAIRWISE_PIECE = 16


def split_hot_keys(columns: Columns, lots: Sequence[Lot], reducers: int, tolerance: float) -> list[Lot]:
    """The same lots, with the pieces of each hot key in its place."""
    fair = sum(lot.load for lot in lots) / reducers
    tried = []
    for threshold in _THRESHOLDS:
        split = _split_above(threshold * fair, min(_PIECE, threshold) * fair, columns, lots, reducers)
        heaviest = _heaviest_if_dealt(split, reducers)
        if heaviest <= (1 + tolerance) * fair:
            return split
        tried.append((heaviest, split))
    return min(tried, key=lambda attempt: attempt[0])[1]


def _split_above(
    least: float, piece: float, columns: Columns, lots: Sequence[Lot], reducers: int
) -> list[Lot]:
    single_keys = [lot for lot in lots if lot.end - lot.first == 1]
    hot = [lot for lot in single_keys if lot.load > least and columns.is_known(lot.first)]
    hot.sort(key=lambda lot: lot.load, reverse=True)
    pieces_of = {}
    units_left = MAX_UNITS // 2
    for lot in hot:
        pieces = _count_pieces(lot, piece, reducers, columns.traits.pairwise)
        units_left -= pieces + reducers  # the keys after it need stripes of their own
        if units_left < 0:
            break
        pieces_of[lot.first] = pieces
    split = []
    for lot in lots:
        pieces = pieces_of.get(lot.first, 1)
        split += [lot] if pieces == 1 else [columns.lot(lot.first, lot.end, pieces)] * pieces
    return split


def _count_pieces(lot: Lot, piece: float, reducers: int, pairwise: bool) -> int:
    """One for every reducer where that is not many more than needed, for then no estimate can be wrong."""
    needed = math.ceil(lot.load / piece)
    pieces = reducers if 2 * needed >= reducers else needed
    most = lot.unit.arriving / _RECORDS_PER_PAIRWISE_PIECE if pairwise else lot.unit.arriving
    return max(min(pieces, int(most)), 1)


def _heaviest_if_dealt(lots: Sequence[Lot], reducers: int) -> float:
    """Roughly as `Dealing` will do it: each key's pieces on as many reducers, and then the other lots."""
    loads = [0.0] * reducers
    one_of_each_key = {lot.first: lot for lot in lots if lot.pieces > 1}
    for lot in sorted(one_of_each_key.values(), key=lambda lot: lot.load, reverse=True):
        for reducer in heapq.nsmallest(lot.pieces, range(reducers), key=loads.__getitem__):
            loads[reducer] += lot.load
    whole = [lot.load for lot in lots if lot.pieces == 1]
    return max(totals(whole, longest_first(whole, [1.0] * reducers, loads), reducers, loads))
