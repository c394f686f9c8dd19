"""`join`, against SQLite and its own definition."""

import itertools
import json
import os
import random
import sqlite3
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrjob_lelb
from mrjob_lelb import LELBError, UsageError
from mrjob_lelb.jobs.join import Join
from tests.api.test_definitions import by_its_own_steps
from tests.support import AIRLINES, FLIGHTS, lelb, skew, write
from tests.tabular import any_dialect, any_tasks, joined, read_csv, skewed_keys, top_keys, write_csv

TWINS = ["arrow", "stdlib"]
HOWS = ["inner", "left", "full", "semi", "anti"]
METHODS = ["broadcast", "shuffle"]
SEEDS = int(os.environ.get("LELB_SEEDS", 1))


def random_tables(chance, sizes):
    """Left rows are (id, a, b), and right rows (b, note, a). Some hot keys are on one side only."""

    def keys(count, own):
        return [own if chance.random() < 0.2 else key for key in skewed_keys(chance, count)]

    left = [(f"l{n}", a, chance.choice("xxxy")) for n, a in enumerate(keys(sizes[0], "only left"))]
    notes = skewed_keys(chance, sizes[1])
    return left, [(chance.choice("xxxy"), note, a) for note, a in zip(notes, keys(sizes[1], "only right"))]


def by_sqlite(left, right, keys, how):
    database = sqlite3.connect(":memory:")
    for name, columns, rows in (("l", "id, a, b", left), ("r", "b, note, a", right)):
        database.execute(f"create table {name} ({columns})")
        database.executemany(f"insert into {name} values (?, ?, ?)", rows)
    on = " and ".join(f"l.{key} = r.{key} and l.{key} not in ('', 'NA')" for key in keys)
    rest = "r.note" if "b" in keys else "r.b, r.note"
    pairs = f"select l.*, {rest} from l {'' if how == 'inner' else 'left'} join r on {on}"
    lone_right = f"select '', r.a, {'r.b' if 'b' in keys else 'null'}, {rest} from r"
    query = {
        "full": f"{pairs} union all {lone_right} where not exists (select 1 from l where {on})",
        "semi": f"select * from l where exists (select 1 from r where {on})",
        "anti": f"select * from l where not exists (select 1 from r where {on})",
    }.get(how, pairs)
    return [tuple(value or "" for value in row) for row in database.execute(query)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "method", "kernel", "seed"), list(itertools.product(HOWS, METHODS, TWINS, range(SEEDS)))
)
def test_any_join_is_sqlites(tmp_path, how, method, kernel, seed):
    chance = random.Random(f"{how} {method} {kernel} {seed}")
    left, right = random_tables(
        chance, chance.choice([(300, 40), (40, 300), (200, 200), (200, 200), (0, 5), (5, 0)])
    )
    files = [
        write_csv(tmp_path / "left.csv", [("id", "a", "b"), *left], **any_dialect(chance)),
        write_csv(tmp_path / "right.csv", [("b", "note", "a"), *right], **any_dialect(chance)),
    ]
    keys = chance.choice([["a"], ["a", "b"]])
    options = {**any_tasks(chance), "kernel": kernel}
    if method == "shuffle":
        options["algorithm"] = chance.choice(["refined", "refined", "lelb", "hash"])
    settings = {"csv": True, "header": True, "keys": keys, "how": how, "null": ["NA"], "method": method}

    whole, _ = joined(*files, **settings, options=options)
    header, *rows = read_csv(whole)
    added = () if how in ("semi", "anti") else ("note",) if "b" in keys else ("b_right", "note")
    assert header == ("id", "a", "b", *added)
    assert Counter(rows) == Counter(by_sqlite(left, right, keys, how))

    limit, offset = chance.choice([1, 7, 500, None]), chance.randint(1, 3)
    first = read_csv(joined(*files, **settings, options={**options, "limit": limit, "offset": offset})[0])[1:]
    written = dict(zip(rows, rows_as_written(whole)[1:]))
    rows.sort(key=lambda row: ([field.encode() for field in row[1 : 1 + len(keys)]], written[row]))
    assert first == rows[offset:][:limit]


def rows_as_written(data):
    rows = [b""]
    for line in data.splitlines(keepends=True):
        rows[-1] += line
        if rows[-1].count(b'"') % 2 == 0:
            rows.append(b"")
    return [row[:-1] for row in rows]


