"""A pairwise step is balanced by its pairs, and each piece of a split key gets all its records."""

import math
import random

import pytest

from benchmarks.planning.hostile import GROUPING, numbered, sample_of
from mrjob_lelb._planning.planner import Goal, make_plan
from mrjob_lelb._planning.staleness import bets_on_its_sample, checked
from mrjob_lelb._report.explain import describe_plan
from mrjob_lelb._report.numbers import skew

PAIRWISE = GROUPING._replace(splittable=True, pairwise=True)
EIGHT = Goal(reducers=8)
BLOCKS = {
    "few rows, most pairs": {**numbered("u%d", 30_000, 4), b"hot": 3000},
    "falling sizes": {b"u%d" % rank: 9000 // rank for rank in range(1, 4000)},
    "a stretch of larger blocks": {**numbered("a%d", 150, 300), **numbered("u%d", 20_000, 3)},
    "one block": {b"all": 5000},
    "no pairs": numbered("u%d", 100_000, 1),
}


def sampled(records, nodes=1, traits=PAIRWISE):
    return sample_of(records, nodes, random.Random(0), traits)


def routed(plan, records):
    """What each reducer would really get: its pairs, and its records."""
    pairs, arriving = [0] * 8, [0] * 8
    for key, count in records.items():
        units = plan.pieces[key].units if key in plan.pieces else [plan.unit_of(key)]
        for unit in units:
            pairs[plan.units[unit].reducer] += math.comb(count, 2) / len(units)
            arriving[plan.units[unit].reducer] += count
    return pairs, arriving


@pytest.mark.parametrize(("case", "nodes"), list(zip(BLOCKS, [1, 4, 1, 4, 1])))
def test_pairs_are_even_and_records_are_predicted(case, nodes):
    plan = make_plan(sampled(BLOCKS[case], nodes), EIGHT)
    pairs, arriving = routed(plan, BLOCKS[case])
    assert skew(pairs if any(pairs) else arriving) < 1.15
    assert plan.predicted_records() == pytest.approx(arriving, rel=0.12)
    assert plan.facts["total"] == pytest.approx(sum(arriving), rel=0.03)


def test_explain_speaks_of_pairs_and_hashing_sends_a_key_once():
    plan = make_plan(sampled(BLOCKS["one block"], nodes=4), EIGHT)
    assert sum(plan.facts["reducer_loads"]) == pytest.approx(math.comb(5000, 2), rel=0.001)
    text = describe_plan(plan)
    assert "in pairs; hashing: 8.00" in text and "8 pieces" in text
    assert "10,000 of 40,000, 25.0%" in text and "hashing: 25.0%" in text


@pytest.mark.parametrize(
    ("traits", "goal", "pieces"),
    [
        (PAIRWISE, Goal(reducers=8, balance="records"), 0),
        (PAIRWISE._replace(splittable=False), EIGHT, 0),
        (PAIRWISE, Goal(reducers=8, complexity="n^3"), 8),
    ],
)
def test_a_key_is_split_only_where_that_is_allowed_and_helps(traits, goal, pieces):
    plan = make_plan(sampled(BLOCKS["one block"], traits=traits), goal)
    assert sum(len(split.units) for split in plan.pieces.values()) == pieces
    assert sum(plan.predicted_records()) == pytest.approx(5000 * (pieces or 1))


def test_a_stored_plan_is_checked_by_pairs():
    whole = PAIRWISE._replace(splittable=False)
    counts = sampled({**numbered("u%d", 5000, 4), b"hot": 130}, traits=whole)
    plan = make_plan(counts, EIGHT)
    assert bets_on_its_sample(plan) and checked(plan, counts, EIGHT) == (plan, None)
    anew, note = checked(plan, sampled(BLOCKS["no pairs"], traits=whole), EIGHT)
    assert "drifted" in note and anew.facts["balance"] == "pairs"
