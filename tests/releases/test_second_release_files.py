"""Counts, plans, reports and outputs that the second release wrote. They must open and run for ever."""

import csv
import io
import json
import shutil
from shlex import split

import pytest

import mrjob_lelb
from mrjob_lelb import Options
from mrjob_lelb._planning.counts import read_counts
from mrjob_lelb.spark import Partitioner
from tests.releases.second_release import OUTPUTS, PAIRS, RUNS, arguments
from tests.support import ROOT, lelb, reported

RELEASED = ROOT / "tests" / "data" / "released-2"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(RELEASED / "runs.tar.xz", directory)
    return directory / "runs"


@pytest.fixture(autouse=True)
def among_the_files(monkeypatch):
    monkeypatch.chdir(RELEASED)


def comparable(name, printed):
    """A join promises no order."""
    return sorted(printed.splitlines()) if name.startswith("join") else printed


def heaviest_share(step):
    loads = [reducer["records"] for reducer in step["reducers"]]
    return max(loads) / sum(loads)


@pytest.mark.parametrize("name", RUNS)
def test_a_plan_gives_the_same_rows_and_spreads_them_as_it_did(tmp_path, runs, name):
    printed, report = reported(tmp_path, *arguments(name), "--nodes=2", f"--plan={runs}/{name}.plan.json")
    assert comparable(name, printed) == comparable(name, (runs / f"{name}.out").read_bytes())
    stored = json.loads((runs / f"{name}.report.json").read_text())
    assert len(report["steps"][0]["reducers"]) == 4
    assert heaviest_share(report["steps"][0]) <= heaviest_share(stored["steps"][0]) + 0.15


@pytest.mark.parametrize("name", RUNS)
def test_counts_are_read_whole_and_planned(tmp_path, runs, name):
    path = runs / f"{name}.counts"
    rows = [line.split("\t") for line in path.read_text().splitlines() if not line.startswith("#")][1:]
    cells = [cell for row in read_counts(str(path)).cells.values() for cell in row.values()]
    assert sorted(cell[:3] for cell in cells) == sorted(tuple(map(float, row[2:5])) for row in rows)
    mrjob_lelb.plan(path, tmp_path / "plan", options=Options(reducers=3))
    if name in ("sort-parquet", "group-csv", "join-hot"):
        printed = lelb(*arguments(name), "--plan", tmp_path / "plan").stdout
        assert comparable(name, printed) == comparable(name, (runs / f"{name}.out").read_bytes())


@pytest.mark.parametrize("name", RUNS)
def test_plans_and_reports_are_explained_and_keep_every_field(runs, name):
    for kind in ("plan", "report"):
        assert "Heaviest reducer" in mrjob_lelb.explain(runs / f"{name}.{kind}.json")
    path = runs / f"{name}.report.json"
    stored, shown = json.loads(path.read_text()), json.loads(mrjob_lelb.explain(path, form="json"))
    del stored["checksum"], shown["advice"]
    assert shown == stored


@pytest.mark.parametrize("name", ["group-csv", "join-hot", "user"])
def test_a_report_is_drawn_and_traced(runs, name):
    assert "Heaviest reducer" in mrjob_lelb.explain(runs / f"{name}.report.json", form="html")
    assert "LELB with LTV" in mrjob_lelb.explain(runs / f"{name}.report.json", form="trace")


def test_a_report_is_learned_from(runs):
    printed = lelb(*arguments("user"), "--reducers=4", "--learn-from", runs / "user.report.json").stdout
    assert printed == (runs / "user.out").read_bytes()


def test_a_pyspark_partitioner_sends_every_key_where_it_did():
    planned = Partitioner.load("pyspark.plan.json")
    assert "".join(str(planned(key)) for key, _ in PAIRS) == (RELEASED / "pyspark.out").read_text().strip()
    assert planned.partitions == 4


def rows_of(output, **reading):
    return sorted(mrjob_lelb.sort(f"outputs/{output}", **reading, stdout=io.BytesIO()).rows())


@pytest.mark.parametrize("name", [name for name, command in OUTPUTS.items() if "flights.csv" in command])
def test_an_output_is_read_whole(name):
    reading = {} if name.endswith(("jsonl", "parquet")) else {"csv": True, "header": True}
    with open("flights.csv") as table:
        assert rows_of(name, keys="dest", **reading) == sorted(map(tuple, list(csv.reader(table))[1:]))


@pytest.mark.parametrize("name", ["joined.snappy", "joined.lz4"])
def test_rows_after_an_empty_block_are_read(name):
    assert rows_of(name) == sorted((f"k{number},{number}",) for number in range(1, 21))


@pytest.mark.parametrize("name", ["jsonl", "skipped"])
def test_an_output_may_be_overwritten(tmp_path, name):
    shutil.copytree(f"outputs/{name}", tmp_path / "out")
    lelb(*split("sort airlines.csv --overwrite -o"), tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["_SUCCESS", "part-00000"]
