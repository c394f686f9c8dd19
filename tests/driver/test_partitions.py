"""--partition-by, as DuckDB and pyarrow read it."""

import datetime
import io
import json
import resource
import subprocess
import sys
from collections import Counter
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import mrjob_lelb
from mrjob_lelb._driver.output import converting
from tests.reading import printed, ran, refused
from tests.spark.session import HERE, quiet_spark
from tests.support import lelb, write

SHOPS = [
    "a b",
    "a/b",
    "../x",
    "..",
    "é=+%41",
    'say "a",\nb',
    "NULL",
    "__HIVE_DEFAULT_PARTITION__",
    "007",
    None,
]
ROWS = [
    {"id": n, "price": Decimal(n) / 4, "shop": SHOPS[n % 10], "day": datetime.date(2024, 2, 27 + n % 3)}
    for n in range(120)
]
#: To pyarrow, the text that names null is null, however it is escaped.
NULLS_NAME_IS_NULL = [{**row, "shop": None} if "HIVE" in str(row["shop"]) else row for row in ROWS]
BY = ["shop", "day"]


@pytest.fixture
def sales(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "sales.parquet", row_group_size=20)
    return tmp_path / "sales.parquet"


def by_duckdb(lake, reader, columns="*"):
    query = f"SELECT {columns} FROM {reader}('{lake}/**/part-*', hive_partitioning=true) ORDER BY 1"
    return duckdb.connect().execute(query).fetchall()


def result_of(command, *inputs, options, **settings):
    options = mrjob_lelb.Options(in_process=True, **options)
    return getattr(mrjob_lelb, command)(*inputs, options=options, stdout=io.BytesIO(), **settings)


@pytest.mark.slow
@pytest.mark.parametrize("more", [{"reducers": 3, "maps": 2, "memory": 20_000}, {"limit": 120}])
def test_others_and_we_read_the_values_back(tmp_path, sales, more):
    lake = tmp_path / "in" / "lake"
    result = result_of("sort", sales, keys=["id:n"], options={"output": lake, "partition_by": BY, **more})
    assert by_duckdb(lake, "read_parquet", "id, price, shop, day") == [(*row.values(),) for row in ROWS]
    assert [path.name for path in lake.parent.iterdir()] == ["lake"]
    assert sorted(result.rows()) == [(*row.values(),) for row in ROWS]
    assert result.to_arrow().sort_by("id").to_pylist() == ROWS
    printed(lake, keys=["id:n"], output_file=tmp_path / "again.parquet")
    assert pq.read_table(tmp_path / "again.parquet") == pq.read_table(sales)

    layout = ds.partitioning(pa.schema({"shop": pa.string(), "day": pa.date32()}), flavor="hive")
    assert ds.dataset(lake, partitioning=layout).to_table().sort_by("id").to_pylist() == NULLS_NAME_IS_NULL
    for partition in lake.glob("*/*"):
        ids = [n for part in sorted(partition.iterdir()) for n in pq.read_table(part)["id"].to_pylist()]
        assert ids == sorted(ids)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [("parquet", "csv"), ("csv", "csv"), ("csv", "parquet"), ("jsonl", "jsonl"), ("jsonl", "csv")],
)
def test_any_format_becomes_any_other(tmp_path, sales, given, wanted):
    file, lake = tmp_path / f"in.{given}", tmp_path / "lake"
    printed(sales, output_file=file)
    text = {"csv": True, "header": True} if given == "csv" else {}
    options = {"output": lake, "partition_by": "SHOP" if text else "shop", "reducers": 2}
    options["output_format"] = None if given == wanted else wanted
    result = result_of("sort", file, keys=["id:n"], **text, options=options)
    reader = {"jsonl": "read_json"}.get(wanted, f"read_{wanted}")
    assert {path.suffix for path in lake.glob("*/*")} == {f".{wanted}"}
    assert by_duckdb(lake, reader, "id::int, shop") == [(row["id"], row["shop"]) for row in ROWS]
    assert Counter(row[-1] for row in result.rows()) == Counter(row["shop"] for row in ROWS)
    assert result.to_arrow().column_names == ["id", "price", "day", "shop"]


def test_parquet_notes_the_types_that_a_directory_cannot(tmp_path):
    at = datetime.datetime(2024, 2, 29, 1, 2, 3, 4, datetime.timezone.utc)
    table = pa.table({"id": [1], "year": ["2013"], "ok": [True], "at": [at], "price": [Decimal("1.10")]})
    pq.write_table(table, tmp_path / "a.parquet")
    ran(tmp_path / "a.parquet", output=tmp_path / "lake", partition_by=table.column_names[1:])
    ran(tmp_path / "lake", output_file=tmp_path / "b.parquet")
    assert pq.read_table(tmp_path / "b.parquet") == table


