"""`group`, against DuckDB, exact fractions and its own definition."""

import json
import math
import os
import random
import re
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrjob_lelb
from mrjob_lelb import LELBError, UsageError
from mrjob_lelb.jobs.group import Group
from mrjob_lelb.jobs.sampling import Sampling
from tests.api.test_definitions import by_its_own_steps, counts_in
from tests.support import FLIGHTS, lelb, parts, skew, write
from tests.tabular import any_dialect, any_tasks, grouped, read_csv, skewed_keys, top_keys, write_csv

TWINS = ["arrow", "stdlib"]
SEEDS = int(os.environ.get("LELB_SEEDS", 12))
NUMBER = "try_cast(v as decimal(30, 3))"
SQL = {
    "count": "count(*)",
    "count:v": f"count({NUMBER})",
    "sum:v": f"sum({NUMBER})",
    "min:v": f"min({NUMBER})",
    "max:v": f"max({NUMBER})",
    "mean:v": f"[sum({NUMBER}), count({NUMBER})]",
    "distinct:v": "count(distinct nullif(v, ''))",
    "distinct:b": "count(distinct nullif(b, ''))",
    "median:v": f"quantile_disc({NUMBER}, 0.5)",
    "p0:v": f"quantile_disc({NUMBER}, 0)",
    "p25:v": f"quantile_disc({NUMBER}, 0.25)",
    "p87.5:v": f"quantile_disc({NUMBER}, 0.875)",
    "p100:v": f"quantile_disc({NUMBER}, 1)",
}


def random_table(chance, count):
    def value():
        written = f"{chance.uniform(-999, 999):.{chance.randrange(4)}f}"
        return chance.choice(
            [written, written, str(chance.randrange(5)), "", "NA", "1.50", "-0", "1e2", "+07"]
        )

    return [(a, b, value()) for a, b in zip(skewed_keys(chance, count), skewed_keys(chance, count))]


def by_duckdb(rows, keys, aggregates):
    table = pa.table(dict(zip("abv", zip(*rows))))  # noqa: F841
    listed = ", ".join([*keys, *(SQL[each] for each in aggregates)])
    found = duckdb.sql(f'select {listed} from "table" group by all').fetchall()

    def plain(value):
        if isinstance(value, list):  # the mean, rounded once
            return Decimal(repr(float(Fraction(value[0]) / int(value[1])))) if value[1] else None
        return value

    return sorted(
        (tuple(map(plain, row)) for row in found), key=lambda row: [k.encode() for k in row[: len(keys)]]
    )


def as_numbers(data, keys):
    rows = [row or ("",) for row in read_csv(data)[1:]]
    return [(*row[:keys], *(Decimal(text) if text else None for text in row[keys:])) for row in rows]


@pytest.mark.parametrize("kernel", TWINS)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_grouping_is_duckdbs(tmp_path, seed, kernel):
    chance = random.Random(seed)
    rows = random_table(chance, chance.choice([1, 30, 300, 300]))
    file = write_csv(tmp_path / "in.csv", [("a", "b", "v"), *rows], **any_dialect(chance))
    keys = [[], ["a"], ["a"], ["b", "a"]][seed % 4]
    aggregates = chance.sample(sorted(SQL), len(SQL) if seed % 3 == 0 else chance.randint(1, 3))
    options = {
        **any_tasks(chance),
        "kernel": kernel,
        "combine": chance.choice(["auto", "paper", "always", "never"]),
    }
    expected = by_duckdb(rows, keys, aggregates)

    def found(top=None, **more):
        settings = {"keys": keys, "aggregates": aggregates, "top": top}
        return as_numbers(
            grouped(file, csv=True, header=True, **settings, options={**options, **more})[0], len(keys)
        )

    assert found() == expected
    limit, offset = chance.randint(1, 20), chance.randrange(3)
    if seed % 2:
        assert found(limit=limit, offset=offset) == expected[offset : offset + limit]
    else:
        ranked = sorted(expected, key=lambda row: math.inf if row[len(keys)] is None else -row[len(keys)])
        assert found(top=limit) == ranked[:limit]


