"""waits.py's own functions on a peer: python -m benchmarks.user.waits_peers pyspark|dask INPUT WORKERS

Each has a partition for each worker. It prints the rows, and then the seconds that they took, which
leave out the peer's start.
"""

from __future__ import annotations

import json
import os
import sys
import time
from typing import Any, Callable, Iterable

from benchmarks.user.waits import Waits

JOB = Waits([])
Pair = tuple[str, Any]


def mapped(line: str) -> Pair:
    [pair] = JOB.mapper(None, line.rstrip("\n"))
    return pair


def reduced(key: str, values: Iterable[float]) -> Pair:
    [pair] = JOB.reducer(key, values)
    return pair


def pyspark(file: str, workers: int) -> None:
    from pyspark import SparkConf, SparkContext

    from benchmarks.user import waits_peers as by_name  # so that workers import the job, and get no copy

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    with SparkContext(f"local[{workers}]", conf=SparkConf().setAll(list(settings.items()))) as context:
        context.parallelize(["key\t0.5\t0"] * workers, workers).map(by_name.mapped).collect()  # starts them
        groups = context.textFile(file, workers).map(by_name.mapped).groupByKey(workers)
        print_timed(groups.map(lambda group: by_name.reduced(*group)).collect)


def dask(file: str, workers: int) -> None:
    from concurrent.futures import ProcessPoolExecutor

    from dask import bag, config

    from benchmarks.user import waits_peers as by_name

    with ProcessPoolExecutor(workers) as pool, config.set(pool=pool):
        list(pool.map(by_name.mapped, ["key\t0.5\t0"] * workers))
        pairs = bag.read_text(file, blocksize=-(-os.path.getsize(file) // workers)).map(by_name.mapped)
        groups = pairs.groupby(lambda pair: pair[0], shuffle="tasks")
        rows = groups.starmap(lambda key, pairs: by_name.reduced(key, (value for _, value in pairs)))
        print_timed(lambda: rows.compute(chunksize=1))  # by default, one process would take six partitions


def print_timed(compute: Callable[[], Iterable[Pair]]) -> None:
    began = time.perf_counter()
    rows = compute()
    seconds = time.perf_counter() - began
    sys.stdout.writelines(f"{json.dumps(key)}\t{count}\n" for key, count in rows)
    print(seconds)


if __name__ == "__main__":
    {"pyspark": pyspark, "dask": dask}[sys.argv[1]](sys.argv[2], int(sys.argv[3]))
