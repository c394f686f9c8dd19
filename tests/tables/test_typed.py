"""Typed columns through `sort`, `group` and `join`, against DuckDB."""

import datetime
import json
import os
import random
import subprocess
import sys
import uuid
from collections import Counter
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrjob_lelb
from mrjob_lelb import LELBError
from tests.support import LELB, write
from tests.tabular import any_tasks, grouped, joined, printed

SEEDS = int(os.environ.get("LELB_SEEDS", 12))
DAY, MOMENT = datetime.date(2013, 1, 5), datetime.datetime(2013, 1, 5)
NUMBERS = {
    pa.int32(): [-7, 0, 2, 10],
    pa.int64(): [-7, 0, 2, 12345678901],
    pa.uint64(): [0, 2, 12345678901],
    pa.float64(): [-7.0, -0.0, 0.0, 2.0, 2.5, 12345678901.0],
    pa.decimal128(15, 2): [Decimal(text) for text in ("-7", "0", "2.50", "12345678901")],
}
MOMENTS = {
    pa.date32(): [DAY, datetime.date(9999, 12, 31), datetime.date(1066, 10, 14)],
    pa.timestamp("ms"): [MOMENT, MOMENT.replace(microsecond=250_000), datetime.datetime(9999, 12, 31)],
    pa.timestamp("us"): [MOMENT, MOMENT.replace(microsecond=250_000), MOMENT.replace(microsecond=1)],
}
TEXTS = {kind: ["", "a", "A", "a,b", "007", "7", "a\nb", "é"] for kind in (pa.string(), pa.large_string())}
TEXTS[pa.dictionary(pa.int32(), pa.string())] = TEXTS[pa.string()]
FAMILIES = [NUMBERS, NUMBERS, MOMENTS, TEXTS, {pa.bool_(): [True, False]}]
VALUES = {kind: values for family in FAMILIES for kind, values in family.items()}


def sql(query):
    return duckdb.sql(query).fetchall()


def parquet(path, **columns):
    pq.write_table(pa.table(columns), path)
    return path


def random_file(chance, path, rows, **kinds):
    columns = {
        name: pa.array(chance.choices([*VALUES[kind], None], k=rows), kind) for name, kind in kinds.items()
    }
    pq.write_table(pa.table(columns), path, row_group_size=chance.choice([7, 1000]))
    return path


