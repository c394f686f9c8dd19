import csv
import random
import re

import pytest

from tests.support import (
    FLIGHTS,
    WORDNET,
    clustered_files,
    gnu_sort,
    joined,
    lelb,
    parts,
    refusal,
    reported,
    skew,
    write,
)

KERNELS = pytest.mark.parametrize("kernel", ["arrow", "stdlib"])


@pytest.mark.parametrize("runner", ["inline", "local"])
def test_seven_parts_equal_gnu_sort(tmp_path, runner):
    lelb("sort", WORDNET, "-r", runner, "--reducers", 7, "-o", tmp_path / "out")
    assert len(list((tmp_path / "out").glob("part-*"))) == 7
    assert parts(tmp_path / "out") == gnu_sort(WORDNET)


@KERNELS
def test_flights_by_falling_delay(kernel):
    header, *rows = FLIGHTS.read_bytes().splitlines()
    delays = {row: row.split(b",")[5] for row in rows}
    rows.sort(key=lambda row: (delays[row] == b"NA", 0 if delays[row] == b"NA" else -int(delays[row]), row))
    assert lelb(
        "sort", FLIGHTS, "--csv", "--header", "-k", "dep_delay:nr", "--kernel", kernel
    ).stdout == joined([header, *rows])


@pytest.mark.slow
@KERNELS
@pytest.mark.parametrize("keys", [("-k13,13", "-k11,11nr"), ("-k10,10r", "-k2,2n")])
def test_gnus_spelling_of_keys(tmp_path, keys, kernel):
    rows = write(tmp_path / "rows", FLIGHTS.read_bytes().partition(b"\n")[2])
    assert lelb("sort", rows, "-t,", *keys, "--kernel", kernel).stdout == gnu_sort("-t,", *keys, rows)


def test_reverse():
    assert lelb("sort", WORDNET, "--reverse").stdout == gnu_sort("-r", WORDNET)


@pytest.mark.parametrize("args", [("-r", WORDNET), (WORDNET, "-r"), ("-nr", WORDNET), ("-r", "-k1", WORDNET)])
def test_a_bare_r_is_answered(args):
    assert "use --reverse" in refusal("sort", *args, code=2)


@pytest.mark.parametrize("key", ["0", "1,3", "name", "1.2"])
def test_a_wrong_key_is_wrong_usage(key):
    assert key in refusal("sort", WORDNET, "-k", key, code=2)


def test_a_hot_key_spreads_over_reducers(tmp_path):
    report = reported(tmp_path, "sort", FLIGHTS, "--csv", "--header", "-k", "origin", "--reducers", 16)[1]
    assert skew(report) <= 1.10
    for reducer in report["reducers"]:
        assert reducer["predicted_records"] == pytest.approx(reducer["records"], rel=0.05)


def test_identical_lines_spread_too(tmp_path):
    file = write(tmp_path / "in", b"z\n" + b"same\n" * 100_000 + b"same \na\n")
    rows, report = reported(tmp_path, "sort", file, "--reducers", 4)
    assert rows == gnu_sort(file)
    assert skew(report) <= 1.10


@pytest.mark.slow
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_clustered_files_stay_on_their_nodes(tmp_path, order):
    files = clustered_files(tmp_path, 10_000)
    rows, report = reported(tmp_path, "sort", *(files[n] for n in order), "--nodes", 3, "--reducers", 3)
    assert rows == gnu_sort(*files)
    assert 0.15 < report["remote_bytes"] / report["shuffled_bytes"] <= 0.25
    assert report["simulated_nodes"]


def test_monthly_files_stay_local(tmp_path):
    header, *rows = FLIGHTS.read_bytes().splitlines()
    random.Random(1).shuffle(rows)
    months = [
        write(
            tmp_path / f"{month}.csv",
            joined([header, *(row for row in rows if int(row.split(b",")[1]) == month)]),
        )
        for month in range(1, 13)
    ]
    report = reported(tmp_path, "sort", *months, "--csv", "--header", "-k", "time_hour", "--nodes", 3)[1]
    assert report["remote_bytes"] / report["shuffled_bytes"] <= 0.15


@KERNELS
def test_quoted_fields_are_read_as_the_csv_module_reads_them(tmp_path, kernel):
    rows = ['"Smith, J",3', 'Smith,"10"', '"say ""hi""",2', "plain,1", "short", 'a"b,7']
    by_name = sorted(rows, key=lambda row: next(csv.reader([row]))[0])
    file = write(tmp_path / "in.csv", "\n".join(rows))
    assert lelb("sort", file, "--csv", "-k1", "--kernel", kernel).stdout.decode().splitlines() == by_name
    by_number = lelb("sort", file, "--csv", "-k2:n", "--kernel", kernel).stdout.decode().splitlines()
    assert by_number == [rows[n] for n in (3, 2, 0, 5, 1, 4)]


def test_rows_that_their_first_bytes_mostly_tell_apart(tmp_path):
    chance = random.Random(1)
    lines = [chance.randbytes(chance.randint(3, 12)).replace(b"\n", b"") for _ in range(9000)]
    lines += [line + ending for line in lines[:300] for ending in (b"", b"\0", b"\xff")] + [b""]
    file = write(tmp_path / "in", joined(lines))
    assert lelb("sort", file, "--kernel", "arrow").stdout == gnu_sort(file)


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["inline", "local"])
def test_many_reducers_share_a_few_processes(tmp_path, runner):
    rows, report = reported(tmp_path, "sort", WORDNET, "--reducers", 100, "--workers", 1, "-r", runner)
    assert rows == gnu_sort(WORDNET)
    attempts = {reducer["task_id"] for reducer in report["reducers"]}
    assert len(attempts) == 100
    assert len({re.sub(r"_0\.\d+$", "_0", attempt) for attempt in attempts}) == 8
