"""What a plan records about itself, for `explain`. Its size does not grow with the keys."""

from __future__ import annotations

import heapq
from typing import Any, Sequence

from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._core.routing import hadoop_hash
from mrjob_lelb._planning.balance import stretches
from mrjob_lelb._planning.figures import tidy, tidy_lower_bound, tidy_upper_bound
from mrjob_lelb._planning.lelb import Visit
from mrjob_lelb._planning.pieces import Columns, Piece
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
    columns: Columns, pieces: Sequence[Piece], reducer_of: Sequence[int], reducers: Sequence[int]
) -> dict[str, Any]:
    """The reducers' loads, the hottest keys, and the same job without a plan."""
    key_loads: list[float] = []
    piece_of: list[int] = []
    for place, piece in enumerate(pieces):
        if piece.end > len(key_loads):  # not a further part of a spread key
            key_loads += columns.loads(piece.first, piece.end, piece.combined)
            piece_of += [place] * (piece.end - piece.first)
    loads = [piece.load for piece in pieces]
    hot_keys = [
        {
            "key": shorten(columns.keys[key]),
            "records": tidy(columns.records[key]),
            "load": tidy(key_loads[key]),
            "reducer": reducer_of[piece_of[key]],
        }
        for key in _hottest(columns, pieces, key_loads, sum(loads) / len(reducers))
    ]
    if not columns.traits.ordered and len(reducers) > 1:
        falling = heapq.nlargest(_HASHED_KEYS, range(len(key_loads)), key=key_loads.__getitem__)
        baseline = _hashed(columns, pieces, reducers, {key: pieces[piece_of[key]] for key in falling})
    else:
        unplaced = stretches(loads, [1] * len(reducers))
        local = sum(piece.held.get(reducers[reducer], 0) for piece, reducer in zip(pieces, unplaced))
        baseline = _baseline(totals(loads, unplaced, len(reducers)), local, estimate=False)
    return {
        "reducer_loads": [tidy(load) for load in totals(loads, reducer_of, len(reducers))],
        "hot_keys": hot_keys,
        "hash": baseline,
    }


def _hottest(columns: Columns, pieces: Sequence[Piece], key_loads: list[float], fair: float) -> list[int]:
    """The keys with most records, and the heaviest if no reducer should carry that much."""
    if columns.traits.ordered:  # most of its keys are single rows, so only those that it spreads are news
        spread = sorted({a.first for a, b in zip(pieces, pieces[1:]) if a.first == b.first})
        return heapq.nlargest(_HOT_KEYS, spread, key=columns.records.__getitem__)
    keys = heapq.nlargest(_HOT_KEYS, range(len(key_loads)), key=columns.records.__getitem__)
    heaviest = max(key_loads, default=0)
    if heaviest > fair and key_loads.index(heaviest) not in keys:
        keys[-1] = key_loads.index(heaviest)
    return keys


def trace_facts(columns: Columns, pieces: Sequence[Piece], trace: Sequence[Visit]) -> list[dict[str, Any]]:
    def name(piece: Piece) -> str:
        first, last = shorten(columns.keys[piece.first], 30), shorten(columns.keys[piece.end - 1], 30)
        return first if piece.end - piece.first == 1 else f"{first} to {last}"

    return [
        {
            "key": name(pieces[visit.unit]),
            "node": visit.node,
            "locality": None if visit.locality is None else float(f"{visit.locality:.4g}"),
            "load": tidy(visit.load),
            "total": pieces[visit.unit].unit.load,
            "excess": tidy(visit.excess) if visit.excess >= 0 else -tidy(-visit.excess),
            "taken": visit.taken,
        }
        for visit in trace
    ]


def _hashed(
    columns: Columns, pieces: Sequence[Piece], reducers: Sequence[int], heavy: dict[int, Piece]
) -> dict[str, Any]:
    loads = [0.0] * len(reducers)
    unhashed: dict[int, float] = {}  # records by node
    for piece in pieces:
        for node, count in piece.held.items():
            unhashed[node] = unhashed.get(node, 0) + count
    local, hashed_keys, hashed_bytes = 0.0, 0, 0
    for key, piece in heavy.items():
        hashed_bytes += len(columns.keys[key])
        if hashed_bytes > _HASHED_BYTES:
            break
        hashed_keys += 1
        reducer = hadoop_hash(columns.keys[key]) % len(reducers)
        loads[reducer] += columns.loads(key, key + 1, piece.combined)[0]
        held = columns.held(key, key + 1, piece.combined)
        local += held.get(reducers[reducer], 0)
        for node, count in held.items():
            unhashed[node] -= count
    estimate = hashed_keys < len(columns.keys)
    if estimate:
        rest = max(sum(piece.load for piece in pieces) - sum(loads), 0) / len(reducers)
        loads = [load + rest for load in loads]
        local += sum(max(unhashed.get(node, 0), 0) for node in reducers) / len(reducers)
    return _baseline(loads, local, estimate)


def _baseline(reducer_loads: Sequence[float], local: float, estimate: bool) -> dict[str, Any]:
    return {
        "reducer_loads": [tidy(load) for load in reducer_loads],
        "local": tidy(local),
        "estimate": estimate,
    }