def any_options(chance, path):
    return {
        **any_tasks(chance),
        "kernel": chance.choice(["auto", "arrow", "stdlib"]),
        "output_file": str(path),
    }


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_grouping_is_duckdbs(tmp_path, seed):
    chance = random.Random(seed)
    kinds = {name: chance.choice(list(VALUES)) for name in "abv"}
    file = random_file(chance, tmp_path / "in.parquet", chance.choice([1, 40, 300]), **kinds)
    keys = chance.choice([[], ["a"], ["b", "a"]])
    asked = {"count": "count(*)", "count:v": "count(v)", "distinct:v": "count(distinct v)"}
    if kinds["v"] not in TEXTS:
        asked |= {"min:v": "min(v)", "max:v": "max(v)", "median:v": "quantile_disc(v, 0.5)"}
    if kinds["v"] in NUMBERS:
        asked["sum:v"] = "sum(v)"
    options = {
        **any_options(chance, tmp_path / "out.parquet"),
        "combine": chance.choice(["auto", "always", "never"]),
    }
    top = chance.choice([None, 3])
    grouped(file, keys=keys, aggregates=list(asked), top=top, options=options)
    expected = sql(f"select {', '.join([*keys, *asked.values()])} from '{file}' group by all")
    found = sql(f"from '{tmp_path}/out.parquet'")
    assert set(found) <= set(expected)
    assert (
        sorted(row[len(keys)] for row in found)[::-1]
        == sorted(row[len(keys)] for row in expected)[::-1][:top]
    )


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_join_is_duckdbs(tmp_path, seed):
    chance = random.Random(seed)
    family, how = chance.choice(FAMILIES), ["inner", "left", "full", "full", "semi", "anti"][seed % 6]
    left, right = (
        random_file(
            chance,
            tmp_path / f"{name}.parquet",
            chance.choice([3, 40]),
            k=chance.choice(list(family)),
            **{name: chance.choice(list(VALUES))},
        )
        for name in "lr"
    )
    options, method = any_options(chance, tmp_path / "out.parquet"), chance.choice(["broadcast", "shuffle"])
    joined(left, right, keys=["k"], how=how, method=method, options=options)
    key = "k::timestamp" if family is MOMENTS else "k"
    expected = sql(f"select * replace ({key} as k) from '{left}' one {how} join '{right}' other using (k)")
    assert Counter(sql(f"select * replace ({key} as k) from '{tmp_path}/out.parquet'")) == Counter(expected)
    whole = sorted(joined(left, right, keys=["k"], how=how)[1].rows(), key=repr)
    first = joined(
        left, right, keys=["k"], how=how, method=method, options={**any_tasks(chance), "limit": 5}
    )[0]
    assert first == joined(left, right, keys=["k"], how=how, options={"limit": 5})[0]
    assert len(whole) == len(expected)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_sort_is_duckdbs(tmp_path, seed):
    chance = random.Random(seed)
    kinds = {name: chance.choice(list(VALUES)) for name in "abc"}
    file = random_file(chance, tmp_path / "in.parquet", 200, **kinds)
    is_falling, unique, limit = chance.random() < 0.5, seed % 3 == 0, chance.choice([None, None, 4])
    reading = "n" if kinds["a"] in NUMBERS else "d" if kinds["a"] in MOMENTS else ""
    key = f"a:{reading}{'r' * is_falling}".rstrip(":")
    options = {**any_options(chance, tmp_path / "out.parquet"), "limit": limit}
    printed(mrjob_lelb.sort, file, keys=[key], unique=unique, options=options)
    found = sql(f"from '{tmp_path}/out.parquet'")
    assert not Counter(found) - Counter(sql(f"from '{file}'"))
    # As text, a null stands with the empty text.
    value = "a" if reading else "coalesce(a::varchar, '')"
    order = f"order by 1 {'desc' * is_falling} nulls last {f'limit {limit}' * bool(limit)}"
    expected = sql(f"select {value} from (select {'distinct' * unique} a from '{file}') {order}")
    assert sql(f"select {value} from '{tmp_path}/out.parquet'") == expected


def test_sparks_timestamps_keep_their_year_and_are_written_as_spark_reads_them(tmp_path):
    moments = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1), MOMENT.replace(microsecond=1)]
    table = pa.table({"at": moments, "inside": [[moment] for moment in moments]})
    pq.write_table(table, tmp_path / "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    printed(
        mrjob_lelb.sort, tmp_path / "in.parquet", keys=["at:d"], options={"output": str(tmp_path / "out")}
    )
    assert sql(f"from '{tmp_path}/out/*.parquet'") == [(moment, [moment]) for moment in sorted(moments)]
    assert pq.read_table(tmp_path / "out").schema.field("at").type == pa.timestamp("us")


@pytest.mark.parametrize("version", ["V1", "V2"])
@pytest.mark.parametrize("options", [{}, {"limit": 2}, {"reducers": 2}])
def test_a_sort_keeps_what_it_only_carries(tmp_path, options, version):
    source, out = tmp_path / "in.parquet", tmp_path / "out.parquet"
    duckdb.sql(
        f"""copy (select n, interval (n) month + interval 90 second as lapse,
        'POINT (1 2)'::geometry as place,
        '{uuid.UUID(int=7)}'::uuid as id, '{{"a": 1}}'::json as note, 'infinity'::timestamp as until,
        '-infinity'::date as since from range(2, 0, -1) rows(n))
        to '{source}' (geoparquet_version '{version}')"""
    )
    printed(mrjob_lelb.sort, source, keys=["n:n"], options={"output_file": str(out), **options})
    described = "select typeof(columns(*)), columns(*)::varchar from '{}'"
    assert sql(described.format(out)) == sql(described.format(source))[::-1]
    row = printed(mrjob_lelb.sort, source, keys=["n:n"], options=options)[0].splitlines()[1]
    assert row.startswith(b"1,P1M0DT90S,")
    assert row.endswith(b',00000000-0000-0000-0000-000000000007,"{""a"": 1}",infinity,-infinity')


