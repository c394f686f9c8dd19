"""Output forms on a real cluster, where tasks write to HDFS and Hadoop's own codecs read the parts."""

import csv
import gzip
import io
import os
import sys

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from tests.support import FLIGHTS, WORDNET, gnu_sort, lelb

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

CODECS = "org.apache.hadoop.io.compress."
BY_DELAY = ("-k", "dep_delay:nr", "--reducers", 2)


def hadoop_fs(cluster, *args):
    return cluster.run("hadoop", "fs", *args).stdout


def test_parquet_to_one_parquet_file(cluster, on_hadoop, tmp_path):
    flights = pyarrow.csv.read_csv(FLIGHTS)
    pq.write_table(flights, tmp_path / "flights.parquet", row_group_size=1000)
    stored = cluster.put([tmp_path / "flights.parquet"], "/typed")
    done = on_hadoop(
        "sort", stored, *BY_DELAY, "--output-file", "/sorted.parquet", "--python-bin", sys.executable
    )
    assert done.stderr.count(b"needs pyarrow") >= 1
    hadoop_fs(cluster, "-get", "/sorted.parquet", tmp_path / "sorted.parquet")
    found = pq.read_table(tmp_path / "sorted.parquet")
    assert (
        found["dep_delay"].to_pylist()
        == flights.sort_by([("dep_delay", "descending")])["dep_delay"].to_pylist()
    )
    assert sorted(map(repr, found.to_pylist())) == sorted(
        map(repr, pq.read_table(tmp_path / "flights.parquet").to_pylist())
    )


def test_parts_that_stand_alone_replace_a_private_directory(cluster, on_hadoop, bare_python, tmp_path):
    hadoop_fs(cluster, "-mkdir", "/private")
    hadoop_fs(cluster, "-chmod", "700", "/private")
    table = (FLIGHTS, "--csv", "--header", *BY_DELAY)
    form = ("--output-format", "tsv", "-D", "mapred.output.compress=true")
    done = on_hadoop(
        "sort",
        *table,
        *form,
        "-D",
        f"mapred.output.compression.codec={CODECS}GzipCodec",
        "-o",
        "/private",
        "--cat-output",
        "--python-bin",
        bare_python,
    )
    expected = lelb("sort", *table).stdout
    assert (done.stdout, done.report["published"]) == (expected.replace(b",", b"\t"), True)
    assert any(
        line.startswith(b"drwx------") and line.endswith(b"/private")
        for line in hadoop_fs(cluster, "-ls", "/").splitlines()
    )
    hadoop_fs(cluster, "-get", "/private", tmp_path / "private")
    texts = [
        gzip.decompress(part.read_bytes()).decode() for part in sorted(tmp_path.glob("private/part-*.tsv.gz"))
    ]
    rows = [row for text in texts for row in csv.DictReader(io.StringIO(text), delimiter="\t")]
    assert len(texts) > 1
    assert rows == list(csv.DictReader(io.StringIO(expected.decode())))


def test_hadoop_reads_the_codecs_that_we_write(cluster, version, tmp_path):
    if version.startswith("0."):
        pytest.skip("its `fs -text` knows only gzip")
    for codec in ("DefaultCodec", "BZip2Codec", "SnappyCodec"):  # Hadoop does not ship the jar that LZ4 needs
        settings = (
            "-D",
            "mapred.output.compress=true",
            "-D",
            f"mapred.output.compression.codec={CODECS}{codec}",
        )
        lelb("sort", WORDNET, *settings, "-o", tmp_path / codec)
    stored = cluster.put([tmp_path / codec for codec in sorted(os.listdir(tmp_path))], "/packed")
    assert hadoop_fs(cluster, "-text", f"{stored}/*/part-*") == gnu_sort(WORDNET) * 3
