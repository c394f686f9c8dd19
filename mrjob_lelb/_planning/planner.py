"""From counts to a plan."""

from __future__ import annotations

import math
from itertools import accumulate
from typing import Any, Sequence

from mrjob_lelb._core.keytext import escape
from mrjob_lelb._core.plan import Plan, Unit
from mrjob_lelb._core.routing import hadoop_hash
from mrjob_lelb._planning.balance import stretches
from mrjob_lelb._planning.bounds import SLACK, lowest_heaviest
from mrjob_lelb._planning.counts import Counts
from mrjob_lelb._planning.facts import node_facts, reducer_facts, trace_facts
from mrjob_lelb._planning.figures import tidy
from mrjob_lelb._planning.goal import ALGORITHMS, BALANCES, Goal
from mrjob_lelb._planning.lelb import lelb
from mrjob_lelb._planning.pieces import Columns, Piece
from mrjob_lelb._planning.problem import Problem
from mrjob_lelb._planning.ranges import LITERAL_KEYS, Ranges
from mrjob_lelb._planning.reducers import deal_reducers, node_capacities, share_out
from mrjob_lelb._planning.refined import QUICK, THOROUGH, Outcome, assess, refine

__all__ = ["ALGORITHMS", "BALANCES", "Goal", "make_plan"]

_DEFAULT_LTV = 0.05  # of the average load
_WORTH_MORE_PARTS = 0.03  # the least share of the records that must be won to cut a sort into more parts


def make_plan(counts: Counts, goal: Goal) -> Plan:
    goal.check(counts)
    if goal.algorithm == "hash" and not counts.traits.ordered:
        return _hashed_plan(counts, goal)
    ranges = Ranges(counts, goal, goal.reducers or len(counts.nodes))
    columns, pieces = ranges.columns, ranges.pieces
    reducers, problem = _pose(counts, goal, pieces)
    facts: dict[str, Any] = {}

    if goal.algorithm == "hash":
        reducer_of = stretches(problem.loads, [1] * len(reducers))
        outcome = assess(problem, [reducers[reducer] for reducer in reducer_of], goal.tolerance)
    else:
        average = sum(problem.loads) / len(set(reducers))
        ltv = _DEFAULT_LTV * average if goal.ltv is None else goal.ltv
        owners, trace = lelb(problem, ltv)
        facts = {"ltv": tidy(ltv), "trace": trace_facts(columns, pieces, trace)}
        facts["trace_cut"] = sum(visit.taken for visit in trace) < len(pieces)
        if goal.algorithm == "lelb" or len(set(reducers)) == 1:
            outcome = assess(problem, owners, goal.tolerance)
        else:
            outcome = refine(problem, owners, goal.tolerance, THOROUGH if counts.fraction is None else QUICK)
            in_order = (
                _in_key_order(counts, columns, pieces, problem, outcome) if counts.traits.ordered else None
            )
            if in_order is not None and in_order != outcome.owners:
                outcome = outcome._replace(owners=in_order)
                facts["in_key_order"] = True
        reducer_of = share_out(problem.loads, outcome.owners, reducers, counts.traits.ordered, goal.tolerance)

    if counts.fraction is None and not counts.traits.ordered and len(pieces) < len(columns.keys):
        outcome = _bounded_by_keys(columns, pieces, problem, outcome)
    facts = {**node_facts(problem, outcome), **reducer_facts(columns, pieces, reducer_of, reducers), **facts}
    return _plan(counts, goal, reducers, ranges.units(reducer_of), facts, hashed=False)


def _pose(counts: Counts, goal: Goal, pieces: Sequence[Piece]) -> tuple[list[int], Problem]:
    """Each reducer's node, and the problem of giving the pieces to those nodes."""
    nodes = len(counts.nodes)
    count = goal.reducers or nodes
    holdings = [0.0] * nodes
    if count < nodes and goal.algorithm != "hash":
        for piece in pieces:
            for node, records in piece.held.items():
                holdings[node] += records
    reducers = deal_reducers(count, goal.capacities or [1] * nodes, holdings)
    capacities = node_capacities(reducers, goal.capacities, nodes)
    return reducers, Problem([piece.held for piece in pieces], [piece.load for piece in pieces], capacities)


