"""A step as RDDs of raw bytes. This is the only user of PySpark's way into the JVM to build them.

    seats ──zip── maps ──partitionBy──┐
                           seats ──zip── reducers

A seat is a partition that only prefers a host, which PySpark's own `parallelize` cannot say. A zipped
partition takes over that preference. The zipping function is the shim's: it starts the file server in
the executor, and puts its address before the records.
"""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Sequence

from pyspark import RDD
from pyspark.serializers import NoOpSerializer

from mrjob_lelb._backends.spark.task import Orders, map_task, reduce_task

Hosts = Sequence[Sequence[str]]  # for each task, those that it prefers


def step_rdd(context: Any, orders: Orders, map_hosts: Hosts, reduce_hosts: Hosts) -> Any:
    """A Java RDD whose records name the attempts that won."""
    seats = _seats(context, map_hosts)
    maps = _tasks(context, seats, seats, partial(map_task, orders))
    if not reduce_hosts:
        return maps
    # As PySpark's `partitionBy` does it, but with our lines in place of its pickles.
    jvm = context._jvm
    pairs = jvm.PairwiseRDD(maps.rdd()).asJavaPairRDD()
    shuffled = jvm.PythonRDD.valueOfPair(pairs.partitionBy(jvm.PythonPartitioner(len(reduce_hosts), 0)))
    return _tasks(context, _seats(context, reduce_hosts), shuffled, partial(reduce_task, orders))


def _seats(context: Any, hosts: Hosts) -> Any:
    """Each holds one empty record."""
    jvm = context._jvm
    as_sequence = jvm.PythonUtils.toSeq
    seat_on = {some: jvm.scala.Tuple2(b"", as_sequence(list(some))) for some in set(map(tuple, hosts))}
    any_class = getattr(jvm.scala.reflect, "ClassTag$").__getattr__("MODULE$").AnyRef()
    seats = context._jsc.sc().makeRDD(as_sequence([seat_on[tuple(some)] for some in hosts]), any_class)
    return seats.toJavaRDD()


def _tasks(context: Any, seats: Any, records: Any, task: Callable[..., Any]) -> Any:
    address_first = context._jvm.lelb.OnSpark.addressFirst(context._jsc.hadoopConfiguration())
    zipped = RDD(seats.zipPartitions(records, address_first), context, NoOpSerializer())
    tasks: Any = zipped.mapPartitionsWithIndex(task)
    tasks._bypass_serializer = True
    return tasks._jrdd
