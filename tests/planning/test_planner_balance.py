"""Stripes, placed keys, pieces and measured time: no reducer straggles, whatever the sample missed."""

import random
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pytest

from benchmarks.planning.hostile import (
    CASES,
    GROUPING,
    heaviest,
    heaviest_under_hadoop,
    numbered,
    over_hashing,
    sample_of,
    zipf,
)
from benchmarks.planning.instances import as_counts
from mrjob_lelb._core.plan import PLAIN_WORDS, unplanned
from mrjob_lelb._core.plan_files import load_plans, save_plans
from mrjob_lelb._engine.arrow_routing import ArrowRouter
from mrjob_lelb._planning.costs import Costs
from mrjob_lelb._planning.counts import Cell, Counts
from mrjob_lelb._planning.planner import Goal, make_plan
from mrjob_lelb._planning.staleness import bets_on_its_sample, checked

EIGHT = Goal(reducers=8)
SPLITTABLE = GROUPING._replace(splittable=True)
LIGHT = numbered("u%d", 3000, 40)
on_one_and_four_nodes = pytest.mark.parametrize("nodes", [1, 4])


def planned(records, nodes, traits=GROUPING, goal=EIGHT):
    return make_plan(sample_of(records, nodes, random.Random(0), traits), goal)


def times_mean(plan, records):
    return heaviest(plan, records) * len(plan.reducers) / sum(records.values())


