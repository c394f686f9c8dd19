"""Counts, plans and reports that the first release wrote. They must open, explain and run for ever."""

import io
import json

import pytest

import mrjob_lelb
from mrjob_lelb import Options
from mrjob_lelb._core.plan_files import load_plans
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._planning.counts import read_counts
from tests.support import JOBS, ROOT, WORDNET, coreutils_counts, gnu_sort, joined, stock_rows, write

RELEASED = ROOT / "tests" / "data" / "released"
TRAITS = {"wordcount": Traits(), "sort": Traits(ordered=True, shrinks=False), "user": Traits(users_code=True)}


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    lines = WORDNET.read_bytes().splitlines()[::30]
    return write(tmp_path_factory.mktemp("released") / "text", joined(lines))


@pytest.fixture(scope="module")
def answers(text):
    user = joined(stock_rows(JOBS / "frequencies.py", text))
    return {"wordcount": coreutils_counts(text), "sort": gnu_sort(text), "user": user}


def run_by(plan, job, text):
    printed, options = io.BytesIO(), Options(plan=str(plan))
    if job == "user":
        report = mrjob_lelb.run(JOBS / "frequencies.py", text, options=options, stdout=printed).report
        return joined(sorted(printed.getvalue().splitlines())), report
    report = getattr(mrjob_lelb, job)(text, options=options, stdout=printed).report
    return printed.getvalue(), report


@pytest.mark.parametrize(
    ("name", "job"), [*((job, job) for job in TRAITS), ("table", "wordcount"), ("hashed", "wordcount")]
)
def test_a_plan_is_followed(text, answers, name, job):
    path = RELEASED / f"{name}.plan.json"
    stored = json.loads(path.read_text())
    rows, report = run_by(path, job, text)
    assert stored["version"] == 1
    assert rows == answers[job]
    assert [step["facts"] for step in report["steps"]] == [step["facts"] for step in stored["steps"]]
    assert {plan.traits for plan in load_plans(str(path))} == {TRAITS[job]}


def test_a_tables_plan_keeps_its_owners():
    fields = json.loads(mrjob_lelb.explain(RELEASED / "table.plan.json", form="json"))
    assert fields["owners"] == {f"key{key}": f"node{node}" for key, node in enumerate("312321", 1)}


@pytest.mark.parametrize("job", TRAITS)
def test_counts_are_read_whole_and_planned(tmp_path, text, answers, job):
    path = RELEASED / f"{job}.counts"
    rows = [row.split("\t") for row in path.read_text().splitlines()[6:]]
    counts = read_counts(str(path))
    assert counts.traits == TRAITS[job]
    cells = [cell for row in counts.cells.values() for cell in row.values()]
    assert sorted(cell[:3] for cell in cells) == sorted(tuple(map(float, row[2:])) for row in rows)
    mrjob_lelb.plan(path, tmp_path / "plan", options=Options(reducers=3))
    if job != "user":  # whose second step has no plan here
        assert run_by(tmp_path / "plan", job, text)[0] == answers[job]


@pytest.mark.parametrize("job", TRAITS)
@pytest.mark.parametrize("form", ["text", "html", "trace"])
def test_plans_and_reports_are_explained(job, form):
    expected = "LELB with LTV" if form == "trace" else "Heaviest reducer"
    for kind in ("plan", "report"):
        assert expected in mrjob_lelb.explain(RELEASED / f"{job}.{kind}.json", form=form)


@pytest.mark.parametrize("name", [*TRAITS, "failed"])
def test_a_report_keeps_every_field(name):
    path = RELEASED / f"{name}.report.json"
    stored, shown = json.loads(path.read_text()), json.loads(mrjob_lelb.explain(path, form="json"))
    del stored["checksum"], shown["advice"]
    assert shown == stored
    assert stored["status"] in mrjob_lelb.explain(path)


def test_a_report_with_no_times_cannot_be_learned_from(text):
    options = Options(learn_from=str(RELEASED / "wordcount.report.json"))
    with pytest.raises(mrjob_lelb.LELBError, match=r"report\.json: the report has no times to learn from"):
        mrjob_lelb.wordcount(text, options=options, stdout=io.BytesIO())