@pytest.mark.parametrize("how", HOWS)
def test_the_kernels_give_what_the_definition_gives_under_stock_mrjob(tmp_path, how):
    chance = random.Random(how)
    left, right = random_tables(chance, (30, 20))
    files = [
        str(write_csv(tmp_path / "left", [("id", "a", "b"), *left], **any_dialect(chance))),
        str(write_csv(tmp_path / "right", [("b", "note", "c"), *right], **any_dialect(chance))),
    ]
    defined = by_its_own_steps(Join([*files, "--csv", "--header", "-ka=c", f"--how={how}", "--null=NA"]))
    header, *rows = rows_as_written(defined)
    for kernel, method in itertools.product(TWINS, METHODS):
        settings = {
            "csv": True,
            "header": True,
            "keys": ["a=c"],
            "how": how,
            "null": ["NA"],
            "method": method,
        }
        found = rows_as_written(joined(*files, **settings, options={"kernel": kernel})[0])
        assert (found[0], sorted(found[1:])) == (header, sorted(rows))
    assert len(rows) > 1


def test_the_command_broadcasts_a_small_table_and_says_why():
    done = lelb("join", FLIGHTS, AIRLINES, "--csv", "--header", "-k", "carrier")
    names = dict(read_csv(AIRLINES.read_bytes()))
    assert sorted(read_csv(done.stdout)) == sorted(
        (*row, names[row[9]]) for row in read_csv(FLIGHTS.read_bytes())
    )
    assert b"method: broadcast, with no shuffle, since " + bytes(AIRLINES) in done.stderr


def test_tables_that_do_not_fit_are_shuffled(tmp_path):
    table = write(tmp_path / "in", "".join(f"{n}\tx\n" for n in range(1000)))
    output, result = joined(table, table, keys=["1"], options={"memory": 200_000, "workers": 1})
    assert output.count(b"\n") == 1000
    assert "method: shuffle, since even" in result.summary


def rows_by_reducer(directory):
    return [part.read_bytes().count(b"\n") for part in sorted(directory.glob("part-*"))]


def test_a_key_that_is_hot_on_one_side_is_split(tmp_path):
    chance = random.Random(1)
    users = ["bot" if chance.random() < 0.4 else f"u{chance.randrange(2000)}" for _ in range(24_000)]
    visits = write(tmp_path / "visits", "".join(f"{user}\tvisit{n}\n" for n, user in enumerate(users)))
    regions = write(tmp_path / "users", "".join(f"{user}\tregion\n" for user in sorted(set(users))))
    options = {"reducers": 8, "output": str(tmp_path / "out")}
    _, result = joined(visits, regions, keys=["1"], method="shuffle", options=options)
    assert sum(rows_by_reducer(tmp_path / "out")) == len(users)
    assert skew(result.report) <= 1.15
    assert "1 hot key was split" in result.summary
    copies = result.report["shuffled_records"] - len(users) - len(set(users))
    assert copies == 7
    assert result.report["map_output_records"] == result.report["shuffled_records"]
    assert top_keys(result.report)["bot"] == users.count("bot") + 1 + copies


@pytest.mark.parametrize("kernel", TWINS)
def test_the_report_names_a_hot_key_that_hashing_leaves_whole(tmp_path, kernel):
    left = write(tmp_path / "left", "bot\ta\n" * 3000 + "".join(f"u{n}\tb\n" for n in range(300)))
    right = write(tmp_path / "right", "bot\tc\nu1\td\n")
    _, result = joined(
        left, right, keys=["1"], options={"algorithm": "hash", "reducers": 3, "kernel": kernel}
    )
    assert top_keys(result.report) == {"bot": 3001}
    assert "key bot alone has 3,001 records" in result.summary


def test_a_key_that_is_hot_on_both_sides_is_cut_into_a_grid_after_a_warning(tmp_path):
    table = write(tmp_path / "in", "hot\ta\n" * 400 + "".join(f"k{n}\tb\n" for n in range(4000)))
    done = lelb("join", table, table, "-k", 1, "--method", "shuffle", "--reducers", 8, "-o", tmp_path / "out")
    rows = rows_by_reducer(tmp_path / "out")
    assert (len(rows), sum(rows)) == (8, 164_000)
    assert max(rows) <= 1.15 * sum(rows) / 8
    warning, summary = done.stderr.decode().split("join: read")
    assert 'about 164,000; key "hot" alone has about 400 rows on the left' in warning
    assert "cut into a grid" in summary


