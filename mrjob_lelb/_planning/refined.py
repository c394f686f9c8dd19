"""`refined`: the most local records, with no load above (1 + tolerance) times the lowest possible maximum."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from mrjob_lelb._planning.balance import level, longest_first
from mrjob_lelb._planning.bounds import SLACK, Market, lowest_heaviest
from mrjob_lelb._planning.problem import Problem
from mrjob_lelb._planning.search import Search, by_price


class Effort(NamedTuple):
    exact_cells: int  # up to this many units times nodes, the solver is asked
    search_work: int  # cells that the local search may look at, from each start
    gap: float  # a plan this close to a bound is left alone


THOROUGH = Effort(exact_cells=160, search_work=1_500_000, gap=0)
# A job is waiting, and a sample's figures are not good to a fraction of a percent anyway.
QUICK = Effort(exact_cells=40, search_work=60_000, gap=0.005)


class Outcome(NamedTuple):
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
    small = len(loads) * sum(map(bool, capacities)) <= effort.exact_cells

    # The lowest possible maximum lies between `lowest` and the maximum of `even`.
    lowest = lowest_heaviest(loads, capacities)
    close = lowest * (1 + effort.gap) * SLACK
    even = level(loads, longest_first(loads, capacities), capacities, close)
    if small and problem.heaviest(even) > close:
        from mrjob_lelb._planning import exact

        even, proven = exact.most_even(problem, even)
        lowest = problem.heaviest(even) if proven else lowest
    limit = max((1 + max(tolerance, effort.gap)) * lowest, problem.heaviest(even))
    loosest = max((1 + tolerance) * problem.heaviest(even), limit)

    market = Market(problem, limit)
    enough = market.most_local(limit) * (1 - effort.gap) / SLACK
    found: list[list[int]] = []
    for start in (by_price(problem, market, limit), lelb_owners, even):
        if start is even and found and not small:  # it knows nothing of locality: a last resort
            break
        within = level(loads, start, capacities, limit * SLACK)
        if problem.heaviest(within) <= limit * SLACK:
            found.append(Search(problem, market, limit, within).improve(enough, effort.search_work))
    owners = max(found, key=problem.local)

    if small and problem.local(owners) < enough:
        from mrjob_lelb._planning import exact

        owners, proven = exact.most_local(problem, limit, owners)
        if proven and loosest <= limit:
            return Outcome(owners, lowest, problem.local(owners), limit)
    return Outcome(owners, lowest, market.most_local(loosest), limit)
