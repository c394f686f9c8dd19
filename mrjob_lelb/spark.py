"""Balanced partitions for your own PySpark code. docs/reference/spark.md is the manual."""

from __future__ import annotations

import functools
import os
from collections import defaultdict
from typing import Any

from mrjob_lelb._backends.spark import keys
from mrjob_lelb._core import routing
from mrjob_lelb._core.ceilings import MAX_REDUCERS
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._core.plan_files import load_plans, plan_for, save_plans
from mrjob_lelb._core.traits import Traits

__all__ = ["Partitioner", "partitioner"]

_KEY = {"job": "pyspark"}
# A partition's load is then off by about 1%.
_SAMPLED_FOR_EACH_PARTITION = 10_000
_MOST_SAMPLED = 400_000
_LEAST_SAMPLED_OF_AN_INPUT_PARTITION = 20


class Partitioner:
    """Gives a key's partition. Pass it as `partitionFunc`, with `partitions` as the number of partitions."""

    def __init__(self, plan: Plan) -> None:
        """Private: use `partitioner` or `load`."""
        self._plan = plan
        self._partition_of = keys.partition_function(plan.unit_of, [unit.reducer for unit in plan.units])

    def __call__(self, key: Any) -> int:
        return self._partition_of(key)

    @property
    def partitions(self) -> int:
        return len(self._plan.reducers)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a partition file, which `mrjob-lelb explain` reads too."""
        save_plans(os.fspath(path), [self._plan])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Partitioner:
        name = os.fspath(path)
        return cls(plan_for(name, load_plans(name), _KEY))

    def explain(self) -> str:
        from mrjob_lelb._report.explain import describe_plan

        return describe_plan(self._plan)

    def __reduce__(self) -> tuple[Any, ...]:
        """Executors get the bare function with its code, and need not have this package."""
        _send_by_value()
        return functools.partial, (self._partition_of,)


def partitioner(rdd: Any, partitions: int, *, seed: int = 0) -> Partitioner:
    """Sample an RDD of pairs in one pass, and plan `partitions` partitions with about equally many pairs.

    Equal keys always get one partition, and so does a key that the sample has missed.
    """
    from mrjob_lelb._planning.counts import Cell, Counts
    from mrjob_lelb._planning.planner import Goal, make_plan

    if not isinstance(partitions, int) or not 1 <= partitions <= MAX_REDUCERS:
        raise UsageError(f"{partitions!r} partitions: use 1 to {MAX_REDUCERS:,}")
    wanted = min(_SAMPLED_FOR_EACH_PARTITION * partitions, _MOST_SAMPLED)
    each = max(wanted // max(rdd.getNumPartitions(), 1), _LEAST_SAMPLED_OF_AN_INPUT_PARTITION)
    _send_by_value()
    samples = rdd.mapPartitionsWithIndex(keys.sampler(each, seed)).collect()
    estimates: dict[bytes, float] = defaultdict(float)
    for pairs, counted in samples:
        for key, count in counted.items():
            estimates[key] += count * max(pairs / each, 1)
    total = sum(pairs for pairs, _ in samples)
    fraction = sum(min(pairs, each) for pairs, _ in samples) / total if total else 1.0
    cells = {key: {0: Cell(records, 0, records)} for key, records in estimates.items()}
    # Spark chooses the hosts, so the plan has one node.
    counts = Counts(dict(_KEY), ["spark"], cells, fraction, Traits(shrinks=False))
    return Partitioner(make_plan(counts, Goal(partitions, combine="never")))


def _send_by_value() -> None:
    from pyspark import cloudpickle

    for module in (keys, routing):
        cloudpickle.register_pickle_by_value(module)  # type: ignore[no-untyped-call,unused-ignore]
