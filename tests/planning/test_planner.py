import os
import random
import subprocess
import sys
from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.planning.instances import as_counts, score, skewed_table
from mrjob_lelb._core.ceilings import MAX_UNITS
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.plan import PLAIN_WORDS
from mrjob_lelb._core.plan_files import load_plans, save_plans
from mrjob_lelb._core.routing import hadoop_hash
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._planning.counts import Cell, Counts, format_counts, read_counts
from mrjob_lelb._planning.planner import ALGORITHMS, Goal, make_plan
from mrjob_lelb._report.explain import FORMS, explain

DATA = Path(__file__).parents[1] / "data"
SORT = {"job": "sort"}


def paper(table, **goal):
    return make_plan(read_counts(str(DATA / f"paper-table-{table}.csv")), Goal(**goal))


def sample(rows, nodes, key=PLAIN_WORDS, fraction=0.01):
    """The counts of sampled rows, each a key and its node. Every node is one map."""
    cells = {}
    for (word, node), seen in Counter(rows).items():
        records = seen / fraction
        cells.setdefault(word, {})[node] = Cell(records, records * (len(word) + 1), 1)
    return Counts(key, [f"node{node}" for node in range(nodes)], cells, fraction)


def random_rows(seed, count, homes, clustering):
    chance = random.Random(seed)
    for row in range(count):
        node = row % len(homes)
        place = homes[node] if chance.random() < clustering else chance.choice(homes)
        yield b"%d%09d" % (place, chance.randrange(10**9)), node


def parts(plan):
    return len(list(groupby(unit.reducer for unit in plan.units)))


@pytest.mark.parametrize(
    ("table", "goal", "owners", "loads", "local"),
    [
        (1, {"algorithm": "lelb", "ltv": 20}, "312321", [400, 400, 400], 620),
        (1, {"algorithm": "lelb", "ltv": 100}, "312321", [400, 400, 400], 620),
        (3, {"algorithm": "lelb", "ltv": 100}, "321321", [390, 470, 340], 540),
        (3, {"algorithm": "lelb", "ltv": 20}, "321321", [390, 470, 340], 540),
        (1, {}, "312321", [400, 400, 400], 620),
        (3, {}, "312321", [420, 440, 340], 540),
        (3, {"tolerance": 0}, "313221", [420, 370, 410], 500),
    ],
)
def test_the_paper_tables(table, goal, owners, loads, local):
    plan = paper(table, **goal)
    assert "".join(str(plan.owner(plan.unit_of(b"key%d" % key)) + 1) for key in range(1, 7)) == owners
    assert (plan.facts["loads"], plan.facts["local"], plan.facts["total"]) == (loads, local, 1200)


@pytest.mark.parametrize(
    ("table", "ltv", "picks", "left_over"),
    [(1, 100, "152436", []), (1, 20, "152436", []), (3, 100, "261453", []), (3, 20, "261435", ["key5"])],
)
def test_lelb_picks_in_the_order_of_the_paper(table, ltv, picks, left_over):
    taken = [visit for visit in paper(table, algorithm="lelb", ltv=ltv).facts["trace"] if visit["taken"]]
    assert "".join(visit["key"][-1] for visit in taken) == picks
    assert [visit["key"] for visit in taken if visit["locality"] is None] == left_over


def test_the_default_ltv_is_a_twentieth_of_the_average():
    assert paper(3, algorithm="lelb").facts["ltv"] == 20


def test_hashing_is_hadoops():
    # Text.hashCode: 31 * hash + signed byte, from 1, in 32 bits.
    assert [hadoop_hash(key) for key in (b"", b"a", b"ab", b"\xff")] == [1, 128, 4066, 30]
    assert hadoop_hash(b"polygenelubricants", 0) == 0  # Java's String.hashCode gives -2**31
    hashed = paper(3, algorithm="hash")
    assert hashed.unit_of(b"ab") == 4066 % 3
    assert hashed.facts["reducer_loads"] == paper(3).facts["hash"]["reducer_loads"] == [390, 340, 470]