def test_a_plan_that_balances_the_rows_that_come_out_is_not_said_to_drift(tmp_path):
    rows = "".join(f"hot{n}\ta\n" * 40 for n in range(3)) + "".join(f"k{n}\tb\n" for n in range(5000))
    table = write(tmp_path / "in", rows)
    _, result = joined(table, table, keys=["1"], options={"algorithm": "refined", "reducers": 4})
    assert skew(result.report) > 1.2
    assert "drifted" not in result.summary
    assert "off by" not in mrjob_lelb.explain(result)


def test_a_limit_does_not_wait_for_an_explosion(tmp_path):
    table = write(tmp_path / "in", "".join(f"hot\t{n}\n" for n in range(20_000)))
    for method in METHODS:
        output, _ = joined(table, table, keys=["1"], method=method, options={"limit": 2})
        assert output == b"hot\t0\t0\nhot\t0\t1\n"


def test_tables_that_are_clustered_alike_stay_on_their_nodes(tmp_path):
    chance = random.Random(1)
    for side, third in itertools.product(("left", "right"), range(3)):
        (tmp_path / side).mkdir(exist_ok=True)
        firsts = chance.choices("abc", [8 if n == third else 1 for n in range(3)], k=3000)
        write(
            tmp_path / side / f"{third}",
            "".join(f"{c}{chance.randrange(9999):04d}\t{side}\n" for c in firsts),
        )
    _, result = joined(
        tmp_path / "left", tmp_path / "right", keys=["1"], method="shuffle", options={"nodes": 3}
    )
    assert result.report["remote_bytes"] <= 0.25 * result.report["shuffled_bytes"]


@pytest.mark.parametrize("kernel", TWINS)
@pytest.mark.parametrize(
    ("left", "right", "settings", "expected"),
    [
        (
            "k\ta\tb\n1\n\n2\tx\ty\t\r\n",
            "k\tc\td\n1\tp\n\n2\tq\tr\n",
            {},
            "k\ta\tb\tc\td\n1\t\t\tp\t\n2\tx\ty\tq\tr\n",
        ),
        ("k\ta\ta_right\n1\tx\ty\n", "a\tk\nz\t1\n", {}, "k\ta\ta_right\ta_right_right\n1\tx\ty\tz\n"),
        ("k\ta\n1\tx\n2\ty\n", "k\n2\n3\n", {"how": "full"}, "k\ta\n1\tx\n2\ty\n3\t\n"),
        ("k\ta\n1\tx\n", "", {"how": "left"}, "k\ta\n1\tx\n"),
        ("", "k\ta\n1\tx\n", {"how": "full"}, "k\ta\n1\tx\n"),
        ("k,a\n1,x\n", "k;b\n1;2,5\n", {"csv": True}, 'k,a,b\n1,x,"2,5"\n'),
    ],
)
def test_odd_tables(tmp_path, left, right, settings, expected, kernel):
    files = write(tmp_path / "left", left), write(tmp_path / "right", right)
    output, _ = joined(*files, header=True, keys=["k"], **settings, options={"kernel": kernel, "limit": 9})
    assert output.decode() == expected


@pytest.mark.parametrize("kernel", TWINS)
@pytest.mark.parametrize(
    ("left", "right"), list(itertools.product(["jsonl", "parquet"], ["jsonl", "parquet", "csv"]))
)
def test_the_result_has_the_format_of_the_left_table(tmp_path, left, right, kernel):
    tables = (
        [{"id": 1, "tags": ["a"]}, {"id": 2, "tags": []}, {"id": None, "tags": None}],
        [{"name": 'a,"b"\n', "id": 1, "size": 1.5}, {"name": "c", "id": 3, "size": None}],
    )
    files = [tmp_path / f"left.{left}", tmp_path / f"right.{right}"]
    for file, rows in zip(files, tables):
        if file.suffix == ".parquet":
            pq.write_table(pa.Table.from_pylist(rows), file)
        elif file.suffix == ".jsonl":
            write(file, "".join(json.dumps(row) + "\n" for row in rows))
        else:
            write_csv(file, [list(rows[0]), *(row.values() for row in rows)])
    options = {"kernel": kernel, "maps": 2, "output": str(tmp_path / "out")}
    joined(*files, csv=right == "csv", header=right == "csv", keys=["id"], how="full", options=options)
    parts = sorted((tmp_path / "out").glob("part-*"))
    if left == "parquet":
        found = [row for part in parts for row in pq.read_table(part).to_pylist()]
    else:
        found = [json.loads(line) for part in parts for line in part.read_text().splitlines()]
    assert sorted(found, key=lambda row: row["id"] or 0) == [
        {"id": None, "tags": None, "name": None, "size": None},
        {"id": 1, "tags": ["a"], "name": 'a,"b"\n', "size": "1.5" if right == "csv" else 1.5},
        {"id": 2, "tags": [], "name": None, "size": None},
        {"id": 3, "tags": None, "name": "c", "size": None},
    ]


