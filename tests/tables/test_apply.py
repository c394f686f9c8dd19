"""`apply`, against pandas' own `groupby` and DuckDB. Most cases run in this process, which is quick."""

import contextlib
import io
import json
import os
import random
import threading
import time
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrjob_lelb
from mrjob_lelb import LELBError, Options, UsageError
from tests.support import FLIGHTS, lelb, refusal, write


def applied(function, inputs, options=(), **settings):
    options = Options(**{"in_process": True, **dict(options)})
    return mrjob_lelb.apply(function, inputs, options=options, stdout=io.BytesIO(), **settings)


def printed(function, inputs, **settings):
    stdout = io.BytesIO()
    mrjob_lelb.apply(function, inputs, options=Options(in_process=True), stdout=stdout, **settings)
    return stdout.getvalue().decode()


def same(rows):
    return rows


def returning(**by_key):
    """The input and the function for these results of these groups."""
    return lambda rows: by_key[rows["k"][0].as_py()], pa.table({"k": list(by_key)})


def sales(rows=3000):
    chance = random.Random(1)
    shops = chance.choices([None, "", *"abcdefg", *map(str, range(40))], [1, 1, 40, *[1] * 46], k=rows)
    units = [None if shop == "b" and n % 2 else chance.randrange(9) for n, shop in enumerate(shops)]
    days = [date(2024, 1, chance.randrange(1, 29)) for _ in shops]
    return pa.table({"n": range(rows), "shop": shops, "units": units, "day": days})


def test_the_command_gives_what_pandas_does(tmp_path):
    script = """
import pandas as pd
def delays(rows):
    print("a stray line")
    return pd.DataFrame({"flights": [len(rows)], "worst": [rows.dep_delay.max()], "first": rows.dest[:1]})
"""
    function = f"{write(tmp_path / 'delays.py', script)}:delays"
    args = ["--csv", "--header", "-k", "origin", "-k", "carrier", "--columns", "dep_delay,dest"]
    done = lelb("apply", function, FLIGHTS, *args, "--frames", "pandas", "--reducers", 2)
    groups = pd.read_csv(FLIGHTS).groupby(["origin", "carrier"], as_index=False)
    wanted = groups.agg(flights=("dest", "size"), worst=("dep_delay", "max"), first=("dest", "first"))
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(done.stdout)), wanted, check_dtype=False)
    assert f"the function printed {len(wanted)} lines" in done.stderr.decode()


@pytest.mark.parametrize(
    "options",
    [
        {"reducers": 1},
        {"reducers": 3, "maps": 4, "algorithm": "hash"},
        {"reducers": 3, "nodes": 2, "algorithm": "refined", "memory": 40_000, "workers": 1},
    ],
)
def test_a_group_has_all_its_rows_in_the_order_of_the_input(tmp_path, options):
    sold = sales()
    pq.write_table(sold, tmp_path / "sales.parquet", row_group_size=400)
    result = applied(
        lambda rows: [{"rows": rows["n"].to_pylist()}], tmp_path / "sales.parquet", options, keys="shop"
    )
    wanted = duckdb.sql("select shop, list(n order by n) from sold group by 1 order by 1 nulls first")
    assert list(result.rows()) == wanted.fetchall()
    assert ("the group 'a' takes" in result.summary) == ("memory" in options)


def test_order_by_goes_by_value_and_needs_no_column():
    sold = sales(400)
    result = applied(same, sold, keys="shop", columns=["n"], order_by=["day:r", "units"])
    order = "shop nulls first, day desc, units nulls last, n"
    assert result.to_arrow().column_names == ["shop", "n"]
    assert list(result.rows()) == duckdb.sql(f"select shop, n from sold order by {order}").fetchall()


def test_a_frame_of_pandas_depends_on_its_own_rows_alone():
    table, frames = sales(600), {}
    applied(lambda rows: frames.update({rows.shop[0]: rows}), table, keys="shop", frames="pandas")
    for shop in "abc":
        pd.testing.assert_frame_equal(
            frames[shop], table.filter(pa.compute.field("shop") == shop).to_pandas()
        )
    assert (frames["a"].units.dtype, frames["b"].units.dtype) == ("int64", "float64")