@pytest.mark.slow
@pytest.mark.parametrize("kernel", TWINS)
@pytest.mark.parametrize("digits", [(15, 0), (17, 8), (30, 30), (300, 300)])
def test_no_digit_is_lost_whatever_the_tasks(tmp_path, digits, kernel):
    chance = random.Random(str(digits))
    whole, places = digits
    numbers = defaultdict(list)
    for _ in range(120):
        digits = chance.randrange(
            -(10 ** chance.randint(1, whole + places)), 10 ** chance.randint(1, whole + places)
        )
        numbers[chance.choice("abcdefgh")].append(f"{digits}e-{places}")
    file = write(tmp_path / "in", "".join(f"{key}\t{text}\n" for key in numbers for text in numbers[key]))
    aggregates = ["sum:2", "min:2", "max:2", "p95:2", "mean:2"]
    outputs = {
        grouped(
            file, keys=["1"], aggregates=aggregates, options={"kernel": kernel, "maps": n, "reducers": n}
        )[0]
        for n in (1, 3)
    }
    (output,) = outputs
    for key, *found in (line.split("\t") for line in output.decode().splitlines()):
        exact = sorted(map(Fraction, numbers.pop(key)))
        p95 = exact[math.ceil(Fraction(95, 100) * len(exact)) - 1]
        assert list(map(Fraction, found[:4])) == [sum(exact), exact[0], exact[-1], p95]
        assert float(found[4]) == float(sum(exact) / len(exact))
    assert not numbers


@pytest.mark.parametrize("seed", range(4))
def test_the_kernels_give_what_the_definition_gives_under_stock_mrjob(tmp_path, seed):
    chance = random.Random(seed)
    rows = [("a", "b", "v"), *random_table(chance, 60)]
    files = [str(write_csv(tmp_path / name, rows, **any_dialect(chance))) for name in ("one", "other")]
    settings = {
        "keys": [["a"], ["b", "1"], [], ["a"]][seed],
        "aggregates": chance.sample(sorted(SQL), 8),
        "top": 5 if seed == 3 else None,
    }
    args = [f"-k{key}" for key in settings["keys"]] + [f"-a{each}" for each in settings["aggregates"]]
    defined = by_its_own_steps(Group([*files, "--csv", "--header", *args, *["--top=5"] * (seed == 3)]))
    for kernel in TWINS:
        options = {"kernel": kernel, "reducers": 2}
        assert grouped(files, csv=True, header=True, **settings, options=options)[0] == defined


def test_the_sampling_kernel_counts_what_the_definition_sends(tmp_path):
    file = write_csv(tmp_path / "in", random_table(random.Random(1), 60))
    args = "--csv -k 1 -a sum:3 -a median:3 -a distinct:2"
    mrjob_lelb.sample("group", file, tmp_path / "counts", args=args.split())
    defined = by_its_own_steps(Sampling([str(file), "--job=group", f"--job-args={args}", "--share=1"]))
    assert counts_in((tmp_path / "counts").read_bytes()) == counts_in(defined) != {}


def test_the_command_on_flights():
    args = [
        "--csv",
        "--header",
        "-k",
        "carrier",
        "-a",
        "count",
        "-a",
        "mean:dep_delay",
        "-a",
        "p95:dep_delay",
    ]
    header, *rows = read_csv(lelb("group", FLIGHTS, *args).stdout)
    assert header == ("carrier", "count", "mean_dep_delay", "p95_dep_delay")
    expected = duckdb.sql(
        "select carrier, count(*), avg(dep_delay), quantile_disc(dep_delay, 0.95) "
        f"from read_csv('{FLIGHTS}', nullstr='NA') group by all order by all"
    ).fetchall()
    assert [(key, *map(float, numbers)) for key, *numbers in rows] == expected


