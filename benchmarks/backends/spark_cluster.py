"""Spark on the test cluster, for the benchmarks and the cluster tests."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from pathlib import Path
from typing import Iterator

from benchmarks.backends.cluster import Cluster

SCRIPT = str(Path(__file__).parents[2] / "hadoop_conf" / "test-spark")
MASTER = "spark://master:7077"


class SparkCluster(Cluster):
    """Its commands on the master find Spark. Hadoop's own still work."""

    def command(self, *args: object, host: str = "master") -> list[str]:
        return [SCRIPT, "run", *map(str, args)] if host == "master" else super().command(*args, host=host)


@contextlib.contextmanager
def spark_on(cluster: Cluster, quick: bool = False, **variables: str) -> Iterator[SparkCluster]:
    """hadoop_conf/test-spark lists the variables."""
    try:
        environment = {**os.environ, "PYTHON": sys.executable, **variables}
        subprocess.run([SCRIPT, "up", *["quick"] * quick], env=environment, stdout=sys.stderr, check=True)
        yield SparkCluster(cluster.version)
    finally:
        subprocess.run([SCRIPT, "down"], check=True)
