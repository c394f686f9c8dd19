"""From the lots' owners to the units of a job that only groups its keys."""

from __future__ import annotations

import heapq
from itertools import groupby
from typing import AbstractSet, Sequence

from mrjob_lelb._core.ceilings import MAX_UNITS
from mrjob_lelb._planning.counts import Counts
from mrjob_lelb._planning.dealing import Dealing, Owner
from mrjob_lelb._planning.goal import Goal
from mrjob_lelb._planning.locality import local_leads
from mrjob_lelb._planning.lots import Lot
from mrjob_lelb._planning.problem import Problem
from mrjob_lelb._planning.ranges import Ranges
from mrjob_lelb._planning.stripes import Stripes

_UNITS_PER_REDUCER = 64  # that locality may cost; every unit is a block from every map
_UNITS_FOR_SPEED = 16  # for each reducer: several small sorts stay in the cache, and beat one large one
_SMALL_UNIT = 256 << 10  # bytes
_KEYS_ALONE = 8  # the heaviest keys get units of their own, and with them their own MLSR test
_UNITS_FOR_KEYS_ALONE = 512


def stripe(
    counts: Counts,
    ranges: Ranges,
    problem: Problem,
    solved: Sequence[int],
    reducers: Sequence[int],
    goal: Goal,
) -> tuple[Stripes, float]:
    """The units, and the limit on a reducer's load.

    `solved` gives every lot a node. A lot keeps it where that wins locality, and in a table always.
    """
    lots, exact = ranges.lots, counts.fraction is None
    heavy = {number for number, lot in enumerate(lots) if ranges.is_heavy(lot)}
    leads = local_leads(ranges.columns, lots, solved, len(problem.capacities))
    owners: list[Owner] = [
        node if exact or leads[lot] or (lot in heavy and goal.algorithm == "lelb") else None
        for lot, node in enumerate(solved)
    ]
    most_units = MAX_UNITS // 2 if exact else min(_UNITS_PER_REDUCER * len(reducers), MAX_UNITS // 2)
    units_by_size = MAX_UNITS // 8
    size = sum(lot.size for lot in lots)
    quick_to_sort = max(size / len(reducers) / _UNITS_FOR_SPEED, _SMALL_UNIT)
    while True:
        dealing = Dealing(lots, heavy, reducers, problem.capacities, goal, cautious=counts.heads_only)
        alike, kept = _fewer_runs(lots, heavy, owners, dealing, most_units)
        dealing.place(kept)
        for lot in dealing.overflow(kept, leads) if goal.algorithm == "refined" else ():
            kept[lot] = None
        dealing.pour(kept)
        stripes = Stripes(ranges.columns, dealing, goal.tolerance)
        unit_bytes = max(min(goal.unit_bytes, quick_to_sort), size / max(units_by_size, 1))
        stripes.lay_out(alike, kept, _alone(lots, heavy, len(reducers)), unit_bytes)
        if len(stripes.units) <= MAX_UNITS - len(reducers):
            return stripes, dealing.limit
        most_units //= 2
        units_by_size //= 2


def _fewer_runs(
    lots: Sequence[Lot], heavy: AbstractSet[int], owners: Sequence[Owner], dealing: Dealing, most_units: int
) -> tuple[list[Lot], list[Owner]]:
    """Keep the units few: neighbours that differ in their owner or local reduce cannot share stripes.

    The heaviest runs of alike neighbours stay as they are. The others lose their owner, and are taken
    to be reduced locally if most lots are.
    """
    light = [number for number in range(len(lots)) if number not in heavy]
    runs = [list(run) for _, run in groupby(light, lambda lot: (owners[lot], lots[lot].combined))]
    alike, kept = list(lots), list(owners)
    if sum(len(dealing.reducers_of[owners[run[0]]]) for run in runs) <= most_units:
        return alike, kept
    mostly_combined = 2 * sum(lots[lot].combined for lot in light) > len(light)
    for run in sorted(runs, key=lambda run: -sum(lots[lot].load for lot in run)):
        # Beside its own stripes, a run may need those of the gap after it.
        most_units -= len(dealing.reducers_of[owners[run[0]]]) + len(dealing.reducers_of[None])
        for lot in run if most_units < 0 else ():
            alike[lot], kept[lot] = lots[lot]._replace(combined=mostly_combined), None
    return alike, kept


def _alone(lots: Sequence[Lot], heavy: AbstractSet[int], reducers: int) -> set[int]:
    """The lots that get a range of their own. Each cuts a striped range in two."""
    pieces = {lot for lot in heavy if lots[lot].pieces > 1}
    count = min(_KEYS_ALONE, _UNITS_FOR_KEYS_ALONE // reducers)
    return pieces.union(heapq.nlargest(count, sorted(heavy - pieces), key=lambda lot: lots[lot].load))
