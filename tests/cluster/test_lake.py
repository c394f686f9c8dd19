"""Hive's layout on HDFS: a job reads CSV partitions, and writes those of Parquet."""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.backends.spark_cluster import MASTER, spark_on
from tests.driver.test_partitions import ROWS, by_duckdb
from tests.support import LELB, lelb, write

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

JOB = Path(__file__).with_name("jobs") / "daily.py"
# The command, to which converting in the driver seems slow.
CONVERTING = """
from mrjob_lelb._cli import main
from mrjob_lelb._driver.output import converting
converting._LINE_BYTES_PER_SECOND = 1
main()
"""


def check_lake_to_lake(cluster, tmp_path, *runner):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "sales.parquet")
    as_csv = ("--output-format", "csv", "--partition-by", "day")
    lelb("sort", tmp_path / "sales.parquet", *as_csv, "-o", tmp_path / tmp_path.name)
    stored = cluster.put([tmp_path / tmp_path.name], "/lakes") + f"/{tmp_path.name}"
    options = ("--csv", "--header", "--maps", 2, "--reducers", 2, "--python-bin", sys.executable)
    cluster.run(LELB, "run", JOB, stored, *runner, *options, "--partition-by", "shop", "-o", f"{stored}-out")
    cluster.run("env", "LC_ALL=C.UTF-8", "hadoop", "fs", "-get", f"{stored}-out", tmp_path / "out")
    found = by_duckdb(tmp_path / "out", "read_parquet", "id, price, shop, day")
    assert found == [(*row.values(),) for row in ROWS]


def check_converting(cluster, tmp_path, *runner):
    rows = write(tmp_path / "rows.jsonl", "".join(f'{{"id":{n},"odd":{n % 2}}}\n' for n in range(200)))
    options = ("-k", "id:n", "--maps", 1, "--reducers", 2, "--python-bin", sys.executable, *runner)
    form = ("--output-format", "parquet", "--partition-by", "odd", "-o", f"/{tmp_path.name}")
    done = cluster.run(sys.executable, "-c", CONVERTING, "sort", rows, *options, *form)
    assert b"by a job of their own" in done.stderr
    cluster.run("hadoop", "fs", "-get", f"/{tmp_path.name}", tmp_path / "converted")
    assert by_duckdb(tmp_path / "converted", "read_parquet") == [(n, n % 2) for n in range(200)]


def test_on_hadoop(cluster, tmp_path):
    check_lake_to_lake(cluster, tmp_path, "-r", "hadoop")


def test_converting_on_hadoop(cluster, tmp_path):
    check_converting(cluster, tmp_path, "-r", "hadoop")


def test_on_spark(clusters, tmp_path):
    with spark_on(clusters.get("3.4.2"), quick=True) as spark:
        for check in (check_lake_to_lake, check_converting):
            check(spark, tmp_path, "-r", "spark", "--spark-master", MASTER)
