"""Partition files and reports: what is read back, and what is refused."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrjob_lelb._core.ceilings import MAX_DOCUMENT_BYTES, MAX_REDUCERS
from mrjob_lelb._core.documents import read_document, seal, write_document
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import escape, shorten, unescape
from mrjob_lelb._core.plan import PLAIN_WORDS
from mrjob_lelb._core.plan_files import load_plans, plan_for, save_plans
from mrjob_lelb._planning.counts import read_counts
from mrjob_lelb._planning.planner import Goal, make_plan

FUZZ = settings(derandomize=True, deadline=None, max_examples=int(os.environ.get("EXAMPLES", 80)))


@pytest.fixture(scope="module")
def plan():
    return make_plan(read_counts(str(Path(__file__).parents[1] / "data" / "paper-table-3.csv")), Goal())


@pytest.fixture
def path(tmp_path, plan):
    save_plans(str(tmp_path / "plan.json"), [plan])
    return tmp_path / "plan.json"


@FUZZ
@given(st.binary() | st.text(st.sampled_from("\\x0a\n\u202e\u00e9")).map(str.encode))
def test_any_key_is_spelled_printably_and_read_back(key):
    assert escape(key).isprintable()
    assert unescape(escape(key)) == key


def test_long_keys_are_shortened():
    assert shorten(b"\x1b" + b"a" * 1000, 4) == "\\x1baaa…"


def test_a_plan_survives_other_line_ends_and_indentation(path, plan):
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4), "utf-8-sig", newline="\r\n")
    assert load_plans(str(path)) == [plan]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "not a plan, or cut short"),
        (lambda text: "", "not a plan, or cut short"),
        (lambda text: text.replace('"reducer": 2', '"reducer": 1', 1), "the plan was edited or damaged"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "plan format 3 is newer"),
        (lambda text: json.dumps(seal("report", {})), "not a plan, but a report"),
        (lambda text: "[1, 2]", "not a plan of mrjob-lelb"),
        (lambda text: "[" * 20 + "]" * 20, "nested deeper than the limit of 16"),
        (lambda text: "[" * 1_000_000, "nested deeper than the limit of 16"),
    ],
)
def test_a_damaged_plan_is_refused_with_the_cause(path, damage, cause):
    path.write_text(damage(path.read_text()))
    with pytest.raises(LELBError, match=f"plan.json: {cause}"):
        load_plans(str(path))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"traits": {"fast": True}}, "ValueError: its traits are not"),
        ({"placed": {"key1": 999}}, "a placed key has no unit"),
        ({"placed": {"key9": 0}}, "a placed key is in no stripe of its range"),
        ({"units": [{"start": "", "reducer": 0, "stripe": 0}] * 2}, "a reducer has a range twice"),
        ({"units": [{"start": "", "reducer": r, "stripe": -r % 3} for r in range(3)]}, "its stripes are out"),
        ({"units": [{"start": "", "reducer": r} for r in range(2)]}, "it splits a key that cannot be split"),
        ({"reducers": [0] * (MAX_REDUCERS + 1)}, "10,001 reducers"),
        ({"reducers": [0, 1, 3]}, "a reducer is on no node"),
        ({"reducers": [0]}, "a unit has no reducer"),
        ({"nodes": "abc"}, "its nodes are not a list"),
        ({"units": [{"start": "a", "reducer": 0}]}, "its ranges are out of order"),
        ({"units": [{"start": "", "reducer": 0, "records": -1}]}, "a unit has a negative"),
        ({"units": [{"start": "", "reducer": 0, "holders": 0}]}, "a unit has a share above 1, or no holder"),
        ({"hashed": True, "traits": {"ordered": True}}, "a sort cannot be hashed"),
    ],
)
def test_a_plan_that_could_misroute_is_refused_despite_its_checksum(path, plan, change, cause):
    write_document(str(path), seal("plan", {"steps": [{**plan.to_json(), **change}]}))
    with pytest.raises(LELBError, match=f"plan.json: malformed plan: {cause}"):
        load_plans(str(path))


def test_an_oversized_plan_is_refused(path):
    os.truncate(path, MAX_DOCUMENT_BYTES + 1)
    with pytest.raises(LELBError, match="larger than the limit of 128 MiB"):
        load_plans(str(path))


def test_a_plan_for_another_job_is_refused(plan):
    assert plan_for("plan.json", [plan], PLAIN_WORDS) is plan
    with pytest.raises(LELBError, match=r'another key definition: .*"lower": false.*, not .*"lower": true'):
        plan_for("plan.json", [plan], {**PLAIN_WORDS, "lower": True})


def test_a_failed_write_names_the_file(tmp_path):
    with pytest.raises(LELBError, match=r"plan\.json: cannot write: No such file"):
        save_plans(str(tmp_path / "missing" / "plan.json"), [])


def test_text_that_is_no_unicode_is_kept(tmp_path):
    path = str(tmp_path / "report.json")
    write_document(path, seal("report", {"error": "caf\udce9.txt: unreadable"}))
    assert read_document(path, "report")[1]["error"] == "caf\udce9.txt: unreadable"


@FUZZ
@given(st.integers(0, 4000), st.integers(0, 30), st.binary(max_size=3))
def test_damaged_bytes_never_give_another_plan(tmp_path_factory, plan, place, length, inserted):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    save_plans(str(path), [plan])
    content = path.read_bytes()
    path.write_bytes(content[:place] + inserted + content[place + length :])
    try:
        assert load_plans(str(path)) == [plan]
    except LELBError as error:
        assert str(error).startswith(f"{path}: ") and str(error).isprintable()
