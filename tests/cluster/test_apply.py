"""`apply` on real clusters: a function from a file, and a lambda with a helper that no worker has."""

import sys

import duckdb
import pytest

from benchmarks.backends.spark_cluster import MASTER, spark_on
from tests.support import FLIGHTS, LELB, write

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

WORST = """
def worst(rows):
    return [{"flights": len(rows), "worst": int(rows.dep_delay.max())}]
"""
NOTEBOOK = """
import sys
import mrjob_lelb
from worst import worst
runner, lake, output, *args = sys.argv[1:]
options = mrjob_lelb.Options(runner=runner, output=output, reducers=2, mrjob_args=args)
keys = ["origin", "carrier"]
result = mrjob_lelb.apply(lambda rows: worst(rows), lake, keys=keys, frames="pandas", options=options)
print(result.summary, file=sys.stderr)
"""
KNOWN = f"from read_csv('{FLIGHTS}', nullstr = 'NA') where dep_delay is not null"


def stored_lake(cluster, tmp_path):
    duckdb.sql(f"copy ({KNOWN}) to '{tmp_path / tmp_path.name}' (format parquet, partition_by (origin))")
    write(tmp_path / "worst.py", WORST)
    return cluster.put([tmp_path / tmp_path.name], "/lakes") + f"/{tmp_path.name}"


def check(cluster, tmp_path, done, output):
    print(done.stderr.decode())
    cluster.run("hadoop", "fs", "-get", output, tmp_path / "out")
    wanted = duckdb.sql(f"select origin, carrier, count(*), max(dep_delay) {KNOWN} group by all order by all")
    assert duckdb.sql(f"from '{tmp_path}/out/*.parquet' order by all").fetchall() == wanted.fetchall()


def test_a_function_in_a_file_on_hadoop(cluster, tmp_path):
    lake = stored_lake(cluster, tmp_path)
    args = ("-k", "origin", "-k", "carrier", "--columns", "dep_delay", "--frames", "pandas", "--reducers", 2)
    runner = ("-r", "hadoop", "--python-bin", sys.executable)
    done = cluster.run(LELB, "apply", tmp_path / "worst.py:worst", lake, *args, *runner, "-o", f"{lake}-out")
    check(cluster, tmp_path, done, f"{lake}-out")


def test_a_lambda_on_spark(clusters, tmp_path):
    with spark_on(clusters.get("3.4.2"), quick=True) as spark:
        lake, driver = stored_lake(spark, tmp_path), write(tmp_path / "notebook.py", NOTEBOOK)
        args = ("--spark-master", MASTER, "--python-bin", sys.executable)
        check(
            spark,
            tmp_path,
            spark.run(sys.executable, driver, "spark", lake, f"{lake}-out", *args),
            f"{lake}-out",
        )
