"""Small problems as integer programs, solved by HiGHS. Importing this costs a tenth of a second or so."""

from __future__ import annotations

import math
from typing import Any, Sequence

import highspy

from mrjob_lelb._planning.bounds import SLACK
from mrjob_lelb._planning.problem import Problem

_OPTIONS = {"output_flag": False, "threads": 1, "mip_abs_gap": 0.0}
_MARGIN = 1e-6  # by which the solver's bounds are loosened, for its tolerances
_SCALE = 1e4  # what the limit and the records are scaled to, well clear of the solver's tolerances


def most_even(problem: Problem, start: Sequence[int], gap: float, branches: int) -> tuple[list[int], float]:
    """The owners with the lowest heaviest load that were found, and a bound that none is below."""
    height = problem.heaviest(start)
    model, owns, loads = _assignment(problem, _SCALE / height)
    top = model.addVariable(lb=0, ub=_SCALE * SLACK, obj=1)
    for node, load in loads.items():
        model.addConstr(load <= problem.capacities[node] * top)
    if len(set(filter(None, problem.capacities))) == 1:
        # Equal nodes can be renumbered so that the j-th largest unit is on one of the first j.
        falling = sorted(range(len(owns)), key=problem.loads.__getitem__, reverse=True)
        for rank, unit in enumerate(falling):
            for choice in list(owns[unit].values())[rank + 1 :]:
                model.changeColBounds(choice.index, 0, 0)
    owners, bound = _solve(model, owns, gap, branches)
    best = min(list(start), owners or list(start), key=problem.heaviest)
    reached = problem.heaviest(best)
    return best, reached if bound is None else min(bound * height / _SCALE * (1 - _MARGIN), reached)


def most_local(
    problem: Problem, limit: float, start: Sequence[int], gap: float, branches: int
) -> tuple[list[int], float]:
    """The owners with the most local records within the limit that were found, and a bound on them."""
    model, owns, loads = _assignment(problem, _SCALE / limit)
    for node, load in loads.items():
        model.addConstr(load <= _SCALE * problem.capacities[node] * SLACK)
    records = sum(sum(held.values()) for held in problem.held)
    for held, choices in zip(problem.held, owns):
        for node, choice in choices.items():
            model.changeColCost(choice.index, -held.get(node, 0) * _SCALE / records)
    known = highspy.HighsSolution()
    known.col_value = [float(node == owner) for owner, choices in zip(start, owns) for node in choices]
    model.setSolution(known)
    owners, bound = _solve(model, owns, gap, branches)
    # The solver allows itself a little over the limit, so its answer is checked.
    if owners is None or problem.heaviest(owners) > limit * SLACK**2:
        return list(start), math.inf
    best = max(list(start), owners, key=problem.local)
    return best, problem.local(best) if bound is None else -bound * records / _SCALE * (1 + _MARGIN)


def _assignment(problem: Problem, scale: float) -> tuple[Any, list[dict[int, Any]], dict[int, Any]]:
    """A model in which each unit has one owner; its choices by unit and node; and each node's load."""
    model = highspy.Highs()
    for option, value in _OPTIONS.items():
        model.setOptionValue(option, value)
    nodes = [node for node, capacity in enumerate(problem.capacities) if capacity]
    owns = [{node: model.addBinary() for node in nodes} for _ in problem.loads]
    for choices in owns:
        model.addConstr(model.qsum(choices.values()) == 1)
    # HiGHS refuses coefficients that are next to nothing.
    weights = [load * scale if load * scale > 1e-8 else 0.0 for load in problem.loads]
    loads = {node: model.qsum(w * choices[node] for w, choices in zip(weights, owns)) for node in nodes}
    return model, owns, loads


def _solve(
    model: Any, owns: list[dict[int, Any]], gap: float, branches: int
) -> tuple[list[int] | None, float | None]:
    """The owners, if any were found, and the least that the objective can be: None if they are the best."""
    model.setOptionValue("mip_rel_gap", float(gap))
    model.setOptionValue("mip_max_nodes", branches)
    model.run()
    solution = model.getSolution()
    if not solution.value_valid:
        return None, -math.inf
    values = solution.col_value
    owners = [max((values[choice.index], node) for node, choice in choices.items())[1] for choices in owns]
    proven = not gap and model.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return owners, None if proven else model.getInfo().mip_dual_bound
