"""Whether a stored plan still suits an input.

To balance a heavy key, a plan gives its reducer fewer of the light keys. On an input without that key, the
plan is then worse than hashing. No routing can be best for both inputs, so such a plan is checked.
"""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import replace

from mrjob_lelb._core.plan import Plan, unplanned
from mrjob_lelb._core.routing import HASHES, Range
from mrjob_lelb._planning.counts import Counts
from mrjob_lelb._planning.goal import PAIRS, Goal
from mrjob_lelb._planning.planner import make_plan
from mrjob_lelb._planning.ranges import Ranges

_MATTERS = 1 / 64  # of a reducer's load: a plan does nothing for a lighter key that could hurt without it
_MARGIN = 1.05  # what a sample's noise may add to the heaviest load


def bets_on_its_sample(plan: Plan) -> bool:
    """Whether the plan relies on the weights of keys that a sample showed, and a new sample can tell."""
    is_counted = plan.facts.get("balance") in ("records", "bytes", PAIRS)
    from_sample = plan.facts.get("fraction") is not None and is_counted
    fair = sum(unit.load for unit in plan.units) / len(plan.reducers)
    heaviest_key = plan.facts.get("heaviest_key")
    has_heavy_keys = isinstance(heaviest_key, (int, float)) and heaviest_key > _MATTERS * fair
    aims_at_even = plan.algorithm == "refined" and plan.facts.get("even_shares") is True
    return from_sample and has_heavy_keys and aims_at_even and not plan.in_key_order


def checked(plan: Plan, counts: Counts, goal: Goal) -> tuple[Plan, str | None]:
    """The plan, unless hashing would do better on these counts. Then a new one, and a note that says so."""
    balance = plan.facts["balance"]
    goal = replace(goal, reducers=len(plan.reducers), balance=None if balance == PAIRS else balance)
    ranges = Ranges(counts, goal.fitted_to(counts.traits), len(plan.reducers))
    now = _skew(_loads(plan, ranges))
    hashed = _skew(_loads(unplanned(plan.key, plan.nodes, len(plan.reducers)), ranges))
    if now <= _MARGIN * max(hashed, 1 + goal.tolerance / 2):
        return plan, None
    note = (
        f"the input has drifted from the plan: its heaviest reducer would get {now:.2f}x the mean, "
        f"and under hashing {hashed:.2f}x; this run was planned anew, so save a new plan"
    )
    return make_plan(counts, goal), note


def _loads(plan: Plan, ranges: Ranges) -> list[float]:
    """Known keys go where the plan sends them. The others stand for many, and spread over their range."""
    columns = ranges.columns
    loads = [0.0] * len(plan.reducers)
    unknown = [0.0] * len(plan.ranges)
    starts = [each.start for each in plan.ranges]
    for lot in ranges.lots:
        for number, load in enumerate(columns.loads(lot.first, lot.end, lot.combined), lot.first):
            key = columns.keys[number]
            if columns.is_known(number) and key not in plan.pieces:
                loads[plan.units[plan.unit_of(key)].reducer] += load
            else:
                unknown[bisect_right(starts, key) - 1] += load
    for each, load in zip(plan.ranges, unknown):
        for unit, share in enumerate(_shares(plan, each), each.first_unit):
            loads[plan.units[unit].reducer] += load * share
    return loads


def _shares(plan: Plan, striped: Range) -> list[float]:
    count = len(striped.stripes) + 1
    if plan.units[striped.first_unit].stripe is None:
        return [1 / count] * count
    edges = [0, *striped.stripes, HASHES]
    return [(end - start) / HASHES for start, end in zip(edges, edges[1:])]


def _skew(loads: list[float]) -> float:
    return max(loads) * len(loads) / sum(loads) if any(loads) else 1.0
