"""How close `refined` and `lelb` come to the best plan: python -m benchmarks.planning.quality"""

from __future__ import annotations

import time
from statistics import mean

from benchmarks.planning.instances import Exhaustive, Table, as_counts, score, skewed_table, small_table
from mrjob_lelb._planning.planner import Goal, make_plan

INSTANCES = 200
TOLERANCE = 0.05
# Nodes and keys, for each of the planner's paths.
LARGER = {
    "Up to 160 cells, solved exactly": (40, [(3, 40), (4, 30), (6, 20), (8, 20)]),
    "Up to 4,000 cells, solved to within 0.5%": (100, [(3, 60), (4, 100), (8, 40), (10, 200), (20, 100)]),
    "Too large for the solver": (INSTANCES, [(5, 1000), (30, 500), (50, 200), (100, 100), (100, 1000)]),
}


def compare(title: str, tables: list[Table], exhaustive: bool) -> None:
    """Against the optimum if `exhaustive`, else against the plan's bounds, which can only understate."""
    rows: dict[str, list[tuple[float, float, float]]] = {"refined": [], "lelb": []}
    wrong_bounds = beaten = 0
    for table in tables:
        plans, seconds = {}, {}
        for algorithm in rows:
            began = time.process_time()
            plans[algorithm] = make_plan(as_counts(table), Goal(algorithm=algorithm, tolerance=TOLERANCE))
            seconds[algorithm] = time.process_time() - began
        lowest, most = plans["refined"].facts["lower_bound"], plans["refined"].facts["local_bound"]
        if exhaustive:
            every = Exhaustive(table)
            best = every.most_local((1 + TOLERANCE) * every.lowest)
            wrong_bounds += lowest > every.lowest or most < best
            lowest, most = every.lowest, best
        scores = {algorithm: score(table, plan) for algorithm, plan in plans.items()}
        refined, lelb = scores.values()
        allowed = max((1 + TOLERANCE) * lowest, refined.heaviest)
        beaten += lelb.heaviest <= allowed and lelb.local > refined.local
        for algorithm, got in scores.items():
            rows[algorithm].append((got.heaviest / lowest, got.local / most, seconds[algorithm]))

    checked = f"; wrong bounds: {wrong_bounds}" if exhaustive else ""
    print(f"\n{title}\n{len(tables)} instances; lelb better by the rule: {beaten}{checked}")
    print("algorithm  within limit  worst load  mean local  worst local  slowest")
    for algorithm, results in rows.items():
        loads, local, times = zip(*results)
        within = sum(load <= (1 + TOLERANCE) * (1 + 1e-9) for load in loads)
        print(
            f"{algorithm:9}  {within:12}  {max(loads):10.3f}  {mean(local):10.2%}  {min(local):11.2%}"
            f"  {max(times):5.2f} s"
        )


def main() -> None:
    compare("Small, against exhaustive search", [small_table(seed) for seed in range(INSTANCES)], True)
    for path, (count, shapes) in LARGER.items():
        tables: list[Table] = [skewed_table(seed, *shapes[seed % len(shapes)]) for seed in range(count)]
        compare(f"{path}, against the bounds", tables, False)


if __name__ == "__main__":
    main()
