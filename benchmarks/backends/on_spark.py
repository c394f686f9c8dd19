"""Our jobs beside Spark's own and stock mrjob's, as whole commands on a standalone cluster. Needs root.

Arguments name groups: sort, traffic, join, partitioner, or a job in workloads/, such as pagerank.py.
"""

from __future__ import annotations

import contextlib
import csv
import functools
import sys
from pathlib import Path

from benchmarks import inputs
from benchmarks.backends.cluster import LELB, running
from benchmarks.backends.cluster_jobs import REPORT, Job, race, stored_lines
from benchmarks.backends.spark_cluster import MASTER, SparkCluster, spark_on
from benchmarks.measuring import chosen, ratio_row, ratio_table, row, table, verdict
from benchmarks.user.json_rows import JSONRows

HERE = Path(__file__).parent
ON_SPARK = ("-r", "spark", "--spark-master", MASTER, "--python-bin", sys.executable)
_started = contextlib.ExitStack()


class SparkJob(Job):
    """Stock mrjob takes a plain path for one on this machine."""

    @property
    def output(self) -> str:
        return f"hdfs://{super().output}"


class RankingJob(SparkJob):
    """Its sums of floats depend on their order, in the last digits."""

    def answer(self, ordered: bool) -> object:
        return JSONRows(self.cluster.cat(self.output))


@functools.cache
def cluster() -> SparkCluster:
    return _started.enter_context(spark_on(_started.enter_context(running("3.4.2"))))


@functools.cache
def clustered() -> str:
    return stored_lines(cluster())


@functools.cache
def stored(file: Path) -> str:
    return cluster().put([file], f"/in-{file.stem}")


def ours(*args: object, job: type[SparkJob] = SparkJob) -> Job:
    return job(cluster(), [LELB, *args, *ON_SPARK, "-o", "OUT", "--report", REPORT])


def sparks(program: str, *sources: str) -> Job:
    command = ["spark-submit", "--master", MASTER, HERE / "spark_peers.py", program, *sources, "OUT"]
    return SparkJob(cluster(), command)


def sort() -> None:
    jobs = {
        "ours": ours("sort", clustered()),
        "PySpark's sortBy": sparks("sort_by", clustered()),
        "Spark SQL": sparks("sql_sort", clustered()),
    }
    runs = race(jobs, ordered=True)
    ratio_table()
    ratio_row("sort clustered-300", runs, "PySpark's sortBy")
    ratio_row("sort clustered-300", runs, "Spark SQL", 1.0)


def traffic() -> None:
    sorts = {f"sort, {count} reducers": ours("sort", clustered(), "--reducers", count) for count in (3, 12)}
    race(sorts, ordered=True, rounds=1)
    grouping = ours("run", HERE / "cluster_prefix_groups.py", clustered())
    hashing = sparks("group_by_key", clustered())
    race({"ours": grouping, "groupByKey": hashing}, ordered=False, rounds=1)
    table("clustered-300", "MB sent", "target")
    for name, job in sorts.items():
        row(name, f"{job.sent[0] / 1e6:.1f}", verdict(job.sent[0] / 1e6, 70))
    ratio = grouping.sent[0] / hashing.sent[0]
    row("groupByKey", f"{hashing.sent[0] / 1e6:.1f}", "")
    row("grouping", f"{grouping.sent[0] / 1e6:.1f}, or {ratio:.2f} of that", verdict(ratio, 0.45))


def workload(name: str) -> None:
    script, job = HERE.parent / "workloads" / f"{name}.py", RankingJob if name == "pagerank" else SparkJob
    sources = list(map(stored, inputs.of_workload(name)))
    stock = job(cluster(), [sys.executable, script, *sources, *ON_SPARK, "-o", "OUT"])
    runs = race({"ours": ours("run", script, *sources, job=job), "stock mrjob": stock}, ordered=False)
    ratio_table()
    ratio_row(script.name, runs, "stock mrjob", 0.7)


def join() -> None:
    sources = [stored(inputs.workload(name)) for name in ("visits.tsv", "users.tsv")]
    jobs = {"ours": ours("join", *sources, "-k", 1), "Spark SQL": sparks("sql_join", *sources)}
    runs = race(jobs, ordered=False)
    ratio_table()
    ratio_row("join visits and users", runs, "Spark SQL")


def partitioner() -> None:
    """On this machine, with no cluster."""
    from pyspark import SparkConf, SparkContext

    from mrjob_lelb import spark

    with open(inputs.flights(), newline="") as stream:
        pairs = [(flight["dest"], None) for flight in csv.DictReader(stream)]
    settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    with SparkContext("local[2]", conf=SparkConf().setAll(list(settings.items()))) as context:
        context.pythonExec = sys.executable
        flights = context.parallelize(pairs, 4)
        table("flights by dest, 8 partitions", "heaviest over mean", "target")
        for name, how in {"hashed": {}, "ours": {"partitionFunc": spark.partitioner(flights, 8)}}.items():
            loads = flights.groupByKey(8, **how).mapValues(len).values().glom().map(sum).collect()
            skew = max(loads) * len(loads) / sum(loads)
            row(name, f"{skew:.3f}", verdict(skew, 1.10 if how else None))


if __name__ == "__main__":
    with _started:
        groups = {group.__name__: group for group in (sort, traffic, join, partitioner)}
        chosen({**groups, **{f"{name}.py": functools.partial(workload, name) for name in inputs.WORKLOADS}})