def test_group_join_and_wordcount(tmp_path):
    """The hot key is split, and finished after the reducers."""
    keys = ["hot"] * 3000 + [f"k{n % 7}" for n in range(700)]
    table = write(tmp_path / "t.csv", "k,n\n" + "".join(f"{key},{n}\n" for n, key in enumerate(keys)))
    text = {"csv": True, "header": True, "keys": ["k"]}
    tasks = {"reducers": 4, "nodes": 2, "algorithm": "refined", "combine": "never", "partition_by": ["k"]}
    grouped = result_of(
        "group", table, **text, aggregates=["count"], options={"output": tmp_path / "g", **tasks}
    )
    assert by_duckdb(tmp_path / "g", "read_csv", "k, count") == sorted(Counter(keys).items())
    assert {key: count for count, key in grouped.rows()} == Counter(keys)

    names = write(tmp_path / "names.csv", "k,_name\nhot,true\nk1,false\n")
    options = {**tasks, "output": tmp_path / "j", "partition_by": ["_name"], "output_compression": "gzip"}
    result_of("join", table, names, **text, options=options)
    counts = printed(
        tmp_path / "j", command="group", csv=True, header=True, keys=["_name"], aggregates=["count"]
    )
    assert counts == b"_name,count\nfalse,100\ntrue,3000\n"

    words = write(tmp_path / "words", "a b a c")
    ran(words, command="wordcount", output=tmp_path / "w", partition_by=["count"], reducers=1)
    assert (tmp_path / "w/count=1/part-00000.tsv").read_text() == "word\nb\nc\n"


def test_many_partitions_need_few_open_files(tmp_path):
    table = write(tmp_path / "t.tsv", "".join(f"{n:05}\t{n % 200}\n" for n in range(5000)))
    lake, few = tmp_path / "lake", lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    lelb(
        "sort",
        table,
        "-k",
        1,
        "--partition-by",
        2,
        "-o",
        lake,
        "--memory",
        "100K",
        "--reducers",
        1,
        preexec_fn=few,
    )
    for value in range(200):
        expected = "".join(f"{n:05}\n" for n in range(value, 5000, 200))
        assert (lake / f"column2={value}/part-00000.tsv").read_text() == expected


def test_an_empty_result_has_the_columns_and_replaces_all_partitions(tmp_path, sales):
    lake = tmp_path / "lake"
    ran(sales, output=lake, partition_by=BY)
    pq.write_table(pq.read_table(sales)[:0], tmp_path / "none.parquet")
    ran(tmp_path / "none.parquet", output=lake, partition_by=BY, overwrite=True)
    assert sorted(path.name for path in lake.iterdir()) == ["_SUCCESS", "part-00000.parquet"]
    assert pq.read_table(lake) == pq.read_table(sales)[:0]
    nothing = write(tmp_path / "none.jsonl", "")
    ran(nothing, keys=["a"], output=tmp_path / "out", partition_by=BY, output_format="parquet")


def test_what_the_layout_cannot_tell_apart_is_warned_of(tmp_path):
    rows = write(tmp_path / "a.jsonl", '{"a":"","n":1.10}\n{"a":"x","n":2}\n')
    _, notes = ran(rows, keys=["n"], output=tmp_path / "out", partition_by=["a", "typo"])
    assert "an empty text is written as __HIVE" in notes
    assert "no row has a value for 'typo'" in notes
    assert next((tmp_path / "out").glob("a=__HIVE*/*/*")).read_text() == '{"n":1.10}\n'


@pytest.mark.parametrize(
    ("row", "by", "cause"),
    [
        ({"a": "x" * 300, "b": 1}, ["a"], "over 255 bytes"),
        ({"a": [1], "b": 1}, ["a"], "cannot name a directory"),
        ({"a": b"\xff", "b": 1}, ["a"], "is not UTF-8"),
        ({"a": 1, "b": 1}, ["a", "2"], "leaves none for the files"),
        ({"a": 1, "b": 1}, ["a", "A"], "'a' twice"),
        ({"a": 1, "b": 1}, ["c"], "no such column; it has a, b"),
    ],
    ids=lambda value: json.dumps(value, default=str)[:20],
)
def test_refusals_leave_nothing(tmp_path, row, by, cause):
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "a.parquet")
    assert cause in refused(tmp_path / "a.parquet", keys=["b"], output=tmp_path / "out", partition_by=by)
    assert [path.name for path in tmp_path.iterdir()] == ["a.parquet"]
    assert "-o DIR" in refused(tmp_path / "a.parquet", partition_by=by)


@pytest.mark.tools
def test_spark_reads_ours_and_we_read_sparks(tmp_path, sales):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    ran(sales, output=ours, partition_by=BY)
    command = [sys.executable, HERE / "lakes.py", ours, theirs]
    environment = {**quiet_spark(tmp_path), "LC_ALL": "C.UTF-8"}  # or Java cannot name a file é
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, cwd=tmp_path, **pipes) as spark:
        types, rows = json.loads(spark.stdout.readline())
        assert dict(types) == {"id": "bigint", "price": "decimal(4,2)", "shop": "string", "day": "date"}
        assert rows == [{**row, "price": f"{row['price']:.2f}", "day": str(row["day"])} for row in ROWS]
        ran(theirs, keys=["id:n"], output_file=f"{theirs}.parquet")
        assert pq.read_table(f"{theirs}.parquet").to_pylist() == NULLS_NAME_IS_NULL
        assert json.loads(spark.communicate(b"\n")[0]) == list(ROWS[0])


def test_tasks_of_their_own_convert_what_apply_leaves(tmp_path, sales, monkeypatch):
    monkeypatch.setattr(converting, "_BATCH_BYTES_PER_SECOND", 1)
    options = {"output": tmp_path / "lake", "partition_by": BY, "reducers": 3, "workers": 2}
    result = result_of("apply", lambda rows: rows, sales, keys=["shop"], options=options)
    assert "by a job of their own" in result.summary
    found = by_duckdb(tmp_path / "lake", "read_parquet", "id, price, shop, day")
    assert found == [(*row.values(),) for row in ROWS]