def clustered(records, nodes, traits=GROUPING):
    """Each node holds one stretch of the keys, and a hot key lies on all. A tenth was sampled."""
    keys = sorted(records)
    cells = {}
    for place, key in enumerate(keys):
        homes = range(nodes) if records[key] > 1000 else [place * nodes // len(keys)]
        each = records[key] / len(homes)
        cells[key] = dict.fromkeys(homes, Cell(each, 20 * each, each))
    return Counts({"job": "grouping"}, [f"node{node}" for node in range(nodes)], cells, 0.1, traits)


@pytest.mark.slow
@on_one_and_four_nodes
@pytest.mark.parametrize("case", CASES)
def test_never_worse_than_hashing(case, nodes):
    assert max(over_hashing(case, nodes, seed) for seed in (nodes, nodes + 1)) <= 1.10


@on_one_and_four_nodes
def test_neighbours_that_may_be_costly_are_scattered(nodes):
    plan = planned(numbered('"acct%04d"', 2000, 50), nodes)
    reducers = [plan.units[plan.unit_of(b'"acct%04d"' % account)].reducer for account in range(2000)]
    most_of_six = [max(Counter(reducers[first : first + 6]).values()) for first in range(1994)]
    assert sum(most <= 2 for most in most_of_six) > 0.97 * len(most_of_six)  # at random, 0.77


@on_one_and_four_nodes
def test_a_key_that_fills_a_reducer_gets_it_alone(nodes):
    records = LIGHT + Counter({b"hot": 17_000})
    assert times_mean(planned(records, nodes), records) <= 1.06


def test_a_sample_of_heads_is_not_trusted_with_uneven_stripes():
    counts = sample_of(LIGHT + numbered("hot%d", 4, 30_000), 1, random.Random(0))
    assert times_mean(make_plan(counts, EIGHT), LIGHT) > 1.5
    assert times_mean(make_plan(replace(counts, heads_only=True), EIGHT), LIGHT) <= 1.12


def test_the_limit_holds_for_each_reducer_and_not_only_each_node():
    # The first node holds three keys that fit its limit, but not its two reducers.
    table = [[60, 0]] * 3 + [[0, 10]] * 20
    plan = make_plan(as_counts(table), Goal(reducers=4))
    assert max(plan.facts["reducer_loads"]) <= plan.facts["reducer_limit"] <= 1.05 * 100


def test_a_tables_plan_stripes_the_keys_that_it_lacks():
    plan = make_plan(as_counts([[9, 1], [1, 9], [5, 5]]), EIGHT)
    assert times_mean(plan, LIGHT) <= 1.05


@pytest.mark.parametrize("traits", [GROUPING, SPLITTABLE])
def test_ranges_keep_locality_and_are_striped_over_their_owners_reducers(traits):
    records = LIGHT + Counter({b"hot": 50_000 if traits.splittable else 5000})
    counts = clustered(records, 4, traits)
    plan = make_plan(counts, EIGHT)
    local = sum(plan.owner(plan.unit_of(key)) in counts.cells[key] for key in LIGHT)
    assert local >= 0.9 * len(LIGHT)
    assert times_mean(plan, records) <= 1.06
    unseen = numbered("u2500-%d", 2000, 1)
    assert heaviest(plan, unseen) <= 0.55 * len(unseen)
    assert times_mean(plan, numbered("v%d", 4000, 1)) <= 1.1


@pytest.mark.slow
@on_one_and_four_nodes
@pytest.mark.parametrize("hot", [[80_000], [30_000, 20_000, 9000], [18_000] * 11], ids=len)
def test_hot_keys_are_split_evenly(nodes, hot):
    records = LIGHT + Counter({b"hot%d" % key: count for key, count in enumerate(hot)})
    plan = planned(records, nodes, SPLITTABLE)
    assert times_mean(plan, records) <= 1.08
    for key, pieces in plan.pieces.items():
        units = [plan.units[unit] for unit in pieces.units]
        assert {unit.key for unit in units} == {key}
        assert len({unit.reducer for unit in units}) == len(units) > 1
        assert plan.unit_of(key + b"\0") > pieces.units[-1]
    assert not planned(records, nodes).pieces


@pytest.mark.parametrize("seed", range(6))
def test_a_few_keys_are_split_until_the_limit_holds(seed):
    chance = random.Random(seed)
    records = zipf(chance, b"", chance.randint(5, 30), 100_000)
    goal = Goal(reducers=chance.choice([5, 12, 40]))
    assert times_mean(planned(records, 1 + seed % 3, SPLITTABLE, goal), records) <= 1.12


def test_a_split_keys_bounds_are_saved(tmp_path):
    plan = planned(LIGHT + Counter({b"hot": 80_000}), 1, SPLITTABLE, Goal(reducers=3))
    save_plans(str(tmp_path / "plan"), [plan.with_bounds({b"hot": [b"", b"m\xff"]})])
    assert load_plans(str(tmp_path / "plan"))[0].pieces[b"hot"].bounds == (b"", b"m\xff")


def test_a_plan_is_made_anew_only_when_hashing_would_beat_it():
    records = LIGHT + numbered("hot%d", 3, 24_000)
    plan, chance = planned(records, 1), random.Random(1)
    assert bets_on_its_sample(plan) and not bets_on_its_sample(planned(numbered("u%d", 50_000, 2), 1))
    assert checked(plan, sample_of(records, 1, chance), EIGHT) == (plan, None)
    better, note = checked(plan, sample_of(LIGHT, 1, chance), EIGHT)
    assert heaviest(plan, LIGHT) > 1.4 * heaviest_under_hadoop(LIGHT)
    assert times_mean(better, LIGHT) <= 1.06 and "planned anew" in note


@on_one_and_four_nodes
def test_measured_time_gives_each_expensive_key_a_reducer(nodes):
    expensive = [b"u%d" % key for key in range(100, 105)] + [b"not in the sample"]
    costs = Costs(dict.fromkeys(expensive, 0.7), dict.fromkeys(expensive, 40), [b""], [2e-6], 120_000)
    plan = planned(LIGHT, nodes, goal=replace(EIGHT, costs=costs))
    assert len({plan.units[plan.unit_of(key)].reducer for key in expensive}) == 6
    assert max(plan.facts["reducer_loads"]) == pytest.approx(700, rel=0.03)


def test_measured_time_moves_a_sorts_cuts():
    costs = Costs({}, {}, [b"", b"u2"], [3e-6, 1e-6], 120_000)
    plan = planned(LIGHT, 1, GROUPING._replace(ordered=True), Goal(reducers=2, costs=costs))
    seconds = Counter({key: records * costs.rate_at(key) for key, records in LIGHT.items()})
    assert times_mean(plan, seconds) <= 1.05 < 1.3 < times_mean(plan, LIGHT)


def some_plans():
    records = zipf(random.Random(0), b"", 2000, 100_000)
    yield unplanned(PLAIN_WORDS, ["node"], 7), records
    yield planned(LIGHT, 1, goal=Goal(reducers=3, unit_bytes=100_000)), LIGHT
    for goal in (Goal(reducers=1), Goal(reducers=5, unit_bytes=30_000), Goal(reducers=5, stripes=False)):
        yield make_plan(clustered(records, 3, SPLITTABLE), goal), records


def test_arrow_routes_as_python_does_and_each_reducer_gets_its_keys_in_order():
    chance = random.Random(0)
    unseen = [chance.randbytes(chance.randrange(20)) for _ in range(20_000)] + [b"\xff" * 200_000]
    for plan, records in some_plans():
        keys = sorted({*records, *unseen})
        units = list(map(plan.unit_of, keys))
        assert ArrowRouter(plan).units_of(pa.array([b"cut off", *keys])[1:]).to_pylist() == units
        assert plan.in_key_order == (units == sorted(units))
        for reducer in range(len(plan.reducers)):
            own = [unit for unit in units if plan.units[unit].reducer == reducer]
            assert own == sorted(own)
