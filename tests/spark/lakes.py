"""lakes.py OURS THEIRS: print the rows that Spark reads in OURS, and write them to THEIRS in its own way."""

import json
import sys

from pyspark.sql import SparkSession
from pyspark.sql.functions import lit, nullif

ours, theirs = sys.argv[1:]
spark = SparkSession.builder.master("local[1]").config("spark.sql.shuffle.partitions", 1).getOrCreate()
rows = spark.read.parquet(ours)
shop = nullif("shop", lit("__HIVE_DEFAULT_PARTITION__"))  # Spark cannot write both that text and null
rows.withColumn("shop", shop).write.partitionBy("shop", "day").parquet(theirs)
print(
    json.dumps([rows.dtypes, [row.asDict() for row in rows.orderBy("id").collect()]], default=str), flush=True
)
sys.stdin.readline()  # until our copy of that is there
print(json.dumps(spark.read.parquet(f"{theirs}.parquet").columns), flush=True)
spark.stop()
