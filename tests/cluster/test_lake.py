"""Hive's layout on HDFS: a job reads CSV partitions, and writes those of Parquet."""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.spark_cluster import MASTER, spark_on
from tests.driver.test_partitions import ROWS, by_duckdb
from tests.support import LELB, lelb

pytestmark = pytest.mark.cluster

JOB = Path(__file__).with_name("jobs") / "daily.py"


def check_lake_to_lake(cluster, tmp_path, *runner):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "sales.parquet")
    as_csv = ("--output-format", "csv", "--partition-by", "day")
    lelb("sort", tmp_path / "sales.parquet", *as_csv, "-o", tmp_path / tmp_path.name)
    stored = cluster.put([tmp_path / tmp_path.name], "/lakes") + f"/{tmp_path.name}"
    options = ("--csv", "--header", "--maps", 2, "--reducers", 2, "--python-bin", sys.executable)
    cluster.run(LELB, "run", JOB, stored, *runner, *options, "--partition-by", "shop", "-o", f"{stored}-out")
    cluster.run("hadoop", "fs", "-get", f"{stored}-out", tmp_path / "out")
    found = by_duckdb(tmp_path / "out", "read_parquet", "id, price, shop, day")
    assert found == [(*row.values(),) for row in ROWS]


def test_on_hadoop(cluster, tmp_path):
    check_lake_to_lake(cluster, tmp_path, "-r", "hadoop")


def test_on_spark(clusters, tmp_path):
    with spark_on(clusters.get("3.4.2"), quick=True) as spark:
        check_lake_to_lake(spark, tmp_path, "-r", "spark", "--spark-master", MASTER)
