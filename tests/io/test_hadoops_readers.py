"""Every compression that we write, read by the code that a Hadoop or Spark job would read it with."""

import importlib.util
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT, joined, lelb, write

pytestmark = pytest.mark.tools

CODECS = {
    "gz": "Gzip",
    "bz2": "BZip2",
    "deflate": "Default",
    "snappy": "Snappy",
    "lz4": "Lz4",
    "zst": "ZStandard",
}
# Of twelve maps, the first two, the last two and some between have no row to write.
ROWS = [b"%b,%d" % (b"k%d" % n if n // 10_000 in (1, 3, 4) else b"none", 10**6 + n) for n in range(60_000)]
KEPT = [row for row in ROWS if not row.startswith(b"none")]


def fetched(*what):
    fetch = [ROOT / "hadoop_conf" / "test-cluster", "fetch", *what]
    return subprocess.run(fetch, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def test_hadoop_and_spark_read_every_row(tmp_path):
    table = write(tmp_path / "table", joined(ROWS))
    semi_join = ("join", table, table, "-t,", "-k1", "--how=semi", "--null=none", "--maps=12")
    expected = {}
    for suffix, codec in CODECS.items():
        lelb(*semi_join, "--output-file", tmp_path / f"all.{suffix}")
        lelb("sort", "--output-file", tmp_path / f"none.{suffix}")
        named = f"-Dmapred.output.compression.codec=org.apache.hadoop.io.compress.{codec}Codec"
        lelb(*semi_join, "-Dmapred.output.compress=true", named, "-o", tmp_path / suffix)
        expected[suffix] = {f"all.{suffix}": KEPT, f"none.{suffix}": [], suffix: KEPT}

    root, _ = fetched("0.20.2"), fetched("3.4.2", "native")
    spark = Path(importlib.util.find_spec("pyspark").origin).with_name("jars")
    lz4, java8 = next(spark.glob("lz4-java-*.jar")), f"{root}/jdk8/bin/java"
    source = Path(__file__).with_name("ReadLines.java")
    subprocess.run(
        [f"{java8}c", "-nowarn", "-cp", f"{root}/0.20.2/lib/*", "-d", tmp_path, source], check=True
    )
    readers = [
        ([java8, "-cp", f".:{root}/0.20.2/lib/*"], ["gz", "bz2", "deflate"]),  # it has no others
        ([java8, f"-Djava.library.path={root}/native", "-cp", f".:{root}/3.4.2/lib/*:{lz4}"], CODECS),
        (["java", f"-Djava.library.path={root}/native", "-cp", f".:{spark}/*"], CODECS),
    ]
    for java, suffixes in readers:
        rows_of = {name: rows for suffix in suffixes for name, rows in expected[suffix].items()}
        subprocess.run([*java, "ReadLines", *rows_of], cwd=tmp_path, check=True)
        read = {name: sorted((tmp_path / f"{name}.read").read_bytes().splitlines()) for name in rows_of}
        assert [name for name in rows_of if read[name] != sorted(rows_of[name])] == [], java