def test_ordered_categories_keep_their_order(tmp_path):
    sizes = ["small", "medium", "large", "unused"]
    column = pa.DictionaryArray.from_arrays(pa.array([0, 1, 2, None], pa.int8()), sizes, ordered=True)
    file = parquet(tmp_path / "in.parquet", n=[3, 2, 1, 0], size=column)
    printed(mrjob_lelb.sort, file, keys=["n"], options={"output": str(tmp_path / "out"), "reducers": 2})
    found = pq.read_table(tmp_path / "out")["size"].combine_chunks()
    assert (found.type, found.dictionary.to_pylist()) == (column.type, sizes)
    assert found.to_pylist() == column.to_pylist()[::-1]


def test_infinite_dates_sort_at_the_ends(tmp_path):
    duckdb.sql(
        f"copy (select unnest(['infinity', '2013-01-05', '-infinity'])::date as day) "
        f"to '{tmp_path}/in.parquet'"
    )
    text, result = printed(mrjob_lelb.sort, tmp_path / "in.parquet", keys=["day:d"])
    assert text == b"day\n-infinity\n2013-01-05\ninfinity\n"
    assert list(result.rows()) == sql(f"from '{tmp_path}/in.parquet' order by day")


@pytest.mark.parametrize("other", [pa.array([DAY]), pa.array([True]), pa.array([[1]])])
def test_keys_that_cannot_be_compared_are_refused_by_name(tmp_path, other):
    files = parquet(tmp_path / "l.parquet", id=[1]), parquet(tmp_path / "r.parquet", to=other)
    with pytest.raises(LELBError, match=r"'id' in .*l.parquet, which is int64, cannot be compared with 'to'"):
        joined(*files, keys=["id=to"])


def test_a_large_integer_matches_only_the_double_that_equals_it(tmp_path):
    left = parquet(tmp_path / "l.parquet", k=[2**53, 2**53 + 1, 2**62, 12345678901])
    right = parquet(tmp_path / "r.parquet", k=[2.0**53, 2.0**62, 12345678901.0])
    assert sorted(joined(left, right, keys=["k"])[1].rows()) == [(12345678901,), (2**53,), (2**62,)]
    lines = write(tmp_path / "r.jsonl", '{"k":1.2345678901e10}\n')
    assert list(joined(left, lines, keys=["k"])[1].rows()) == [(12345678901,)]
    text = write(tmp_path / "r.csv", "k\n12345678901\n")
    assert (
        'such as "1.2345678901e+10" in' in joined(right, text, keys=["k"], csv=True, header=True)[1].summary
    )


@pytest.mark.parametrize("kernel", ["arrow", "stdlib"])
def test_in_json_a_null_is_not_the_empty_text_and_a_text_stays_one(tmp_path, kernel):
    keys = [1] * 3000 + [None, "", "", "501", "00501"]
    file = write(
        tmp_path / "in.jsonl", "".join(json.dumps({"k": key, "padding": "x" * 20}) + "\n" for key in keys)
    )
    options = {"kernel": kernel}
    rows = grouped(file, keys=["k"], aggregates=["count", "count:k"], options=options)[0].splitlines()
    assert [tuple(json.loads(row).values()) for row in rows] == [
        (None, 1, 0),
        ("", 2, 2),
        ("00501", 1, 1),
        (1, 3000, 3000),
        ("501", 1, 1),
    ]
    right = write(tmp_path / "r.jsonl", '{"k":"","v":""}\n{"k":null,"v":1}\n')
    assert [
        json.loads(row)["v"] for row in joined(file, right, keys=["k"], options=options)[0].splitlines()
    ] == ["", ""]
    assert printed(mrjob_lelb.sort, right, keys=["k"], unique=True, options=options)[0] == right.read_bytes()


