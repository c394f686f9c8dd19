"""The partition file. A stored plan is checked to route every key to one place, and to keep keys in order."""

from __future__ import annotations

import json
from bisect import bisect_right
from typing import Any, Mapping, Sequence

from mrjob_lelb._core.ceilings import MAX_NODES, MAX_REDUCERS, MAX_UNITS
from mrjob_lelb._core.documents import read_document, seal, write_document
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import printable
from mrjob_lelb._core.plan import Plan, Unit
from mrjob_lelb._core.routing import HASHES


class PlanFault(Exception):
    """Says what is wrong with a plan. The caller adds the file's name."""


def save_plans(path: str, plans: Sequence[Plan]) -> None:
    """Write the partition file: one plan for each step that shuffles."""
    write_document(path, seal("plan", {"steps": [plan.to_json() for plan in plans]}))


def load_plans(path: str) -> list[Plan]:
    return plans_in(path, read_document(path, "plan")[1])


def plans_in(path: str, document: Mapping[str, Any]) -> list[Plan]:
    try:
        plans = [Plan.from_json(step) for step in document["steps"]]
        for plan in plans:
            check_plan(plan)
    except PlanFault as fault:
        raise LELBError(f"{path}: malformed plan: {fault}") from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise LELBError(printable(f"{path}: malformed plan: {type(error).__name__}: {error}")) from None
    return plans


def plan_for(path: str, plans: Sequence[Plan], key: Mapping[str, Any]) -> Plan:
    for plan in plans:
        if plan.key == key:
            return plan
    made_for = " and ".join(json.dumps(plan.key) for plan in plans) or "no step"
    raise LELBError(f"{path}: the plan is for another key definition: {made_for}, not {json.dumps(key)}")


def check_plan(plan: Plan) -> None:
    _check_shape(plan)
    for unit in plan.units:
        _check_unit(unit, len(plan.reducers))
    _require(not plan.units[0].start and plan.cuts == sorted(plan.cuts), "its ranges are out of order")
    if plan.traits.ordered:
        _require(plan.in_key_order, "a sort cannot be hashed")
    elif not plan.hashed:
        _check_ranges(plan)
    for key, unit_number in plan.placed.items():
        _require(_is_below(unit_number, len(plan.units)), "a placed key has no unit")
        unit, last_of_range = plan.units[unit_number], plan.units[bisect_right(plan.cuts, key)]
        _require(
            unit.stripe is not None and unit.start == last_of_range.start,
            "a placed key is in no stripe of its range",
        )


def _check_shape(plan: Plan) -> None:
    _require(
        isinstance(plan.key["job"], str) and isinstance(plan.algorithm, str),
        "it names no job or no algorithm",
    )
    _require(
        isinstance(plan.nodes, list) and all(isinstance(name, str) for name in plan.nodes),
        "its nodes are not a list of names",
    )
    _require(
        isinstance(plan.reducers, list) and isinstance(plan.facts, dict),
        "its reducers or facts are of the wrong type",
    )
    for name, count, limit in (
        ("nodes", len(plan.nodes), MAX_NODES),
        ("reducers", len(plan.reducers), MAX_REDUCERS),
        ("units", len(plan.units), MAX_UNITS),
    ):
        _require(1 <= count <= limit, f"{count:,} {name}, where 1 to {limit:,} are allowed")
    _require(all(_is_below(node, len(plan.nodes)) for node in plan.reducers), "a reducer is on no node")


def _check_unit(unit: Unit, reducers: int) -> None:
    figures = (unit.records, unit.reduced, unit.arriving, unit.load, unit.keys, unit.share, unit.holders)
    _require(_is_below(unit.reducer, reducers), "a unit has no reducer")
    _require(all(0 <= figure < 1e300 for figure in figures), "a unit has a negative or endless figure")
    _require(unit.share <= 1 <= unit.holders, "a unit has a share above 1, or no holder")
    _require(unit.stripe is None or _is_below(unit.stripe, HASHES + 1), "a stripe starts at no hash")


def _check_ranges(plan: Plan) -> None:
    """Units that share a start must be stripes, or the pieces of a key that is a range of its own."""
    for start, first, later in plan.ranges:
        end = first + len(later) + 1
        units = plan.units[first:end]
        _require(len({unit.reducer for unit in units}) == len(units), "a reducer has a range twice")
        if all(unit.stripe is not None for unit in units):
            _require(list(later) == sorted(later), "its stripes are out of order")
        elif later:
            alone = end < len(plan.units) and plan.units[end].start == start + b"\0"
            _require(alone and plan.traits.splittable, "it splits a key that cannot be split")
            _check_pieces(units)


def _check_pieces(units: Sequence[Unit]) -> None:
    bounds = [unit.bound for unit in units if unit.bound is not None]
    _require(all(unit.stripe is None for unit in units), "a piece of a key is striped")
    # Only the job's protocol knows their order, so the tasks sort them.
    _require(len(bounds) in (0, len(units) - 1), "some bounds of a split key are missing")


def _is_below(number: object, end: int) -> bool:
    return type(number) is int and 0 <= number < end


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise PlanFault(fault)