def test_every_kind_of_result_joins_one_table():
    kept = pd.DataFrame({"x": [0], "y": ["kept"]})

    def changed(x):
        kept.loc[0, "x"] = x
        return kept

    results = {
        "a": lambda: [{"x": 1}, {"y": "only y"}],
        "b": lambda: pa.table({"y": [None], "x": pa.array([2], pa.int8())}),
        "c": lambda: pl.DataFrame({"k": ["own"], "x": [2.5], "y": ["polars"]}),
        "d": lambda: None,
        "e": lambda: pd.DataFrame({"other": []}),
        "f": lambda: pd.DataFrame({"y": ["indexed"]}, index=pd.Index([4], name="x")),
        "g": lambda: changed(5),
        "h": lambda: changed(6),
    }
    result = applied(
        lambda rows: results[rows["k"][0]](), pa.table({"k": list(results)}), keys="k", frames="polars"
    )
    assert result.to_arrow().schema == pa.schema([("k", "string"), ("x", "double"), ("y", "string")])
    assert list(result.rows()) == [
        *[("a", 1, None), ("a", None, "only y"), ("b", 2, None), ("own", 2.5, "polars")],
        *[("f", 4, "indexed"), ("g", 5, "kept"), ("h", 6, "kept")],
    ]


@pytest.mark.parametrize("reducers", [1, 2])
@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"x": 1}, {"x": "one"}, "'x' is int64 for the group 'a', and string for the group 'b'"),
        ({"x": [2**60 + 1]}, {"x": [0.5]}, "group 'b', which cannot hold the value .* of the group 'a'"),
        ({"x": 1}, {"x": 1, "y": 2}, "the group 'b' has a column 'y', which the group 'a' lacks"),
        (
            {"x": 2**60 + 1},
            {"x": 0.5},
            f"group 'b', which cannot hold the value {2**60 + 1} of the group 'a'",
        ),
    ],
)
def test_results_that_disagree_name_both_groups(tmp_path, reducers, first, second, message):
    options = {"reducers": reducers, "output": str(tmp_path / "out")}
    with pytest.raises(LELBError, match=message):
        applied(*returning(a=[first], b=[second]), options, keys="k")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"x": 1}, r"a value of type dict; .* as in \[row\]"),
        ([1], "a list with a value of type int"),
        ([{"x": 1}, {"x": "one"}], "a column 'x' that Arrow cannot hold"),
        ([{"x": date(2024, 1, 1)}, {"x": datetime(2024, 1, 1, 5)}], "a column 'x' with both dates and times"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "two columns named 'x'"),
    ],
)
def test_what_is_no_table_is_refused(result, message):
    with pytest.raises(LELBError, match=f"for the group 'a', the function returned {message}"):
        applied(*returning(a=result), keys="k")


def test_a_declared_schema_holds_even_for_no_rows(tmp_path):
    schema = pa.schema(
        [("price", pa.decimal128(6, 2)), ("tags", pa.map_(pa.string(), pa.int8())), ("n", "int8")]
    )
    row = {"n": 1, "price": Decimal("1.5"), "tags": [("a", 1)]}
    for name, rows in {"full": [row], "empty": None}.items():
        applied(*returning(a=rows), {"output": str(tmp_path / name)}, keys="k", schema=schema)
        assert pq.read_table(tmp_path / name).schema == schema.insert(0, pa.field("k", "string"))
    assert pq.read_table(tmp_path / "full").to_pylist() == [{"k": "a", **row}]
    with pytest.raises(LELBError, match=r"int8 for the declared schema, which cannot hold the value 1\.5"):
        applied(*returning(a=[{**row, "n": 1.5}]), keys="k", schema=schema)


def test_the_types_of_csv_come_from_its_first_rows(tmp_path):
    text = (
        "k,n,x,zip,ok,day,at,note\na,1,1,02134,true,2024-02-29,2024-02-29 12:00:00,NA\na,NA,2.5,10001,,,,\n"
    )
    file = write(tmp_path / "in.csv", text)
    assert list(applied(same, file, csv=True, header=True, keys="k").rows()) == [
        ("a", 1, 1.0, "02134", True, date(2024, 2, 29), datetime(2024, 2, 29, 12), "NA"),
        ("a", None, 2.5, "10001", None, None, None, None),
    ]
    types = ["zip:int32", "x:decimal(4,2)"]
    result = applied(same, file, csv=True, header=True, keys="k", columns="zip,x", types=types)
    assert next(result.rows()) == ("a", 2134, Decimal("1.00"))


