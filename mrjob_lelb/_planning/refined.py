"""`refined`: the most local records, with no load above (1 + tolerance) times the lowest possible maximum."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from mrjob_lelb._planning.balance import level, longest_first
from mrjob_lelb._planning.bounds import SLACK, Market, lowest_heaviest
from mrjob_lelb._planning.problem import Problem
from mrjob_lelb._planning.search import Search, by_price


class Budget(NamedTuple):
    """When the solver stops. Never by time, so that the same counts give the same plan."""

    gap: float
    branches: int


class Effort(NamedTuple):
    """How hard to look for the best plan."""

    exact_cells: int  # up to this many units times nodes, the solver has the EXACT budget
    solver_cells: int  # and up to this many, the CLOSE one
    search_work: int  # cells that the local search may look at, from each start
    gap: float  # a plan this close to a bound is left alone


EXACT = Budget(gap=0, branches=2000)
CLOSE = Budget(gap=0.005, branches=50)
THOROUGH = Effort(exact_cells=160, solver_cells=4000, search_work=1_500_000, gap=0)
# A job is waiting, and a sample's figures are not good to a fraction of a percent anyway.
QUICK = Effort(exact_cells=40, solver_cells=40, search_work=60_000, gap=0.005)
_TIGHT = 0.02  # a bound this close to the plan is not worth a solver run of its own


class Outcome(NamedTuple):
    """Each unit's owner, and how good any other owners could be."""

    owners: list[int]
    lower_bound: float  # on the heaviest load of any plan
    local_bound: float  # on the local records of any plan that is within the rule, or as even as this one
    limit: float | None = None  # the heaviest load that `refined` allowed


def assess(problem: Problem, owners: list[int], tolerance: float) -> Outcome:
    """The bounds beside another algorithm's answer."""
    reachable = problem.heaviest(longest_first(problem.loads, problem.capacities))
    loosest = max((1 + tolerance) * reachable, problem.heaviest(owners))
    lowest = lowest_heaviest(problem.loads, problem.capacities)
    return Outcome(owners, lowest, Market(problem, loosest).most_local(loosest))


def refine(problem: Problem, lelb_owners: Sequence[int], tolerance: float, effort: Effort) -> Outcome:
    loads, capacities = problem.loads, problem.capacities
    cells = len(loads) * sum(map(bool, capacities))
    budget = EXACT if cells <= effort.exact_cells else CLOSE if cells <= effort.solver_cells else None
    even, lowest = _most_even(problem, lelb_owners, effort.gap, budget)
    # The lowest possible maximum lies between `lowest` and the maximum of `even`.
    limit = max((1 + max(tolerance, effort.gap)) * lowest, problem.heaviest(even))
    loosest = max((1 + tolerance) * problem.heaviest(even), limit)

    market = Market(problem, limit)
    most = market.most_local(limit)
    enough = most * (1 - effort.gap) / SLACK
    found: list[list[int]] = []
    for start in (by_price(problem, market, limit), lelb_owners, even):
        if start is even and found and not budget:  # it knows nothing of locality: a last resort
            break
        within = level(loads, start, capacities, limit * SLACK)
        if problem.heaviest(within) <= limit * SLACK:
            found.append(Search(problem, market, limit, within).improve(enough, effort.search_work))
    owners = max(found, key=problem.local)

    owners, most = _most_local(problem, limit, owners, most, effort.gap, budget)
    if loosest > limit:  # the rule may allow more than could be proved, and the bound must cover that
        _, most = _most_local(problem, loosest, owners, market.most_local(loosest), _TIGHT, budget)
    return Outcome(owners, lowest, most, limit)


def _most_local(
    problem: Problem, limit: float, owners: list[int], most: float, gap: float, budget: Budget | None
) -> tuple[list[int], float]:
    """Better owners and a tighter bound than `most` from the solver, unless the two are close already."""
    if not budget or problem.local(owners) >= most * (1 - max(gap, budget.gap)) / SLACK:
        return owners, most
    from mrjob_lelb._planning import exact

    owners, solver_bound = exact.most_local(problem, limit, owners, *budget)
    return owners, min(most, solver_bound)


def _most_even(
    problem: Problem, lelb_owners: Sequence[int], gap: float, budget: Budget | None
) -> tuple[list[int], float]:
    """The most even owners that can be found, and a bound that no plan's heaviest load is below."""
    loads, capacities = problem.loads, problem.capacities
    lowest = lowest_heaviest(loads, capacities)
    close = lowest * (1 + gap) * SLACK
    even = level(loads, longest_first(loads, capacities), capacities, close)
    if problem.heaviest(even) > close:
        even = min(even, level(loads, lelb_owners, capacities, close), key=problem.heaviest)
    if budget and problem.heaviest(even) > close * (1 + budget.gap):
        from mrjob_lelb._planning import exact

        even, solver_bound = exact.most_even(problem, even, *budget)
        lowest = max(lowest, solver_bound)
    return even, lowest