@pytest.mark.parametrize(("left", "right"), [("csv", "jsonl"), ("parquet", "jsonl"), ("csv", "parquet")])
def test_no_value_is_rounded_on_its_way_into_another_format(tmp_path, left, right):
    row = {"k": "a", "id": 2**53 + 1, "huge": 2**64 - 1, "paid": True}
    write(tmp_path / "left.csv", "k\na\n")
    pq.write_table(pa.table({"k": ["a"]}), tmp_path / "left.parquet")
    write(tmp_path / "right.jsonl", json.dumps(row))
    types = pa.schema(zip(row, [pa.string(), pa.int64(), pa.uint64(), pa.bool_()]))
    pq.write_table(pa.Table.from_pylist([row], types), tmp_path / "right.parquet")
    files, output = [tmp_path / f"left.{left}", tmp_path / f"right.{right}"], tmp_path / "out.parquet"
    joined(*files, csv=True, header=True, keys=["k"], options={"output_file": str(output)})
    assert pq.read_table(output).to_pylist() == [
        {**row, "huge": str(2**64 - 1) if right == "jsonl" else 2**64 - 1}
    ]


@pytest.mark.parametrize(
    ("left", "right"),
    [("a ", "a"), ("a", " a"), ("1", "1.0"), ("007", "7"), ("1.50", "+1.5"), ("Äb", "äB"), ("1e3", "1000")],
)
def test_keys_that_nearly_match_get_a_note(tmp_path, left, right):
    files = write(tmp_path / "left", f"{left}\tx\n0\ty\n"), write(tmp_path / "right", f"{right}\tz\n0\tw\n")
    output, result = joined(*files, keys=["1"])
    assert output == b"0\ty\tw\n"
    assert f'such as "{left}" in {files[0]} and "{right}" in {files[1]}' in result.summary
    assert "do not match" not in joined(files[0], files[0], keys=["1"])[1].summary


@pytest.mark.parametrize("kernel", TWINS)
def test_a_row_that_would_shift_the_columns_is_refused(tmp_path, kernel):
    good, long = write(tmp_path / "good", "k,a\n1,x\n"), write(tmp_path / "long", "k,b\n1,x\n2,y,z\n")
    for files in ((good, long), (long, good)):
        with pytest.raises(LELBError, match="long:3: the row has 3 fields, but the header has 2"):
            joined(*files, csv=True, header=True, keys=["k"], options={"kernel": kernel})


@pytest.mark.parametrize("method", METHODS)
def test_a_skipped_row_counts_once_however_many_maps_read_it(tmp_path, method):
    left = write(tmp_path / "left", "k,a\n" + "1,x\n" * 9)
    right = write(tmp_path / "right", 'k,b\n1,y,z\n3,"a"b\n2,w\n')
    settings = {"csv": True, "header": True, "keys": ["k"], "how": "full", "method": method}
    output, result = joined(left, right, **settings, options={"max_bad_records": 2, "maps": 3})
    assert sorted(output.splitlines()) == [b"1,x,"] * 9 + [b"2,,w", b"k,a,b"]
    assert result.summary.count("skipped 2 ") == 1


def test_wrong_arguments(tmp_path):
    table = write(tmp_path / "in", "a\tb\n")
    for keys, message in ([], "needs a key"), (["1="], "LEFT=RIGHT"):
        with pytest.raises(UsageError, match=message):
            joined(table, table, keys=keys)
    with pytest.raises(LELBError, match="no row has field 3"):
        joined(table, table, keys=["1=3"])
    assert b"two inputs" in lelb("join", table, table, table, "-k", 1, code=2).stderr