@pytest.mark.parametrize(("late", "wider"), [("2.5", "float"), ("007", "string"), ("many", "string")])
def test_a_later_value_that_does_not_fit_names_its_line_and_the_way_out(tmp_path, late, wider):
    file = write(tmp_path / "in.tsv", "k\tn\tpad\n" + f"a\t1\t{'x' * 1000}\n" * 1200 + f"a\t{late}\t\n")
    how = {"header": True, "keys": "k", "columns": "n"}
    with pytest.raises(LELBError, match=f"in.tsv.*1,?202: '{late}' does not fit .* --types n:{wider}"):
        applied(same, file, **how)
    assert str(list(applied(same, file, types=f"n:{wider}", **how).rows())[-1][1]) == late


def test_the_result_has_the_format_of_the_input(tmp_path):
    rows = [
        {"k": 1, "at": "2024-01-01", "user": {"id": 7, "tags": ["a"]}},
        {"k": 2, "at": None, "user": None},
    ]
    lines = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    assert printed(same, write(tmp_path / "in.jsonl", lines), keys="k") == lines
    text = 'k;v\na;"x;y"\n'
    assert printed(same, write(tmp_path / "in.csv", text), csv=True, header=True, keys="k") == text
    applied(same, tmp_path / "in.jsonl", {"output": str(tmp_path / "out")}, keys="k")
    assert (tmp_path / "out/part-00000.jsonl").read_text() == lines


def test_a_limit_keeps_the_first_rows_in_key_order():
    sold = sales(300)
    result = applied(same, sold, {"reducers": 3, "limit": 20, "offset": 5}, keys="shop")
    assert (
        list(result.rows())
        == duckdb.sql("from sold order by shop nulls first, n limit 20 offset 5").fetchall()
    )


def test_a_lake_goes_in_and_comes_out(tmp_path):
    lake, out = tmp_path / "lake", tmp_path / "out"
    sold = sales(300)  # noqa: F841 - DuckDB finds it by its name
    duckdb.sql(f"copy (from sold where shop > 'a') to '{lake}' (format parquet, partition_by (shop))")
    function = lambda rows: rows.group_by("day").aggregate([("n", "sum")])  # noqa: E731
    applied(function, lake, {"output": str(out), "partition_by": ["day"], "reducers": 2}, keys="shop")
    wanted = duckdb.sql("select shop, day, sum(n) from sold where shop > 'a' group by all order by all")
    assert (
        duckdb.sql(f"select shop, day, n_sum from '{out}/*/*.parquet' order by all").fetchall()
        == wanted.fetchall()
    )


def test_an_error_shows_the_group_and_the_traceback(tmp_path):
    script = write(
        tmp_path / "share.py", "def share(rows):\n    return [{'share': 1 / rows['n'][0].as_py()}]\n"
    )
    data = write(tmp_path / "in.tsv", "shop\tn\nOslo\t1\nBergen\t0\n")
    message = lelb("apply", f"{script}:share", data, "--header", "-k", "shop", code=1).stderr.decode()
    assert "the function failed on key 'Bergen':" in message
    assert 'share.py", line 2, in share\n    return [' in message
    assert message.count("File ") == 1
    with pytest.raises(ZeroDivisionError):
        applied(f"{script}:share", data, header=True, keys="shop")
    assert "it has no function shore; it has share" in refusal("apply", f"{script}:shore", data, "-k", 1)


@pytest.mark.tools
def test_a_closure_travels_to_a_new_python_and_what_cannot_is_refused():
    factor, lock = 3, threading.Lock()
    local = {"runner": "local", "in_process": False}
    table = pa.table({"k": [1, 1], "n": [2, 5]})
    result = applied(lambda rows: [{"n": factor * sum(same(rows)["n"].to_pylist())}], table, local, keys="k")
    assert list(result.rows()) == [(1, 21)]
    with pytest.raises(UsageError, match=r"cannot be sent to the tasks of -r local: .*lock"):
        applied(lambda rows: lock and None, table, local, keys="k")
    result = applied(lambda rows: [{"held": lock.locked()}], table, {"in_process": False}, keys="k")
    assert list(result.rows()) == [(1, False)]