def test_each_balance_evens_out_its_own_measure():
    # Only `wide` has many bytes, and only `hot` costs much under n^2.
    cells = {b"%02d" % key: {0: Cell(10, 10, 10)} for key in range(40)}
    cells.update({b"hot": {0: Cell(100, 100, 100)}, b"wide": {0: Cell(10, 5000, 10)}})
    counts = Counts(PLAIN_WORDS, ["node"], cells, 1)

    def loads(**goal):
        plan = make_plan(counts, Goal(reducers=2, combine="never", tolerance=0, **goal))
        return sorted(plan.facts["reducer_loads"])

    assert loads() == [250, 260]
    assert loads(balance="bytes") == [500, 5000]
    assert loads(complexity="n^2") == [4100, 10000]


def test_the_load_is_what_arrives_after_local_reduces():
    counts = sample([(b"the", row % 2) for row in range(900)] + [(b"%03d" % k, 0) for k in range(100)], 2)
    plans = {mode: make_plan(counts, Goal(combine=mode)) for mode in ("never", "auto")}
    assert sorted(plans["never"].predicted_records()) == [10_000, 90_000]
    assert sum(plans["auto"].predicted_records()) == 102
    assert max(plans["auto"].predicted_records()) <= 1.05 * 51


@pytest.mark.parametrize(
    ("goal", "shares"),
    [({"capacities": [1, 3, 0]}, [0.25, 0.75, 0]), ({"reducers": 4}, [0.5, 0.25, 0.25])],
)
def test_a_share_follows_capacity_or_else_reducers(goal, shares):
    facts = make_plan(sample(random_rows(0, 3000, [0, 1, 2], 0.8), 3), Goal(tolerance=0.01, **goal)).facts
    assert [load / sum(facts["loads"]) for load in facts["loads"]] == pytest.approx(shares, abs=0.01)


@pytest.mark.parametrize("homes", [[0, 1, 2], [2, 0, 1]])
@pytest.mark.parametrize("reducers", [3, 6])
def test_a_clustered_sort_keeps_unseen_rows_local_and_even(homes, reducers):
    plan = make_plan(sample(random_rows(0, 12_000, homes, 0.8), 3, SORT), Goal(reducers=reducers))
    routed = [(plan.unit_of(key), node) for key, node in random_rows(1, 30_000, homes, 0.8)]
    assert sum(plan.owner(unit) == node for unit, node in routed) > 0.85 * len(routed)
    assert max(Counter(plan.units[unit].reducer for unit, _ in routed).values()) < 1.1 * 30_000 / reducers


@pytest.mark.parametrize("nodes", [1, 3, 8])
def test_a_mixed_sort_has_one_part_per_reducer(nodes):
    plan = make_plan(sample(random_rows(0, 12_000, range(nodes), 0), nodes, SORT), Goal(reducers=16))
    assert parts(plan) == 16


def test_a_sort_spreads_a_hot_key():
    rows = [(b"hot", 0)] * 9000 + list(random_rows(0, 1000, [0], 0))
    plan = make_plan(sample(rows, 1, SORT), Goal(reducers=8))
    assert len({unit.reducer for unit in plan.units if unit.start == b"hot"}) == 8
    assert max(plan.predicted_records()) < 1.05 * 1_000_000 / 8


def test_a_heavy_key_is_a_range_of_its_own():
    rows = [(b"0500000000", 0)] * 500 + list(random_rows(0, 2000, [0], 0))
    plan = make_plan(sample(rows, 1), Goal(reducers=4, combine="never"))
    unit = plan.unit_of(b"0500000000")
    assert (plan.units[unit].start, plan.units[unit + 1].start) == (b"0500000000", b"0500000000\0")


def test_units_fit_their_budget_until_there_would_be_too_many():
    counts = sample(random_rows(0, 5000, [0], 0), 1, SORT)
    assert max(unit.records for unit in make_plan(counts, Goal(unit_bytes=11_000)).units) <= 1300
    hot = Counts(SORT, ["node"], {b"hot": {0: Cell(1e9, 1e11, 1e9)}}, 1)
    assert MAX_UNITS / 2 < len(make_plan(hot, Goal(reducers=4, unit_bytes=1)).units) <= MAX_UNITS - 4


def test_a_table_of_many_keys_is_cut_into_ranges_but_bounded_by_its_keys():
    table = [[9, 1] if key % 2 else [1, 9] for key in range(40_000)]
    plan = make_plan(as_counts(table), Goal())
    assert not plan.placed and len(plan.units) <= 10_000
    assert (plan.facts["lower_bound"], plan.facts["local_bound"]) == (200_000, 360_000)
    assert score(table, plan) == (plan.facts["heaviest"], plan.facts["local"])
    assert plan.facts["heaviest"] <= 1.05 * 200_000


