"""A plain mrjob job run in two other ways: python benchmarks/user/job_peers.py floor|pyspark JOB.py INPUT...

Both call the job's own functions and its input and output protocols, with no combiner or protocol between.
`floor` groups in a dict, in one process: no runner can do less work. `pyspark` groups on `local[2]`.
"""

from __future__ import annotations

import runpy
import sys
from collections import defaultdict
from functools import lru_cache, partial
from typing import Any, Iterable, Iterator

Pairs = Iterable[Any]


@lru_cache(None)
def job_in(path: str) -> Any:
    from mrjob.job import MRJob

    classes = [found for found in runpy.run_path(path).values() if isinstance(found, type)]
    return next(found for found in classes if issubclass(found, MRJob) and found is not MRJob)([])


def read(path: str, lines: Iterable[bytes]) -> Pairs:
    protocol = job_in(path).input_protocol()
    return (protocol.read(line.rstrip(b"\r\n")) for line in lines)


def mapped(path: str, step: int, pairs: Pairs) -> Iterator[Any]:
    mapper = job_in(path).steps()[step]["mapper"]
    for key, value in pairs:
        yield from mapper(key, value)


def reduced(path: str, step: int, groups: Pairs) -> Iterator[Any]:
    job = job_in(path)
    reducer, sorts = job.steps()[step]["reducer"], job.sort_values()
    for key, values in groups:
        yield from reducer(key, iter(sorted(values) if sorts else values))


def written(path: str, pairs: Pairs) -> Iterator[bytes]:
    protocol = job_in(path).output_protocol()
    return (protocol.write(key, value) + b"\n" for key, value in pairs)


def floor(path: str, inputs: list[str]) -> Iterable[bytes]:
    def lines() -> Iterator[bytes]:
        for name in inputs:
            with open(name, "rb") as stream:
                yield from stream

    pairs = read(path, lines())
    for step in range(len(job_in(path).steps())):
        groups = defaultdict(list)
        for key, value in mapped(path, step, pairs):
            groups[key].append(value)
        pairs = reduced(path, step, groups.items())
    return written(path, pairs)


def pyspark(path: str, inputs: list[str]) -> Iterable[bytes]:
    import os

    import job_peers as by_name  # so that workers import these functions, and do not get copies of them
    from pyspark import SparkConf, SparkContext

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    conf = SparkConf().setAll(list(settings.items()))
    with SparkContext("local[2]", conf=conf, pyFiles=[__file__]) as context:
        pairs = context.textFile(",".join(inputs), 2, use_unicode=False).mapPartitions(
            partial(by_name.read, path)
        )
        for step in range(len(job_in(path).steps())):
            groups = pairs.mapPartitions(partial(by_name.mapped, path, step)).groupByKey(2)
            pairs = groups.mapPartitions(partial(by_name.reduced, path, step))
        rows: list[bytes] = pairs.mapPartitions(partial(by_name.written, path)).collect()
    return rows


if __name__ == "__main__":
    way, job, *names = sys.argv[1:]
    with open(1, "wb") as stdout:
        stdout.writelines({"floor": floor, "pyspark": pyspark}[way](job, names))