def test_max_errors_skips_groups(tmp_path):
    table = pa.table({"k": [*"abcd"], "n": [1, 0, 4, 0]})
    share = lambda rows: [{"share": 1 / rows["n"][0].as_py()}]  # noqa: E731
    result = applied(share, table, {"max_errors": 2, "output": str(tmp_path / "out")}, keys="k")
    assert list(result.rows()) == [("a", 1), ("c", 0.25)]
    assert "2 groups" in result.summary
    assert (tmp_path / "out/_bad_records.jsonl").read_text().count("ZeroDivisionError") == 2
    with pytest.raises(LELBError, match="more errors than --max-errors 1 allows"):
        applied(share, table, {"max_errors": 1}, keys="k")


def test_a_checkpoint_keeps_groups_until_the_function_or_its_options_change(tmp_path, monkeypatch):
    pq.write_table(pa.table({"k": [*"abcdef"], "n": range(6)}), tmp_path / "in.parquet")
    monkeypatch.setattr("mrjob_lelb._user.slicing.journal._LEAST_SECONDS", 0)
    log, options = tmp_path / "log", {"checkpoint": str(tmp_path / "kept"), "reducers": 1}

    def calls(factor, fails, **settings):
        def function(rows):
            with open(log, "a") as file:
                file.write(key := rows["k"][0].as_py())
            if key == "f" and "FAILS" in os.environ:
                raise KeyError(key)
            time.sleep(0.1 * ("FAILS" in os.environ))
            return [{"n": factor * rows["n"][0].as_py()}]

        with monkeypatch.context() as patch, pytest.raises(KeyError) if fails else contextlib.nullcontext():
            patch.setenv("FAILS" if fails else "WORKS", "1")
            log.write_text("")
            result = applied(function, tmp_path / "in.parquet", options, keys="k", **settings)
            assert list(result.rows()) == [(key, factor * n) for n, key in enumerate("abcdef")]
        return log.read_text()

    for change, starts_anew in [({}, False), ({"factor": 3}, True), ({"columns": "n"}, True)]:
        assert calls(2, fails=True) == "abcdef"
        assert (calls(**{"factor": 2, **change}, fails=False) == "abcdef") == starts_anew


def test_no_field_is_dropped_in_silence(tmp_path):
    for name, row, late in (("in.tsv", "a\t%s", "a\tb\tc"), ("in.jsonl", '{"k":"a","v":"%s"}', '{"new":1}')):
        file = write(tmp_path / name, (row % ("x" * 1000) + "\n") * 1200 + late)
        with pytest.raises(LELBError, match=f"{name}:1201: .* the first rows"):
            applied(same, file, keys="k" if "json" in name else 1)


def test_a_result_with_no_rows_has_no_partitions(tmp_path):
    applied(*returning(a=None), {"output": str(tmp_path / "out"), "partition_by": ["x"]}, keys="k")
    assert not list(tmp_path.glob("out/x=*"))


def test_a_crash_names_the_group(tmp_path):
    script = write(
        tmp_path / "f.py", "import os\ndef f(rows):\n    len(rows) == 2 and os.kill(os.getpid(), 9)\n"
    )
    said = lelb("apply", f"{script}:f", "-k", 1, stdin=b"a\nb\nb\nc\n", code=1).stderr.decode()
    assert "killed by SIGKILL" in said
    assert "its last group was 'b'" in said


def test_parts_that_tasks_convert_get_the_types_of_all(tmp_path, monkeypatch):
    monkeypatch.setattr("mrjob_lelb._driver.output.converting._LEAST_SAVING", -1)
    options = {"output": str(tmp_path / "out"), "reducers": 2}
    result = applied(*returning(a=[{"x": 1, "y": None}], b=[{"y": "b", "x": 0.5}]), options, keys="k")
    assert "converted by a job of their own" in result.summary
    assert duckdb.sql(f"from '{tmp_path}/out/*.parquet' order by k").fetchall() == [
        ("a", 1, None),
        ("b", 0.5, "b"),
    ]
    assert len({pq.read_schema(part) for part in tmp_path.glob("out/*.parquet")}) == 1
