"""`refined` against exhaustive search, and against its own bounds where that is out of reach."""

import random
from statistics import mean

import pytest

from benchmarks.planning.instances import Exhaustive, as_counts, score, skewed_table, small_table
from mrjob_lelb._planning.lelb import lelb
from mrjob_lelb._planning.planner import Goal, make_plan
from mrjob_lelb._planning.problem import Problem
from mrjob_lelb._planning.refined import THOROUGH, refine

ROUNDING = 1 + 1e-9


@pytest.mark.slow
@pytest.mark.parametrize(("tolerance", "instances"), [(0.05, 50), (0, 15), (0.3, 15)])
def test_small_tables_get_the_optimum_and_true_bounds(tolerance, instances):
    for seed in range(instances):
        table = small_table(seed)
        every, plan = Exhaustive(table), make_plan(as_counts(table), Goal(tolerance=tolerance))
        limit, got = (1 + tolerance) * every.lowest, score(table, plan)
        assert got.heaviest <= limit * ROUNDING, seed
        assert got.local == every.most_local(limit), seed
        assert (plan.facts["heaviest"], plan.facts["local"]) == got, seed
        assert plan.facts["lower_bound"] <= every.lowest and plan.facts["local_bound"] >= got.local, seed


@pytest.mark.parametrize("algorithm", ["lelb", "hash"])
def test_the_bounds_beside_other_algorithms_are_true(algorithm):
    for seed in range(40):
        table = small_table(seed)
        every, plan = Exhaustive(table), make_plan(as_counts(table), Goal(algorithm=algorithm))
        got = score(table, plan)
        assert (plan.facts["heaviest"], plan.facts["local"]) == got, seed
        assert plan.facts["lower_bound"] <= every.lowest, seed
        assert plan.facts["local_bound"] >= every.most_local(max(1.05 * every.lowest, got.heaviest)), seed


def test_unequal_capacities_get_the_optimum():
    for seed in range(15):
        table = small_table(seed)
        capacities = random.Random(seed).choices([1, 2, 3.5], k=len(table[0]))
        every, plan = Exhaustive(table, capacities), make_plan(as_counts(table), Goal(capacities=capacities))
        got = score(table, plan, capacities)
        assert got.heaviest <= 1.05 * every.lowest * ROUNDING, seed
        assert got.local == every.most_local(1.05 * every.lowest), seed
        assert plan.facts["lower_bound"] <= every.lowest * mean(capacities) * ROUNDING, seed


@pytest.mark.slow
@pytest.mark.parametrize("solver_cells", [0, 1000])
def test_the_paths_for_larger_tables_are_close_and_their_bounds_true(solver_cells):
    effort = THOROUGH._replace(exact_cells=0, solver_cells=solver_cells)
    shares = []
    for seed in range(40 if solver_cells else 100):
        table = small_table(seed)
        problem = Problem([dict(enumerate(row)) for row in table], list(map(sum, table)), [1] * len(table[0]))
        every, outcome = Exhaustive(table), refine(problem, lelb(problem, 20)[0], 0.05, effort)
        best = every.most_local(1.05 * every.lowest)
        assert outcome.lower_bound <= every.lowest * ROUNDING and outcome.local_bound >= best, seed
        assert problem.heaviest(outcome.owners) <= 1.05 * every.lowest * ROUNDING, seed
        shares.append(problem.local(outcome.owners) / best)
    assert mean(shares) >= (0.99 if solver_cells else 0.97)


@pytest.mark.slow
@pytest.mark.parametrize(("nodes", "keys"), [(5, 60), (10, 200), (30, 500)])
def test_large_tables_come_near_their_bounds_and_beat_lelb(nodes, keys):
    for seed in range(2):
        table = skewed_table(seed, nodes, keys)
        plan = make_plan(as_counts(table), Goal())
        got, greedy = score(table, plan), score(table, make_plan(as_counts(table), Goal(algorithm="lelb")))
        lowest = max(sum(map(sum, table)) / nodes, *map(sum, table))
        assert got.heaviest <= 1.05 * (lowest + 1), seed
        assert 0.95 * plan.facts["local_bound"] <= got.local <= plan.facts["local_bound"], seed
        assert greedy.heaviest > got.heaviest or greedy.local <= got.local, seed