@pytest.mark.parametrize("output", [None, "out.parquet", "out.jsonl"])
@pytest.mark.parametrize("left", ["parquet", "csv"])
def test_no_text_becomes_a_number(tmp_path, left, output):
    parquet(tmp_path / "l.parquet", k=[7, 8])
    write(tmp_path / "l.csv", "k\n7\n8\n")
    rows = [{"k": 7, "zip": 501, "padding": "x" * 300_000}, {"k": "007", "zip": "00501", "padding": None}]
    right = write(tmp_path / "r.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    options = {"output_file": output and str(tmp_path / output)}
    result = joined(
        tmp_path / f"l.{left}", right, keys=["k"], how="full", csv=True, header=True, options=options
    )[1]
    assert {(k, zip or None) for k, zip, _ in result.rows()} == {("7", "501"), ("8", None), ("007", "00501")}


def test_no_widening_loses_a_digit(tmp_path):
    parquet(tmp_path / "a.parquet", v=pa.array([Decimal("1234568.77")], pa.decimal128(9, 2)))
    parquet(tmp_path / "b.parquet", v=pa.array([1234568.5], pa.float32()))
    assert grouped(tmp_path, aggregates=["sum:v"])[0] == b"sum_v\n2469137.27\n"
    parquet(tmp_path / "c.parquet", v=pa.array([Decimal("1.000000000000000001")], pa.decimal128(19, 18)))
    with pytest.raises(LELBError, match=r"c.parquet: the column 'v' is decimal.* does not fit double"):
        grouped(tmp_path, aggregates=["sum:v"])
    (tmp_path / "b.parquet").unlink()
    parquet(tmp_path / "d.parquet", v=pa.array([2**64 - 1], pa.uint64()))
    assert printed(mrjob_lelb.sort, tmp_path, keys=["v:nr"])[0].split()[1:3] == [
        b"18446744073709551615.000000000000000000",
        b"1234568.770000000000000000",
    ]


def test_columns_are_found_by_name_and_by_path_and_only_those_read_must_agree(tmp_path):
    users = [{"id": 2, "tags": ["x"]}, None, {"id": 2, "tags": []}]
    parquet(tmp_path / "a.parquet", user=users, n=[1, 2, 3], none=pa.nulls(3, pa.int64()))
    parquet(tmp_path / "b.parquet", none=pa.nulls(1), n=[4], user=[{"id": 1, "tags": ["y"]}])
    assert [row[1] for row in printed(mrjob_lelb.sort, tmp_path, keys=["none:n", "user.id:n"])[1].rows()] == [
        4,
        1,
        3,
        2,
    ]
    parquet(tmp_path / "c.parquet", none=["text"], more=[1], n=[5], user=users[:1])
    assert (
        grouped(tmp_path, keys=["user.tags.0"], aggregates=["sum:n"])[0]
        == b"user.tags.0,sum_n\n,5\nx,6\ny,4\n"
    )
    with pytest.raises(
        LELBError, match=r"c.parquet: its columns differ from those of .*: it also has 'more'"
    ):
        printed(mrjob_lelb.sort, tmp_path)


def test_a_date_has_a_maximum_and_no_sum(tmp_path):
    file = parquet(tmp_path / "in.parquet", day=[DAY, None])
    assert grouped(file, aggregates=["max:day"])[0] == b"max_day\n2013-01-05\n"
    with pytest.raises(LELBError, match=r"'day' is date32.*, which has no sum"):
        grouped(file, aggregates=["sum:day"])


@pytest.mark.parametrize("nested", [False, True])
def test_a_small_file_of_long_repeated_texts_stays_within_the_budget(tmp_path, nested):
    places = pa.array([None] * 100 + [row % 5 for row in range(30_000)], pa.int32())
    column = pa.DictionaryArray.from_arrays(places, [letter * 10_000 for letter in "abcde"])
    column = pa.StructArray.from_arrays([column], ["inside"]) if nested else column
    pq.write_table(pa.table({"k": column}), tmp_path / "in.parquet", store_schema=False)
    command = [
        LELB,
        "group",
        str(tmp_path / "in.parquet"),
        "-k",
        "k.inside" if nested else "k",
        "--memory",
        "64M",
    ]
    measure = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    )
    *rows, peak = subprocess.run(
        [sys.executable, "-c", measure, *command], capture_output=True
    ).stdout.splitlines()
    assert [row.rpartition(b",")[2] for row in rows] == [b"count", b"100", *[b"6000"] * 5]
    assert int(peak) < 220_000  # kB, of the largest process. The texts take 300 MB.
