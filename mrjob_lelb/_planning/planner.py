"""From counts to a plan."""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate
from typing import Sequence

from mrjob_lelb._core.keytext import escape
from mrjob_lelb._core.plan import Plan, Unit
from mrjob_lelb._core.routing import hadoop_hash
from mrjob_lelb._planning.balance import stretches
from mrjob_lelb._planning.bounds import SLACK, Market, lowest_heaviest
from mrjob_lelb._planning.counts import Counts
from mrjob_lelb._planning.facts import node_facts, reducer_facts, trace_facts
from mrjob_lelb._planning.figures import tidy, tidy_upper_bound
from mrjob_lelb._planning.goal import ALGORITHMS, Goal
from mrjob_lelb._planning.grouping import stripe
from mrjob_lelb._planning.lelb import lelb
from mrjob_lelb._planning.locality import one_stretch_each
from mrjob_lelb._planning.lots import Columns, Lot
from mrjob_lelb._planning.problem import Problem
from mrjob_lelb._planning.ranges import LITERAL_KEYS, Ranges
from mrjob_lelb._planning.reducers import deal_reducers, node_capacities, share_out
from mrjob_lelb._planning.refined import QUICK, THOROUGH, Outcome, assess, refine
from mrjob_lelb._planning.splitting import split_hot_keys

__all__ = ["ALGORITHMS", "Goal", "make_plan"]

_DEFAULT_LTV = 0.05  # of the average load


def make_plan(counts: Counts, goal: Goal) -> Plan:
    """Cut the keys into lots, give each lot a node, and make units of them on the nodes' reducers."""
    goal.check(counts)
    goal = goal.fitted_to(counts.traits)
    if goal.costs:
        costs, counts = goal.costs.fitted_to(counts)
        goal = replace(goal, costs=costs)
    ordered = counts.traits.ordered
    if goal.algorithm == "hash" and not ordered:
        return _hashed_plan(counts, goal)
    count = goal.reducers or len(counts.nodes)
    ranges = Ranges(counts, goal, count)
    striped = goal.stripes and not ordered and count > 1
    if striped and goal.splits_keys(counts.traits):
        ranges.lots = split_hot_keys(ranges.columns, ranges.lots, count, goal.tolerance)
    reducers, problem = _pose(counts, goal, ranges.lots)
    if goal.algorithm == "hash":
        return _plain_ranges(counts, goal, ranges, reducers, problem)

    average = sum(problem.loads) / len(set(reducers))
    ltv = _DEFAULT_LTV * average if goal.ltv is None else goal.ltv
    owners, trace = lelb(problem, ltv)
    if goal.algorithm == "lelb" or len(set(reducers)) == 1:
        outcome = assess(problem, owners, goal.tolerance)
    else:
        outcome = refine(problem, owners, goal.tolerance, THOROUGH if counts.fraction is None else QUICK)
    if counts.fraction is None and not ordered and len(ranges.lots) < len(counts.cells):
        outcome = _bounded_by_keys(ranges.columns, ranges.lots, problem, outcome)
    lay_out = _striped_plan if striped else _ranged_plan
    plan = lay_out(counts, goal, ranges, reducers, problem, outcome)
    plan.facts.update(ltv=tidy(ltv), **trace_facts(ranges.columns, ranges.lots, trace))
    return plan


def _pose(counts: Counts, goal: Goal, lots: Sequence[Lot]) -> tuple[list[int], Problem]:
    """Each reducer's node, and the problem of giving the lots to those nodes."""
    nodes = len(counts.nodes)
    count = goal.reducers or nodes
    holdings = [0.0] * nodes
    if count < nodes and goal.algorithm != "hash":
        for lot in lots:
            for node, records in lot.held.items():
                holdings[node] += records
    reducers = deal_reducers(count, goal.capacities or [1] * nodes, holdings)
    capacities = node_capacities(reducers, goal.capacities, nodes)
    return reducers, Problem([lot.held for lot in lots], [lot.load for lot in lots], capacities)


def _striped_plan(
    counts: Counts, goal: Goal, ranges: Ranges, reducers: list[int], problem: Problem, outcome: Outcome
) -> Plan:
    stripes, limit = stripe(counts, ranges, problem, outcome.owners, reducers, goal)
    reducer_of = [unit.reducer for unit in stripes.units]
    of_units = Problem(stripes.held, stripes.loads, problem.capacities)
    outcome = outcome._replace(owners=[reducers[reducer] for reducer in reducer_of])
    highest = of_units.heaviest(outcome.owners)
    if outcome.limit is not None and highest > outcome.limit * SLACK:
        # Even reducers made the nodes less even than the solver had them, so its bound no longer holds.
        most_local = max(Market(problem, highest).most_local(highest), outcome.local_bound)
        outcome = outcome._replace(limit=highest, local_bound=most_local)
    plan = _plan(counts, goal, reducers, stripes.units, stripes.placed)
    plan.facts.update(node_facts(of_units, outcome))
    plan.facts.update(reducer_facts(ranges.columns, ranges.lots, plan, stripes.loads))
    if goal.algorithm == "refined":
        plan.facts["reducer_limit"] = tidy_upper_bound(limit)
    return plan


