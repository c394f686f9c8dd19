"""Files that lie on HDFS, in each format and compression, give the rows of the plain CSV."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sys

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from tests.support import FLIGHTS, ROOT, write

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

BY_HADOOP = ROOT / "tests" / "data" / "hadoop"
HEADER, *ROWS = FLIGHTS.read_bytes().splitlines(keepends=True)
PLANNED = ("--maps", 3, "--reducers", 2, "--algorithm", "refined")


def by_distance(rows):
    return HEADER + b"".join(sorted(rows, key=lambda row: (int(row.split(b",")[15]), row)))


def test_every_compression_on_workers_with_only_python(cluster, on_hadoop, bare_python, tmp_path):
    own = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
    files = [write(tmp_path / f"f.{suffix}", pack(FLIGHTS.read_bytes())) for suffix, pack in own.items()]
    files += sorted(BY_HADOOP.glob("many-writes.*"))
    files.append(write(tmp_path / "cr.csv", FLIGHTS.read_bytes().replace(b"\n", b"\r")))
    stored = cluster.put(files, "/compressed")
    done = on_hadoop(
        "sort", stored, "--csv", "--header", "-k", "distance:n", *PLANNED, "--python-bin", bare_python
    )
    assert done.stdout == by_distance(ROWS * 4 + ROWS[:30] * 3)


def test_parquet_and_zstd_json_lines(cluster, on_hadoop, tmp_path):
    as_text = pyarrow.csv.ConvertOptions(null_values=[], column_types={"time_hour": pa.string()})
    table = pyarrow.csv.read_csv(FLIGHTS, convert_options=as_text)
    pq.write_table(table, tmp_path / "f.parquet", row_group_size=200)
    lines = [json.dumps(row).encode() + b"\n" for row in table.to_pylist()]
    packed = write(tmp_path / "f.jsonl.zst", pa.compress(b"".join(lines), "zstd", asbytes=True))
    stored = cluster.put([tmp_path / "f.parquet", packed], "/typed")
    how = ("-k", "distance:n", *PLANNED, "--python-bin", sys.executable)
    done = on_hadoop("sort", f"{stored}/**/*.parquet", *how)
    assert done.stdout == by_distance(ROWS)
    assert b"every worker needs pyarrow" in done.stderr
    wanted = sorted(lines, key=lambda line: (json.loads(line)["distance"], line))
    assert on_hadoop("sort", f"{stored}/f.{{jsonl.zst,other}}", *how).stdout == b"".join(wanted)


def test_line_breaks_across_splits_and_a_bad_record(cluster, on_hadoop, bare_python, tmp_path):
    rows = [[f"{number * 7919 % 300:03}", "7,looks like a row\n" * 300] for number in range(300)]

    def as_csv(some):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(some)
        return text.getvalue()

    stored = cluster.put([write(tmp_path / "t.csv", f'n,text\n{as_csv(rows)}1,"a"b\n')], "/broken")
    done = on_hadoop(
        *("sort", stored, "--csv", "--header", "-k", "n", "--max-bad-records", 1, "-o", "hdfs:///mended"),
        *(*PLANNED, "--python-bin", bare_python),
    )
    assert cluster.cat("/mended").decode() == "n,text\n" + as_csv(sorted(rows))
    assert b"t.csv:90302: text follows" in done.stderr
    assert "_bad_records.jsonl" in cluster.listing("/mended")