@pytest.mark.slow
@pytest.mark.parametrize("kernel", TWINS)
def test_a_hot_key_is_spread_and_its_row_stands_in_key_order(tmp_path, kernel):
    values = random.Random(1).sample(range(10**6), 30_000)
    light = "".join(f"{letter}{n}\t{n}\n" for letter in "az" for n in range(100, 400))
    file = write(tmp_path / "in", light + "".join(f"hot\t{value}\n" for value in values))
    options = {"reducers": 4, "maps": 2, "kernel": kernel, "output": str(tmp_path / "out")}
    _, result = grouped(file, keys=["1"], aggregates=["distinct:2", "p90:2"], options=options)
    lines = parts(tmp_path / "out").splitlines()
    assert lines == sorted(lines)
    assert lines[300] == b"hot\t30000\t%d" % sorted(values)[26_999]
    assert len(lines) == result.report["output_records"] == 601
    assert skew(result.report) < 1.15
    assert top_keys(result.report)["hot"] == 30_000


@pytest.mark.parametrize("kernel", TWINS)
@pytest.mark.parametrize("combine", ["always", "never"])
def test_the_report_names_the_largest_groups(tmp_path, combine, kernel):
    file = write(tmp_path / "in", "a\tx\n" * 900 + "".join(f"k{n}\ty\n" for n in range(100)))
    options = {"reducers": 3, "combine": combine, "kernel": kernel}
    _, result = grouped(file, keys=["1", "2"], options=options)
    assert top_keys(result.report).most_common(1) == [("a, x", 900)]
    assert re.search(r"(?m)^ *900 .* a, x$", mrjob_lelb.explain(result))


def test_the_one_group_of_all_rows_is_counted_among_the_records(tmp_path):
    _, result = grouped(write(tmp_path / "in", "a\nb\n"), options={"combine": "never"})
    assert "shuffled 3 of 3 records" in result.summary


@pytest.mark.parametrize("kernel", TWINS)
def test_a_limit_is_pushed_down_and_a_top_is_not(tmp_path, kernel):
    file = write(tmp_path / "in", "".join(f"k{n % 500:03d}\t{n}\n" for n in range(5000)))
    options = {"limit": 2, "maps": 2, "combine": "never", "kernel": kernel}
    output, result = grouped(file, keys=["1"], aggregates=["count", "max:2"], options=options)
    assert output == b"k000\t10\t4500\nk001\t10\t4501\n"
    assert result.report["shuffled_records"] == 20
    output, result = grouped(file, keys=["1"], aggregates=["max:2"], top=3, options={**options, "offset": 1})
    assert output == b"k498\t4998\nk497\t4997\n"
    assert "not pushed down" in result.summary


def test_mlsr_reduces_locally_only_what_shrinks(tmp_path):
    file = write(tmp_path / "in", "".join(f"{n % 7}\t{n}\n" for n in range(3000)))
    shuffled = {
        combine: grouped(file, keys=["1"], options={"combine": combine, "maps": 2})[1].report[
            "shuffled_records"
        ]
        for combine in ("auto", "never")
    }
    assert shuffled == {"auto": 14, "never": 3000}


@pytest.mark.parametrize("kernel", TWINS)
@pytest.mark.parametrize(
    ("content", "settings", "expected"),
    [
        ("", {"aggregates": ["count", "sum:1", "median:1", "distinct:1"]}, "0\t\t\t0\n"),
        ("", {"keys": ["k"], "aggregates": ["sum:v"], "header": True}, "k\tsum_v\n"),
        ("a\t1\n\nb\n\r\na\t2\r\n", {"keys": ["1"], "aggregates": ["count", "sum:2"]}, "a\t2\t3\nb\t1\t\n"),
        ("a\t1\n\nb\t1\n", {}, "2\n"),
        ("a\n\na\n", {"keys": ["1"]}, "\t1\na\t2\n"),
        (
            "a\tinf\na\t1\nb\t-inf\nb\tinf\nb\tnan\nc\t-inf\nd\t1\n",
            {"keys": ["1"], "aggregates": ["sum:2", "mean:2", "p0:2"]},
            "a\tInfinity\tInfinity\t1\nb\tNaN\tNaN\t-Infinity\nc\t-Infinity\t-Infinity\t-Infinity\nd\t1\t1\t1\n",
        ),
        (
            "k;v\na;1\nb;1.000,5\nb;0,25\nc;2,50\n",
            {"keys": ["k"], "aggregates": ["sum:v"], "csv": True, "header": True, "decimal_mark": ","},
            "k;sum_v\na;1\nb;1000,75\nc;2,5\n",
        ),
        ("count,v\na,1\n", {"keys": ["count"], "csv": True, "header": True}, "count,count_2\na,1\n"),
    ],
)
def test_odd_tables(tmp_path, content, settings, expected, kernel):
    assert (
        grouped(write(tmp_path / "in", content), **settings, options={"kernel": kernel})[0].decode()
        == expected
    )


