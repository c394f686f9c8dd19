"""What people write on Spark today: `spark-submit spark_peers.py PROGRAM INPUT... OUTPUT`."""

import sys
import zlib

from pyspark import SparkContext


def sort_by(source: str, output: str) -> None:
    lines = SparkContext().textFile(source, use_unicode=False)
    lines.sortBy(lambda line: line, numPartitions=3).saveAsTextFile(output)


def group_by_key(source: str, output: str) -> None:
    """What cluster_prefix_groups.py does."""
    from json import dumps

    groups = SparkContext().textFile(source).map(lambda line: (line[:4], line)).groupByKey(3)
    sums = groups.mapValues(lambda lines: sum(zlib.crc32(line.encode()) for line in lines))
    sums.map(lambda pair: f"{dumps(pair[0])}\t{pair[1]}").saveAsTextFile(output)


def sql_sort(source: str, output: str) -> None:
    _session().read.text(source).orderBy("value").write.text(output)


def sql_join(visits: str, users: str, output: str) -> None:
    """Adaptive execution is on, and picks the join's method."""
    read = _session().read.option("sep", "\t")
    left = read.csv(visits, "user string, visit string, page string")
    right = read.csv(users, "user string, region string")
    left.join(right, "user").write.option("sep", "\t").csv(output)


def _session():
    from pyspark.sql import SparkSession

    return SparkSession.builder.config("spark.sql.adaptive.enabled", "true").getOrCreate()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