def _ranged_plan(
    counts: Counts, goal: Goal, ranges: Ranges, reducers: list[int], problem: Problem, outcome: Outcome
) -> Plan:
    """Each lot is a unit: for a sort, and for a single reducer."""
    facts = {}
    if counts.traits.ordered and outcome.limit is not None:
        in_order = one_stretch_each(ranges.columns, ranges.lots, problem, outcome)
        if in_order is not None and in_order != outcome.owners:
            outcome = outcome._replace(owners=in_order)
            facts["in_key_order"] = True
    reducer_of = share_out(problem.loads, outcome.owners, reducers)
    plan = _plan(counts, goal, reducers, ranges.units(reducer_of))
    plan.facts.update(
        node_facts(problem, outcome), **reducer_facts(ranges.columns, ranges.lots, plan), **facts
    )
    return plan


def _plain_ranges(counts: Counts, goal: Goal, ranges: Ranges, reducers: list[int], problem: Problem) -> Plan:
    """A sort's baseline: even ranges, with no regard to the nodes."""
    reducer_of = stretches(problem.loads, [1] * len(reducers))
    outcome = assess(problem, [reducers[reducer] for reducer in reducer_of], goal.tolerance)
    plan = _plan(counts, goal, reducers, ranges.units(reducer_of))
    plan.facts.update(node_facts(problem, outcome), **reducer_facts(ranges.columns, ranges.lots, plan))
    return plan


def _hashed_plan(counts: Counts, goal: Goal) -> Plan:
    buckets: list[list[bytes]] = [[] for _ in range(goal.reducers or len(counts.nodes))]
    for key in sorted(counts.cells):
        buckets[hadoop_hash(key) % len(buckets)].append(key)
    columns = Columns(counts, goal, [key for bucket in buckets for key in bucket])
    edges = [0, *accumulate(map(len, buckets))]
    lots = [columns.lot(first, end) for first, end in zip(edges, edges[1:])]
    reducers, problem = _pose(counts, goal, lots)

    outcome = _bounded_by_keys(columns, lots, problem, Outcome(reducers, 0, 0))
    units = [lot.unit._replace(reducer=reducer) for reducer, lot in enumerate(lots)]
    plan = replace(_plan(counts, goal, reducers, units), hashed=True)
    facts = plan.facts
    facts.update(node_facts(problem, outcome), **reducer_facts(columns, lots, plan, problem.loads))
    facts["hash"] = {"reducer_loads": facts["reducer_loads"], "local": facts["local"], "estimate": False}
    if counts.fraction is None and len(counts.cells) <= LITERAL_KEYS:  # no unit names them for `explain`
        facts["keys"] = [escape(key) for key in sorted(counts.cells)]
    return plan


def _bounded_by_keys(columns: Columns, lots: Sequence[Lot], problem: Problem, outcome: Outcome) -> Outcome:
    """Bounds that hold however the keys are grouped into units."""
    key_loads = [load for lot in lots for load in columns.loads(lot.first, lot.end, lot.combined)]
    most_local = sum(columns.most_local(lot.first, lot.end, lot.combined) for lot in lots)
    return outcome._replace(
        lower_bound=lowest_heaviest(key_loads, problem.capacities), local_bound=most_local
    )


def _plan(
    counts: Counts, goal: Goal, reducers: list[int], units: list[Unit], placed: dict[bytes, int] | None = None
) -> Plan:
    """A plan whose facts say only what was asked for."""
    asked = {
        "job": counts.key["job"],
        "traits": counts.traits._asdict(),
        "nodes": list(counts.nodes),
        "fraction": counts.fraction,
        "balance": goal.measure,
        "combine": goal.combine,
        "tolerance": int(goal.tolerance) if goal.tolerance == int(goal.tolerance) else goal.tolerance,
        "even_shares": goal.capacities is None,
    }
    nodes = list(counts.nodes)
    return Plan(
        counts.key,
        goal.algorithm,
        nodes,
        reducers,
        units,
        facts=asked,
        traits=counts.traits,
        placed=placed or {},
    )
