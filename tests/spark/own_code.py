"""Someone's own PySpark program: `own_code.py FLIGHTS.csv PLAN`. It prints what it found as JSON."""

import json
import sys
from operator import add

from pyspark import SparkContext

from mrjob_lelb.spark import Partitioner, partitioner

flights, plan = sys.argv[1:]
with SparkContext("local[2]") as spark:
    lines = spark.textFile(flights, 4)
    column = lines.first().split(",").index("dest")
    pairs = lines.map(lambda line: (line.split(",")[column], 1)).filter(lambda pair: pair[0] != "dest")
    balanced = partitioner(pairs, 8)
    balanced.save(plan)
    grouped = pairs.groupByKey(8, partitionFunc=balanced).mapValues(len).glom().collect()
    mixed = spark.parallelize([(1, 1), (1.0, 1), (True, 1), (("a", None), 1), (("a", None), 1)], 2)
    found = {
        "grouped": grouped,
        "hashed": pairs.partitionBy(8).glom().map(len).collect(),
        "loaded": pairs.reduceByKey(add, 8, partitionFunc=Partitioner.load(plan)).glom().collect(),
        "mixed": mixed.reduceByKey(add, 3, partitionFunc=partitioner(mixed, 3)).values().collect(),
        "of_nothing": partitioner(spark.emptyRDD(), 3)("key"),
        "explained": balanced.explain(),
    }
print(json.dumps(found))