def _in_key_order(
    counts: Counts, columns: Columns, pieces: Sequence[Piece], problem: Problem, outcome: Outcome
) -> list[int] | None:
    """One stretch per node, if all that `outcome` wins over that could be the sample's noise.

    In evenly mixed data some node leads in every range by chance. Following it wins nothing on the real
    input, and makes a part of every range.
    """
    owners = stretches(problem.loads, problem.capacities)
    nodes = len(counts.nodes)
    won = beyond_noise = 0.0
    for piece, chosen, in_order in zip(pieces, outcome.owners, owners):
        seen = piece.unit.records * (counts.fraction or 1)
        if piece.unit.key is None:  # a key may stand for many rows, but was seen as one
            seen = min(seen, columns.cells(piece.first, piece.end))
        # By Bernstein's inequality, chance seldom gives one of `nodes` equal counts a lead above this.
        by_chance = 2 * math.sqrt(2 * math.log(nodes) * seen / nodes) + math.log(nodes) / 2
        noise = piece.unit.records * by_chance / max(seen, 1)
        lead = piece.held.get(chosen, 0) - piece.held.get(in_order, 0)
        won += lead
        if counts.fraction in (None, 1) or abs(lead) > noise:
            beyond_noise += lead
    balanced = problem.heaviest(owners) <= (outcome.limit or 0) * SLACK
    worth = _WORTH_MORE_PARTS * sum(piece.unit.records for piece in pieces)
    return owners if balanced and min(won, beyond_noise) <= worth else None


def _hashed_plan(counts: Counts, goal: Goal) -> Plan:
    buckets: list[list[bytes]] = [[] for _ in range(goal.reducers or len(counts.nodes))]
    for key in sorted(counts.cells):
        buckets[hadoop_hash(key) % len(buckets)].append(key)
    columns = Columns(counts, goal, [key for bucket in buckets for key in bucket])
    edges = [0, *accumulate(map(len, buckets))]
    pieces = [columns.piece(first, end) for first, end in zip(edges, edges[1:])]
    reducers, problem = _pose(counts, goal, pieces)

    outcome = _bounded_by_keys(columns, pieces, problem, Outcome(reducers, 0, 0))
    facts = {**node_facts(problem, outcome), **reducer_facts(columns, pieces, range(len(pieces)), reducers)}
    facts["hash"] = {"reducer_loads": facts["reducer_loads"], "local": facts["local"], "estimate": False}
    if counts.fraction is None and len(counts.cells) <= LITERAL_KEYS:  # no unit names them for `explain`
        facts["keys"] = [escape(key) for key in sorted(counts.cells)]
    units = [piece.unit._replace(reducer=reducer) for reducer, piece in enumerate(pieces)]
    return _plan(counts, goal, reducers, units, facts, hashed=True)


def _bounded_by_keys(
    columns: Columns, pieces: Sequence[Piece], problem: Problem, outcome: Outcome
) -> Outcome:
    """Bounds that hold however the keys are grouped into units."""
    key_loads = [load for piece in pieces for load in columns.loads(piece.first, piece.end, piece.combined)]
    most_local = sum(columns.most_local(piece.first, piece.end, piece.combined) for piece in pieces)
    return outcome._replace(
        lower_bound=lowest_heaviest(key_loads, problem.capacities), local_bound=most_local
    )


def _plan(
    counts: Counts, goal: Goal, reducers: list[int], units: list[Unit], facts: dict[str, Any], hashed: bool
) -> Plan:
    asked = {
        "job": counts.key["job"],
        "traits": counts.traits._asdict(),
        "nodes": list(counts.nodes),
        "fraction": counts.fraction,
        "balance": goal.measure,
        "combine": goal.combine,
        "tolerance": int(goal.tolerance) if goal.tolerance == int(goal.tolerance) else goal.tolerance,
    }
    facts = {**asked, **facts}
    return Plan(counts.key, goal.algorithm, list(counts.nodes), reducers, units, hashed, facts, counts.traits)