@pytest.mark.parametrize("kernel", TWINS)
def test_json_lines_and_parquet_keep_their_types(tmp_path, kernel):
    rows = [{"id": n % 3 or None, "user": {"name": f'"{n % 2}'}, "price": n} for n in range(12)]
    settings = {"aggregates": ["sum:price", "mean:price"], "options": {"kernel": kernel}}
    expected = [
        {"id": key, "sum_price": total, "mean_price": total / 4}
        for key, total in [(None, 18), (1, 22), (2, 26)]
    ]
    lines = write(tmp_path / "in.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    assert list(map(json.loads, grouped(lines, keys=["id"], **settings)[0].splitlines())) == expected
    assert grouped(lines, keys=["user.name"])[0].startswith(b'{"user.name":"\\"0","count":6}\n')

    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in.parquet")
    settings["options"]["output"] = str(tmp_path / "out")
    grouped(tmp_path / "in.parquet", keys=["id"], **settings)
    written = pq.read_table(tmp_path / "out")
    assert written.to_pylist() == expected
    assert written.schema.types == [pa.int64(), pa.int64(), pa.float64()]


def test_text_becomes_parquet_with_numbers(tmp_path):
    file = write(tmp_path / "in", "a\t1.5\nb\tx\n")
    grouped(
        file,
        keys=["1"],
        aggregates=["count", "sum:2"],
        options={"output_file": str(tmp_path / "out.parquet")},
    )
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [
        {"column1": "a", "count": 1, "sum_column2": 1.5},
        {"column1": "b", "count": 1, "sum_column2": None},
    ]


@pytest.mark.parametrize("output", [None, "out.csv", "out.jsonl", "out.parquet"])
def test_a_decimal_comma_stays_a_number_in_every_format(tmp_path, output):
    file = write(tmp_path / "in", "k;v\na,b;1,5\na,b;2\n")
    settings = {"csv": True, "header": True, "separator": ";", "decimal_mark": ","}
    options = {"output_file": output and str(tmp_path / output)}
    _, result = grouped(file, keys=["k"], aggregates=["sum:v"], **settings, options=options)
    assert list(result.rows()) == [("a,b", 3.5)]
    assert result.to_arrow().to_pylist() == [{"k": "a,b", "sum_v": 3.5}]


@pytest.mark.parametrize("kernel", TWINS)
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\t1\na\t1,5\n", r"in:2: .*--decimal-mark"),
        ("a\t1\n\na\t1e999999999\n", r"in:3: .*over 400 digits"),
        ("a,1\n", "no row has field 2"),
    ],
)
def test_what_would_mislead_is_refused(tmp_path, content, message, kernel):
    with pytest.raises(LELBError, match=message):
        grouped(write(tmp_path / "in", content), keys=["1"], aggregates=["sum:2"], options={"kernel": kernel})


def test_what_was_left_out_gets_a_note(tmp_path):
    summary = grouped(write(tmp_path / "in", "a\t1\nb\t2 kg\n"), aggregates=["sum:1", "sum:2"])[1].summary
    assert "field 1 has no number" in summary
    assert "field 2 have digits but are no number" in summary


@pytest.mark.parametrize("aggregate", ["avg:1", "sum", "count:", "p101:1", "p:1", "sum:0"])
def test_a_wrong_aggregate(aggregate):
    with pytest.raises(UsageError, match="-a"):
        mrjob_lelb.group(FLIGHTS, aggregates=[aggregate])
