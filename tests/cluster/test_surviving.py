"""--requirements for workers whose Python has no packages, and skipping what cannot be read or mapped."""

import gzip
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.backends.spark_cluster import MASTER, spark_on
from tests.support import LELB, write
from tests.user_support import script, text_file

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

DRIVERS_PYTHON = f"3.{sys.version_info.minor}"
JOB = """
import inflection, numpy
class J(MRJob):
    def mapper(self, _, line):
        yield inflection.pluralize(line), 1.5
    def reducer(self, key, values):
        yield key, float(numpy.sum(list(values)))
"""
ANSWER = b'"mice"\t3.0\n"people"\t1.5\n'


@pytest.fixture(scope="module")
def cluster(clusters):
    return clusters.get("3.4.2")


@pytest.fixture
def given(tmp_path, monkeypatch):
    """The cluster's hosts reach no index, so the wheels are fetched first."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def given_for(version, *names):
        download = [sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", "-d", tmp_path]
        for python in {version, DRIVERS_PYTHON}:  # the driver imports the job too
            subprocess.run([*download, "--python-version", python, *names], check=True)
        requirements = text_file(tmp_path / "requirements.txt", ["--no-index", f"-f {tmp_path}", *names])
        return "--requirements", requirements

    return given_for


@pytest.fixture
def job(tmp_path):
    return "run", script(tmp_path / "job.py", JOB), text_file(tmp_path / "in", ["mouse", "person", "mouse"])


def test_numpy_and_a_pure_package_and_parquet_on_hadoop(tmp_path, given, job, on_hadoop, bare_python):
    bare = ("--python-bin", bare_python)
    assert on_hadoop(*job, *bare, *given("3.8", "numpy", "inflection")).stdout == ANSWER
    table, result = tmp_path / "in.parquet", tmp_path / "out.parquet"
    pq.write_table(pa.table({"n": [3, 1, 2]}), table)
    on_hadoop(
        "sort", table, "-k", "n:n", "--output-file", f"file://{result}", *bare, *given("3.8", "pyarrow")
    )
    assert pq.read_table(result).to_pydict() == {"n": [1, 2, 3]}


def test_on_spark(tmp_path, given, job, cluster):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    settings = ("-r", "spark", "--spark-master", MASTER, "--python-bin", tmp_path / "bare/bin/python")
    requirements = given(DRIVERS_PYTHON, "numpy", "inflection")
    with spark_on(cluster, quick=True) as spark:
        command = [*spark.command(), LELB, *job, *settings, *requirements]
        assert subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout == ANSWER


def test_a_damaged_file_and_a_row_that_raises_are_skipped(tmp_path, cluster, on_hadoop):
    packed = gzip.compress(b"".join(b"%d\n" % number for number in range(50_000)))
    files = [
        write(tmp_path / "cut.gz", packed[:-500]),
        write(tmp_path / "sound.gz", gzip.compress(b"1\nx\n")),
    ]
    job = script(tmp_path / "job.py", "class J(MRJob):\n    def mapper(self, _, line): yield int(line), 0")
    done = on_hadoop("run", job, cluster.put(files, "/skipped"), "--max-bad-files", 1, "--max-errors", 1)
    assert done.stdout == b"1\t0\n"
    assert (
        b"cut.gz: the compressed file is cut short" in done.stderr
        and b"sound.gz:2: ValueError" in done.stderr
    )
