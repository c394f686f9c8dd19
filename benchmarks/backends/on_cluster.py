"""Whole commands on the test cluster beside Hadoop's own jobs. Arguments name groups; the default is all."""

from __future__ import annotations

import json
import sys
from functools import partial

from benchmarks import inputs
from benchmarks.backends.cluster import LELB, VERSIONS, WORKERS, Cluster, running
from benchmarks.backends.cluster_jobs import REPORT, Job, javas, ours, race, stored_lines, stored_words
from benchmarks.measuring import (
    Run,
    chosen,
    in_turn,
    median,
    ratio_row,
    ratio_table,
    row,
    spelled,
    table,
)
from benchmarks.user import handing_back_on_cluster, hot_keys, resuming

REDIS = "redis://:open-sesame@{host}"


def wordcount(version: str) -> None:
    with running(version) as cluster:
        words = stored_words(cluster)
        java = javas(cluster, "wordcount", words)
        runs = race({"ours": ours(cluster, "wordcount", words), "Java WordCount": java}, ordered=False)
        bare = race({"ours": ours(cluster, "wordcount", words, pyarrow=False)}, ordered=False, rounds=1)
    ratio_table()
    ratio_row(f"WordCount of words-310, {version}", runs, "Java WordCount", 0.60)
    ratio_row("the same without pyarrow", {**runs, **bare}, "Java WordCount")


def terasort(megabytes: int, rate: str, target: float) -> None:
    with running("0.20.2") as cluster:
        lines = stored_lines(cluster, megabytes)
        jobs = {"ours": ours(cluster, "sort", lines), "TeraSort": javas(cluster, "terasort", lines)}
        runs = race(jobs, ordered=True, rate=rate)
    ratio_table()
    ratio_row(f"sort of clustered-{megabytes}, 0.20.2, link limit {rate}", runs, "TeraSort", target)
    print(*(f"\n{name} sent {megabytes_of(job.sent)} MB." for name, job in jobs.items()))


def stores() -> None:
    with running("0.20.2") as cluster, cluster.redis(*WORKERS):
        overlap(cluster)
        cluster.run(sys.executable, "-m", "benchmarks.engine.store_reads", "write", host="worker2")
        print(
            cluster.run(
                sys.executable, "-m", "benchmarks.engine.store_reads", "read", host="worker1"
            ).stdout.decode()
        )
        cluster.redis_cli("worker2", "flushall")
        lines = stored_lines(cluster, clustered=False)
        ways = {
            "Hadoop's shuffle": (),
            "Redis on each worker": ("--shuffle", REDIS),
            "HDFS": ("--shuffle", "hdfs:///shuffle"),
        }
        table("sort of mixed-300, 0.20.2", *ways)
        for rate in ("off", "50mbit"):
            jobs: dict[str, Job] = {name: ours(cluster, "sort", lines, *way) for name, way in ways.items()}
            runs = race(jobs, ordered=True, rate=rate)
            row(f"link limit {rate}", *(spelled(runs[name]) for name in ways))


def overlap(cluster: Cluster) -> None:
    """One map on worker1 sorts runs, and sends them to Redis on worker2."""
    file = inputs.random_lines(300, clustered=False)[0]
    command = [LELB, "sort", file, "-q", "--reverse", "--combine", "always", "--maps", 1, "--report", REPORT]

    def map_phase(*more: str) -> Run:
        cluster.run(*command, "--shuffle", REDIS.format(host="worker2"), *more, host="worker1")
        return Run(json.loads(REPORT.read_text())["maps"][0]["seconds"], 0)

    unlimited = in_turn({"alone": partial(map_phase, "--no-overlap")})["alone"]
    rate = f"{file.stat().st_size * 8 / median(unlimited) / 1e6:.0f}mbit"  # so that sending costs as much
    cluster.limit_links(rate)
    runs = in_turn({"ours": map_phase, "--no-overlap": partial(map_phase, "--no-overlap")})
    cluster.limit_links("off")
    ratio_table()
    ratio_row(f"map phase with overlap, link limit {rate}", runs, "--no-overlap", 0.75)


def megabytes_of(sizes: list[int]) -> str:
    return ", ".join(f"{size / 1e6:.1f}" for size in sizes)


if __name__ == "__main__":
    chosen(
        {
            **{f"wordcount-{version}": partial(wordcount, version) for version in VERSIONS},
            "terasort-slow-links": partial(terasort, 300, "20mbit", 0.65),
            "terasort-1g": partial(terasort, 1000, "off", 0.90),
            "stores": stores,
            "waits": handing_back_on_cluster.on_yarn_and_spark,
            "waits-0.20.2": handing_back_on_cluster.on_0_20,
            "similar-words": hot_keys.on_clusters,
            "resuming": resuming.on_clusters,
        }
    )
