"""Spark as others have set it up: an older version, and workers that run as another user."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from benchmarks.backends.spark_cluster import MASTER, spark_on
from tests.spark.session import EVENTFUL
from tests.support import LELB, WORDNET, gnu_sort, parts, stock_rows

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

ON_SPARK = ("-r", "spark", "--spark-master", MASTER, "--algorithm=refined", "--maps=3", "--reducers=3")


def test_spark_3_5(clusters):
    hadoop = clusters.get("3.4.2")
    python = hadoop.home.parent / "spark-3.5" / "bin" / "python"
    if not list(python.parents[1].glob("lib/*/site-packages/pyspark")):
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "pyspark==3.5.*"], check=True)
    with spark_on(hadoop, quick=True, PYTHON=str(python)) as spark:
        done = spark.run(
            LELB, "run", EVENTFUL, spark.put([WORDNET], "/for-3.5"), "--stock-step", *ON_SPARK, "-v"
        )
    assert b"Running Spark version 3.5." in done.stderr
    assert sorted(done.stdout.splitlines()) == stock_rows(EVENTFUL, WORDNET, "--stock-step")


def test_executors_of_another_user_share_a_scratch_directory(clusters, tmp_path):
    with tempfile.TemporaryDirectory() as shared, spark_on(
        clusters.get("3.4.2"), True, SPARK_WORKER_USER="nobody"
    ) as spark:
        os.chmod(shared, 0o755)
        settings = ("--python-bin", "/usr/bin/python3", "--spark-tmp-dir", shared, "--cleanup=NONE")
        spark.run(
            LELB,
            "sort",
            WORDNET,
            *ON_SPARK,
            *settings,
            "--local-tmp-dir",
            tmp_path,
            "-o",
            f"file://{tmp_path}/out",
        )
        assert parts(tmp_path / "out") == gnu_sort(WORDNET)
        (scratch,) = Path(shared).iterdir()
        assert scratch.stat().st_mode & 0o777 == 0o711
        assert {part.owner() for part in scratch.rglob("part-*")} == {"nobody"}
        made = {directory for directory in scratch.rglob("*") if directory.is_dir()}
        assert {directory.stat().st_mode & 0o777 for directory in made} == {
            0o777
        }  # so the driver can remove them
