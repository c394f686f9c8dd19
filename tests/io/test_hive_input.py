"""Directories as columns, in lakes that DuckDB and pyarrow wrote."""

import csv
import datetime
import io
import json

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from tests.reading import printed, ran, refused
from tests.support import lelb

SHOPS = ["a b", "a/b", "../x", "é=+%41", 'say "a",\nb', "NULL", None, "007"]
ROWS = [
    {
        "id": n,
        "note": f"n{n}",
        "shop": SHOPS[n % 8],
        "day": datetime.date(2024, 2, 28 + n % 2),
        "year": n % 3 - 1,
    }
    for n in range(48)
]
BY = ["shop", "day", "year"]


def by_duckdb(path, how):
    connection = duckdb.connect()
    connection.register("given", pa.Table.from_pylist(ROWS))
    connection.execute(f"COPY given TO '{path}' ({how}, PARTITION_BY ({', '.join(BY)}))")
    return path


def lake_of(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


@pytest.mark.parametrize("writer", ["pyarrow", "FORMAT parquet", "FORMAT parquet, WRITE_PARTITION_COLUMNS"])
def test_parquet_comes_back_with_its_values_and_types(tmp_path, writer):
    lake, table = tmp_path / "lake", pa.Table.from_pylist(ROWS)
    if writer == "pyarrow":
        ds.write_dataset(table, lake, format="parquet", partitioning=BY, partitioning_flavor="hive")
    else:
        by_duckdb(lake, writer)
    printed(lake, keys=["id:n"], output_file=tmp_path / "all.parquet")
    assert pq.read_table(tmp_path / "all.parquet").to_pylist() == ROWS
    assert (
        printed(lake, command="group", keys=["year"], aggregates=["count"])
        == b"year,count\n-1,16\n0,16\n1,16\n"
    )


def test_csv_gets_the_columns_after_its_own(tmp_path):
    lake = by_duckdb(tmp_path / "lake", "FORMAT csv")
    text = lelb("sort", lake, "--csv", "--header", "-k", "year:n", "-k", "id:n", "--maps", 3).stdout.decode()
    expected = sorted(ROWS, key=lambda row: row["year"])
    assert list(csv.DictReader(io.StringIO(text, newline=""))) == [
        {name: "" if value is None else str(value) for name, value in row.items()} for row in expected
    ]


def test_json_gets_the_keys_that_it_lacks(tmp_path):
    files = {
        "n=1/a.jsonl": b'{"id":1}\n{"id":2,"in":{"a":1}}\n',
        "n=2/a.jsonl": b'{"id":3,"n":9}\r\n\n{ }\n{"id":4} \n',
        "n=__HIVE_DEFAULT_PARTITION__/a.jsonl": b'{"id":5}',
    }
    rows = map(json.loads, printed(lake_of(tmp_path, files), keys=["id"]).splitlines())
    assert [(row.get("id"), row["n"]) for row in rows] == [
        (None, 2),
        (1, 1),
        (2, 1),
        (3, 9),
        (4, 2),
        (5, None),
    ]


def test_ragged_rows_do_not_shift_the_columns(tmp_path):
    lake_of(
        tmp_path, {"_k=x/a.csv": b'a,b\r\n1\r\n\r\n2,"p\nq"\r\n3,4,\r\n', "_k=y/a.csv": b"a,b\r\n5,6\r\n"}
    )
    table = {"csv": True, "header": True, "keys": ["a"]}
    assert printed(tmp_path, **table) == b'a,b,_k\r\n1,,x\r\n2,"p\nq",x\r\n3,4,x\r\n5,6,y\r\n'
    lake_of(tmp_path, {"_k=z/a.csv": b"a,b\n7\n8,9,10\n"})
    assert "_k=z/a.csv:3: the row has 3 fields" in refused(tmp_path, **table)
    assert "skipped 1 row" in ran(tmp_path, **table, max_bad_records=1, output=tmp_path / "_out")[1]


def test_an_error_names_the_line_of_the_file(tmp_path):
    lake_of(tmp_path, {"city=a long name/a.csv": b"a,b\n" + b"1,2\n" * 50 + b'1,"2,5"\n' + b"1,2\n" * 50})
    assert "a.csv:52:" in refused(tmp_path, csv=True, header=True, keys=["b:n"])
    lake_of(tmp_path, {"city=a long name/a.csv": b"a;b\n" + b"1;2\n" * 50 + b"1;2,5\n" + b"1;2\n" * 50})
    assert "a.csv:52:" in refused(tmp_path, csv=True, header=True, keys=["b:n"])


def test_the_flag_is_implied_only_for_a_directory_of_partitions(tmp_path):
    lake_of(tmp_path, {"k=1/a.tsv": b"a\n", "k=2/a.tsv": b"b\n", "_SUCCESS": b""})
    assert printed(tmp_path) == printed(tmp_path / "k=*", hive=True) == b"a\t1\nb\t2\n"
    assert printed(tmp_path, recursive=True) == printed(tmp_path / "k=*") == b"a\nb\n"
    lake_of(tmp_path, {"stray.tsv": b"c\n"})
    assert "add --hive or --recursive" in refused(tmp_path)
    assert "stray.tsv: its directories give no columns, but" in refused(tmp_path, hive=True)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("k=1/k=2", "two values"),
        ("k=%FF", "is not UTF-8"),
        ("k=a%09b", "holds a separator"),
        ("k=1/x", "--recursive"),
    ],
)
def test_a_directory_that_cannot_be_a_column_is_refused(tmp_path, name, cause):
    assert cause in refused(lake_of(tmp_path, {f"{name}/a.tsv": b"a\n"}))
