"""What a plan records about itself, for `explain`. Its size does not grow with the keys."""

from __future__ import annotations

import heapq
from typing import Any, Sequence

from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._core.routing import hadoop_hash
from mrjob_lelb._planning.balance import stretches
from mrjob_lelb._planning.figures import tidy, tidy_lower_bound, tidy_upper_bound
from mrjob_lelb._planning.lelb import Visit
from mrjob_lelb._planning.lots import Columns, Lot
from mrjob_lelb._planning.problem import Problem, totals
from mrjob_lelb._planning.refined import Outcome

_HOT_KEYS = 10
# Hashing in Python is slow, so the baseline hashes the heaviest keys and spreads the rest evenly.
_HASHED_KEYS, _HASHED_BYTES = 2000, 100_000


def node_facts(problem: Problem, outcome: Outcome) -> dict[str, Any]:
    loads = totals(problem.loads, outcome.owners, len(problem.capacities))
    local, highest = tidy(problem.local(outcome.owners)), tidy(problem.heaviest(outcome.owners))
    total = tidy(sum(sum(held.values()) for held in problem.held))
    return {
        "loads": [tidy(load) for load in loads],
        "capacities": [tidy(capacity) for capacity in problem.capacities],
        "heaviest": highest,
        "lower_bound": min(tidy_lower_bound(outcome.lower_bound), highest),
        "limit": None if outcome.limit is None else tidy_upper_bound(outcome.limit),
        "local": local,
        "local_bound": min(max(tidy_upper_bound(outcome.local_bound), local), total),
        "total": total,
    }


def reducer_facts(
    columns: Columns, lots: Sequence[Lot], plan: Plan, unit_loads: Sequence[float] = ()
) -> dict[str, Any]:
    """The reducers' loads, the hottest keys, and the same job without a plan."""
    reducers = plan.reducers
    reducer_of = [unit.reducer for unit in plan.units]
    unit_loads = unit_loads or [unit.load for unit in plan.units]
    key_loads: list[float] = []
    lot_of: list[int] = []
    for place, lot in enumerate(lots):
        if lot.end > len(key_loads):  # not a further piece of a key
            key_loads += columns.loads(lot.first, lot.end, lot.combined)
            lot_of += [place] * (lot.end - lot.first)
    loads = [lot.load for lot in lots]
    hot_keys = [
        {
            "key": shorten(columns.keys[key]),
            "records": tidy(columns.records[key]),
            "load": tidy(key_loads[key]),
            "reducer": reducer_of[plan.unit_of(columns.keys[key])],
            "pieces": lots[lot_of[key]].pieces,
        }
        for key in _hottest(columns, lots, key_loads, sum(loads) / len(reducers))
    ]
    if not columns.traits.ordered and len(reducers) > 1:
        falling = heapq.nlargest(_HASHED_KEYS, range(len(key_loads)), key=key_loads.__getitem__)
        baseline = _hashed(columns, lots, reducers, {key: lots[lot_of[key]] for key in falling})
    else:
        unplaced = stretches(loads, [1] * len(reducers))
        local = sum(lot.held.get(reducers[reducer], 0) for lot, reducer in zip(lots, unplaced))
        baseline = _baseline(totals(loads, unplaced, len(reducers)), local, estimate=False)
    return {
        "reducer_loads": [tidy(load) for load in totals(unit_loads, reducer_of, len(reducers))],
        "heaviest_key": tidy(max(key_loads, default=0)),
        "hot_keys": hot_keys,
        "hash": baseline,
    }


def _hottest(columns: Columns, lots: Sequence[Lot], key_loads: list[float], fair: float) -> list[int]:
    """The keys with most records, and the heaviest ones if a reducer could carry few of those."""
    if columns.traits.ordered:  # most of its keys are single rows, so only those that it splits are news
        split = sorted({lot.first for lot in lots if lot.pieces > 1})
        return heapq.nlargest(_HOT_KEYS, split, key=columns.records.__getitem__)
    every_key = range(len(key_loads))
    heaviest = heapq.nlargest(_HOT_KEYS, every_key, key=key_loads.__getitem__)
    most_records = heapq.nlargest(_HOT_KEYS, every_key, key=columns.records.__getitem__)
    hottest = dict.fromkeys([key for key in heaviest if key_loads[key] > fair / 2] + most_records)
    return [key for key in hottest if columns.is_known(key)][:_HOT_KEYS]


def trace_facts(columns: Columns, lots: Sequence[Lot], trace: Sequence[Visit]) -> dict[str, Any]:
    def name(lot: Lot) -> str:
        first, last = shorten(columns.keys[lot.first], 30), shorten(columns.keys[lot.end - 1], 30)
        return first if lot.end - lot.first == 1 else f"{first} to {last}"

    visits = [
        {
            "key": name(lots[visit.unit]),
            "node": visit.node,
            "locality": None if visit.locality is None else float(f"{visit.locality:.4g}"),
            "load": tidy(visit.load),
            "total": lots[visit.unit].unit.load,
            "excess": tidy(visit.excess) if visit.excess >= 0 else -tidy(-visit.excess),
            "taken": visit.taken,
        }
        for visit in trace
    ]
    return {"trace": visits, "trace_cut": sum(visit.taken for visit in trace) < len(lots)}


def _hashed(
    columns: Columns, lots: Sequence[Lot], reducers: Sequence[int], heavy: dict[int, Lot]
) -> dict[str, Any]:
    loads = [0.0] * len(reducers)
    unhashed: dict[int, float] = {}  # records by node
    # Hashing sends a pairwise key once, where a plan sends it to every piece.
    for lot in {lot.first: lot for lot in lots}.values() if columns.traits.pairwise else lots:
        for node, count in lot.held.items():
            unhashed[node] = unhashed.get(node, 0) + count
    total = {"total": tidy(sum(unhashed.values()))} if columns.traits.pairwise else {}
    local, hashed_keys, hashed_bytes = 0.0, 0, 0
    for key, lot in heavy.items():
        hashed_bytes += len(columns.keys[key])
        if hashed_bytes > _HASHED_BYTES:
            break
        hashed_keys += 1
        reducer = hadoop_hash(columns.keys[key]) % len(reducers)
        loads[reducer] += columns.loads(key, key + 1, lot.combined)[0]
        held = columns.held(key, key + 1, lot.combined)
        local += held.get(reducers[reducer], 0)
        for node, count in held.items():
            unhashed[node] -= count
    estimate = hashed_keys < len(columns.keys)
    if estimate:
        rest = max(sum(lot.load for lot in lots) - sum(loads), 0) / len(reducers)
        loads = [load + rest for load in loads]
        local += sum(max(unhashed.get(node, 0), 0) for node in reducers) / len(reducers)
    return {**_baseline(loads, local, estimate), **total}


def _baseline(reducer_loads: Sequence[float], local: float, estimate: bool) -> dict[str, Any]:
    return {
        "reducer_loads": [tidy(load) for load in reducer_loads],
        "local": tidy(local),
        "estimate": estimate,
    }