def test_another_process_makes_the_same_plan_and_a_sample_needs_no_solver(tmp_path):
    program = """if True:
        import sys
        from mrjob_lelb._core.plan_files import save_plans
        from mrjob_lelb._planning.counts import read_counts
        from mrjob_lelb._planning.planner import Goal, make_plan
        for path in sys.argv[1:]:
            save_plans(path + ".plan", [make_plan(read_counts(path), Goal())])
            print("highspy" in sys.modules or "numpy" in sys.modules)
    """
    inputs = {tmp_path / "sample": sample(random_rows(0, 6000, [1, 2, 0], 0.5), 3)}
    inputs[tmp_path / "table"] = as_counts(skewed_table(1, 8, 40))
    for path, counts in inputs.items():
        path.write_bytes(format_counts(counts))
    ran = subprocess.run([sys.executable, "-c", program, *inputs], capture_output=True, check=True)
    assert ran.stdout.split() == [b"False", b"True"]
    for path in inputs:
        assert load_plans(f"{path}.plan") == [make_plan(read_counts(str(path)), Goal())]


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"reducers": 0}, "--reducers 0"),
        ({"reducers": 10_001}, "1 to 10,000"),
        ({"algorithm": "best"}, "--algorithm 'best'"),
        ({"tolerance": float("nan")}, "--tolerance nan"),
        ({"ltv": -1}, "--ltv -1"),
        ({"complexity": "n!"}, "--complexity"),
        ({"balance": "bytes"}, "gives no bytes"),
        ({"capacities": [1, 2]}, "2 given for 3 nodes"),
        ({"capacities": [0, 0, 0]}, "at least one above 0"),
    ],
)
def test_a_wrong_goal_is_refused(goal, message):
    with pytest.raises(UsageError, match=message):
        paper(1, **goal)


@st.composite
def counts_and_goals(draw):
    nodes = draw(st.integers(1, 4))
    figure = st.sampled_from([0, 0.001, 1, 2, 3, 10, 77.7, 1000, 1e6, 1e18])
    rows = st.dictionaries(st.integers(0, nodes - 1), st.builds(Cell, figure, figure, figure))
    keys = st.lists(st.sampled_from(b"\0ab\xff"), max_size=3).map(bytes)
    counts = Counts(
        {"job": "of another package"},
        [f"node{node}" for node in range(nodes)],
        draw(st.dictionaries(keys, rows, max_size=12)),
        draw(st.sampled_from([None, 0, 1e-6, 0.1, 1])),
        draw(st.builds(Traits, st.booleans(), st.booleans(), st.booleans(), pairwise=st.booleans())),
        heads_only=draw(st.booleans()),
    )
    capacities = st.lists(st.sampled_from([0, 0.01, 1, 5]), min_size=nodes, max_size=nodes).filter(any)
    return counts, Goal(
        reducers=draw(st.none() | st.integers(1, 9)),
        algorithm=draw(st.sampled_from(ALGORITHMS)),
        tolerance=draw(st.sampled_from([0, 0.05, 2])),
        combine=draw(st.sampled_from(["auto", "paper", "always", "never"])),
        complexity=draw(st.sampled_from([None, "1", "logn", "nlogn", "n^16"])),
        balance=draw(st.sampled_from([None, "records", None if counts.fraction is None else "bytes"])),
        capacities=draw(st.none() | capacities),
        unit_bytes=1 << 70,
    )


@settings(derandomize=True, deadline=None, max_examples=int(os.environ.get("EXAMPLES", 50)))
@given(counts_and_goals())
def test_any_counts_give_a_plan_that_can_be_kept_and_explained(tmp_path_factory, case):
    counts, goal = case
    plan, path = make_plan(counts, goal), str(tmp_path_factory.getbasetemp() / "any-plan.json")
    save_plans(path, [plan])
    assert load_plans(path) == [plan]
    assert len(plan.reducers) == (goal.reducers or len(counts.nodes))
    alone = [unit.key for unit in plan.units if unit.key is not None]
    assert [plan.units[plan.unit_of(key)].key for key in alone] == alone
    assert all((goal.capacities or [1] * 4)[node] for node in plan.reducers)
    assert sum(plan.predicted_records()) == pytest.approx(plan.facts["total"], rel=0.02, abs=1)
    assert all(explain(path, form) for form in FORMS if form != "trace" or goal.algorithm != "hash")
