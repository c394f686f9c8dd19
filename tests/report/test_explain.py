import copy
import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mrjob_lelb
from benchmarks.planning.instances import as_counts
from mrjob_lelb._core.documents import seal, write_document
from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.plan import PLAIN_WORDS, unplanned
from mrjob_lelb._core.plan_files import save_plans
from mrjob_lelb._planning.counts import Cell, Counts, read_counts
from mrjob_lelb._planning.planner import Goal, make_plan
from mrjob_lelb._report.explain import FORMS, describe_plan, explain
from mrjob_lelb._report.measured import Record
from mrjob_lelb._report.numbers import size
from mrjob_lelb._report.summary import summary
from tests.user_support import script, text_file

ROOT = Path(__file__).parents[2]
TABLE_3 = read_counts(str(ROOT / "tests" / "data" / "paper-table-3.csv"))
WAITS_FOR_ONE_KEY = """
import time

class J(MRJob):
    def mapper(self, _, line):
        yield line, 1

    def reducer(self, key, ones):
        time.sleep(1.5 if key == "7" else 0)
        yield key, sum(ones)
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return str(tmp_path_factory.mktemp("explain") / "file.json")


@pytest.fixture(scope="module")
def of_plan(path):
    def explained(counts, form="text", **goal):
        save_plans(path, [make_plan(counts, Goal(**goal))])
        return explain(path, form)

    return explained


@pytest.fixture(scope="module")
def of_report(path):
    def explained(report, form="text"):
        write_document(path, seal("report", report))
        return explain(path, form)

    return explained


@pytest.fixture(scope="module")
def real_report(tmp_path_factory):
    """Of a WordCount of 9,000 words, a tenth of them `the`, in which each node has words of its own."""
    folder = tmp_path_factory.mktemp("run")
    (folder / "words").write_text("".join(f"w{row:04}\n" if row % 10 else "the\n" for row in range(9000)))
    options = mrjob_lelb.Options(output=str(folder / "out"), nodes=3, reducers=3, combine="never")
    report = json.loads(json.dumps(mrjob_lelb.wordcount(folder / "words", options=options).report))
    del report["checksum"]
    for task in (*report["steps"][0]["maps"], *report["steps"][0]["reducers"]):
        task.update(seconds=1.0, cpu_seconds=1.0)
    return report


@pytest.fixture
def report(real_report):
    return copy.deepcopy(real_report)


def flowing(text):
    return " ".join(text.split())


def test_the_json_of_a_plan(of_plan):
    fields = json.loads(of_plan(TABLE_3, "json"))
    assert {name: fields[name] for name in ("nodes", "loads", "local", "total", "lower_bound", "owners")} == {
        "nodes": ["node1", "node2", "node3"],
        "loads": [420, 440, 340],
        "local": 540,
        "total": 1200,
        "lower_bound": 420,
        "owners": {f"key{key}": f"node{node}" for key, node in enumerate("312321", 1)},
    }


def test_the_owners_under_hashing_give_its_loads(of_plan):
    fields = json.loads(of_plan(TABLE_3, "json", algorithm="hash"))
    loads = dict.fromkeys(fields["nodes"], 0)
    for key, row in TABLE_3.cells.items():
        loads[fields["owners"][key.decode()]] += sum(cell.records for cell in row.values())
    assert list(loads.values()) == fields["loads"] == [390, 340, 470]


def test_plan_prints_what_explain_does(of_plan):
    assert describe_plan(make_plan(TABLE_3, Goal())) == of_plan(TABLE_3)


def test_the_trace_has_the_scores_and_tests(of_plan):
    trace = flowing(of_plan(TABLE_3, "trace", algorithm="lelb", ltv=20))
    assert f"1 key2 node2 {130**2 / (400 * 280):.4f} 0 280 -120 < LTV: taken" in trace
    assert f"key5 node2 {80**2 / (400 * 190):.5f} 280 190 70 >= LTV: refused" in trace
    assert trace.endswith("6 key5 node2 280 190 70 no node took it: to the least loaded")


def test_a_long_trace_says_that_it_is_cut(of_plan):
    trace = of_plan(as_counts([[2, 1], [1, 2]] * 600), "trace", algorithm="lelb")
    assert trace.endswith("only these first 1,000 visits.\n")


def test_hashing_has_no_trace(of_plan):
    with pytest.raises(LELBError, match=r"file\.json: there is no trace"):
        of_plan(TABLE_3, "trace", algorithm="hash")


def test_a_key_too_big_to_balance_gets_advice(of_plan):
    text = flowing(of_plan(as_counts([[300, 200, 100], *[[10, 20, 10]] * 10])))
    assert "'key000000' is too big to balance: it is 60.0% of the load" in text
    assert "more than 2 reducers gain nothing" in text


@pytest.mark.parametrize(
    ("table", "algorithm", "advice"),
    [
        ([[1, 9], [9, 1]], "refined", None),
        ([[5, 5], [5, 5]], "refined", "No plan keeps much more local than hashing"),
        ([[9, 1], [1, 0], [1, 9], [0, 1]], "hash", "Try --algorithm refined"),
    ],
)
def test_advice_fits_the_plan(of_plan, table, algorithm, advice):
    found = json.loads(of_plan(as_counts(table), "json", algorithm=algorithm))["advice"]
    assert [advice in text for text in found] == ([True] if advice else [])


@pytest.mark.parametrize("form", FORMS)
def test_keys_and_nodes_cannot_steer_a_terminal(of_plan, form):
    key = "\x1b[2J\u202e\x9b\r".encode() + b"\xff"
    printed = of_plan(Counts(PLAIN_WORDS, ["\x1b]0;title\x07"], {key: {0: Cell(5, 0, 1)}}), form)
    assert printed.replace("\n", "").isprintable()
    assert r"\x1b[2J\xe2\x80\xae\xc2\x9b\x0d\xff" in printed.replace("\\\\", "\\")


def test_many_reducers_make_a_short_text(of_plan):
    text = of_plan(as_counts([[key % 9 + 1] for key in range(2000)]), reducers=200)
    assert "and 168 lighter reducers" in text and text.count("\n") < 60


def test_plans_of_several_steps_and_of_none(path):
    save_plans(path, [unplanned(PLAIN_WORDS, ["a"], 2), make_plan(TABLE_3, Goal())])
    assert "Step 1: hash, 2 reducers" in explain(path) and "Step 2: refined" in explain(path)
    fields = json.loads(explain(path, "json"))
    assert (fields["total"], [step["total"] for step in fields["steps"]]) == (1200, [0, 1200])
    save_plans(path, [])
    assert explain(path) == "Plan for a job with no shuffle\n"


def test_a_report_shows_predicted_beside_measured(of_report, report):
    text = of_report(report)
    assert "3 simulated nodes" in text and "Shuffled records 9,000 of 9,000" in flowing(text)
    for number, reducer in enumerate(report["reducers"]):
        figures = f"{reducer['records']:,} +{reducer['predicted_records']:,.0f} "
        assert re.search(rf"^ +{number} +{reducer['host']} .* +█\S* +{figures}", text, re.MULTILINE)
    assert re.search(r"^ +900 +\d +\S+ +the$", text, re.MULTILINE)
    assert not re.search(r" w\d+$", text, re.MULTILINE)  # light keys are not hot
    assert json.loads(of_report(report, "json")) == {**report, "advice": []}


def test_drift_and_misplaced_reducers_get_advice(of_report, report):
    reducers = report["steps"][0]["reducers"]
    for reducer in reducers:
        reducer["records"] *= 10
    assert "drifted" not in of_report(report)  # more of the same input
    reducers[1]["records"] *= 2
    reducers[2]["host"] = "elsewhere"
    text = flowing(of_report(report))
    assert "drifted from the plan: reducer 1 got" in text and "1 of 3 reducers ran on another node" in text


def test_a_key_that_was_reduced_locally_is_not_too_big(of_report, report):
    step = report["steps"][0]
    step["reducers"][0]["top_keys"] = [{"key": "the", "records": 4000}]
    assert "too big" in of_report(report)
    step["map_output_records"] += 3999
    assert "too big" not in of_report(report)


def summary_of(report):
    record = Record(report["job"], report["runner"])
    record.steps, record.notes = report["steps"], report["notes"]
    return summary(record)


def users_job(report, **traits):
    step = report["steps"][0]
    step["traits"] = {"users_code": True, "shrinks": False, **traits}
    return step


def slow_key(name, seconds, records=50):
    return {"key": name, "seconds": seconds, "cpu_seconds": seconds, "records": records}


@pytest.mark.parametrize(
    ("change", "cause", "advice"),
    [
        ({"records": 12_000}, "rows: it had", "drifted"),
        ({"bytes": 10**6}, "bytes: it had 2.", "--balance bytes"),
        ({"slowest_keys": [slow_key("dear", 3.0)]}, "one expensive key: dear took 3.00 s", "--learn-from"),
        (
            {"slowest_keys": [slow_key("a", 1.5), slow_key("b", 1.5)]},
            "2 expensive keys",
            "about 2.00 s, not 4.00 s",
        ),
        ({}, "not in its rows or bytes", "--profile DIR"),
    ],
)
def test_the_slowest_reducer_comes_first_with_its_cause(of_report, report, change, cause, advice):
    users_job(report)["reducers"][1].update(seconds=4.0, cpu_seconds=4.0, **change)
    first_line = summary_of(report).splitlines()[1]
    assert first_line.startswith(
        "  the slowest reducer took 4.00 s (4.00 s of CPU), 2.00x the mean of 2.00 s; "
    )
    text = of_report(report)
    first_figure = text.split("\n\n")[1].splitlines()[0]
    assert flowing(first_figure).startswith("Slowest reducer 4.00 s reducer 1")
    assert all(
        f"the cause is {cause}" in shown for shown in (first_line, first_figure, of_report(report, "html"))
    )
    assert advice in flowing(text)


def test_only_a_real_host_is_blamed(of_report, report):
    step = report["steps"][0]
    step["maps"] = [{**step["maps"][0], "host": host} for host in "aabbcc"]
    for task in step["maps"][:2]:
        task["seconds"] = 5.0
    assert "the cause is waiting, for a core" in of_report(report)
    step["simulated_nodes"] = False
    assert "its host: other tasks on a took 5.00x as long" in summary_of(report)


def test_a_reducer_that_waits_is_slow_and_its_key_is_named(tmp_path):
    job = script(tmp_path / "job.py", WAITS_FOR_ONE_KEY)
    files = {name: str(tmp_path / name) for name in ("output", "report")}
    options = mrjob_lelb.Options(reducers=2, **files)
    said = mrjob_lelb.run(job, text_file(tmp_path / "in", range(100)), options=options).summary
    wall, cpu = re.search(r"the slowest reducer took (\S+) s \((\S+) s of CPU\)", said).groups()
    assert float(cpu) < 1.5 <= float(wall) and 'expensive keys: "7"' in said
    for shown in (said, explain(files["report"]), explain(files["report"], "html").partition("</style>")[2]):
        assert not re.search("node|local", shown)


def handed_back(report, *slices):
    """Reducer 0 stops after 1 s, like the others. Each slice is its start and its seconds."""
    step = users_job(report)
    for reducer in step["reducers"]:
        reducer["start"] = 0.0
    step["reducers"][0]["handed_back"] = 40
    same = {"phase": "reduce", "round": 2, "of": [0], "done": 10, "host": "node1", "task_id": "t"}
    step["slices"] = [{**same, "start": start, "seconds": took, "cpu_seconds": 0} for start, took in slices]
    step["workers"] = 3
    return step


def test_divided_work_is_judged_by_what_the_workers_did(of_report, report):
    handed_back(report, (1, 9), (1, 9), (1, 9))
    assert summary_of(report).splitlines()[1:3] == [
        "  reducing took 10.00 s on 3 workers, 1.00x an even share of 30.00 s (3.00 s of CPU)",
        "  1 of 3 reducers handed back 40 keys, which ran as 3 slices",
    ]
    text = of_report(report)
    assert re.search(r"^ +0 +node1 +█+ +28 +40 ", text, re.MULTILINE)
    assert "Slowest reducer" not in text and "handed back 40 keys" in of_report(report, "html")


def test_divided_work_that_stays_uneven_has_a_cause(of_report, report):
    step = handed_back(report, (31, 9), (31, 9), (31, 9))
    step["simulated_nodes"] = False
    assert "4.00x an even share of 30.00 s (3.00 s of CPU); the cause is starting tasks" in summary_of(report)
    assert "3 slices in 1 more round" in summary_of(report)
    handed_back(report, (1, 25), (1, 1), (1, 1))["reducers"][0]["slowest_keys"] = [slow_key("dear", 25.0)]
    assert "the cause is a slow key: dear took 25.00 s" in summary_of(report)
    assert "With the key shared out" in flowing(of_report(report))


def test_a_slow_map_counts_too(report):
    assert "slowest map" not in summary_of(report)
    report["steps"][0]["maps"][0].update(seconds=9.0, records=10**6)
    assert re.match(r"  the slowest map took 9.00 s .* the cause is rows", summary_of(report).splitlines()[1])


@pytest.mark.parametrize(
    ("traits", "combine", "line"),
    [
        ({}, "never", "@splittable()"),
        ({"shrinks": True}, "never", "--combine auto"),
        ({"shrinks": True}, "auto", "@splittable()"),
        ({"splittable": True}, "never", None),
    ],
)
def test_the_remedy_for_a_hot_key_fits_the_job(of_report, report, traits, combine, line):
    step = users_job(report, **traits)
    step["combine"] = combine
    step["reducers"][0].update(records=12_000, top_keys=[{"key": "bot", "records": 11_000}])
    text = of_report(report)
    assert [shown for shown in ("@splittable()", "--combine auto") if shown in text] == (
        [line] if line else []
    )
    assert bool(re.search(r"could fall from 2\.0\dx the mean", flowing(text))) == bool(line)


def test_under_balance_bytes_the_summary_speaks_of_bytes(report):
    step = report["steps"][0]
    step["facts"]["balance"] = "bytes"
    for reducer, arrived in zip(step["reducers"], (3000, 1500, 1500)):
        reducer["bytes"] = arrived
    assert "the heaviest 1.50x the mean in bytes" in summary_of(report)


def test_explain_shows_the_slowest_tasks_top_functions(tmp_path):
    (tmp_path / "words").write_text("a b\n" * 100)
    files = {name: str(tmp_path / name) for name in ("output", "report", "profile")}
    mrjob_lelb.wordcount(tmp_path / "words", options=mrjob_lelb.Options(**files))
    [(number, name)] = re.findall(r"top functions of reducer (\d+), in (\S+)", explain(files["report"]))
    assert (tmp_path / "profile" / name).exists()
    reducer = json.loads((tmp_path / "report").read_text())["reducers"][int(number)]
    assert all(line["function"] in explain(files["report"]) for line in reducer["profile"]["functions"])


def test_no_name_steers_the_terminal_through_the_summary(report):
    step = users_job(report)
    step["simulated_nodes"] = False
    step["reducers"][0].update(host="h\x1b[2J", seconds=9.0, slowest_keys=[slow_key("k\x9b", 8.0)])
    report.update(job="job\x07", notes=["file\r\nname"])
    printed = summary_of(report)
    assert printed.replace("\n", "").isprintable()
    assert all(name in printed for name in (r"h\x1b[2J", r"k\xc2\x9b", r"job\x07", r"file\x0d\x0aname"))


def test_sizes_have_three_digits():
    assert list(map(size, (0, 999, 999_400, 999_700, 1.234e12))) == [
        "0 B",
        "999 B",
        "999 kB",
        "1 MB",
        "1.23 TB",
    ]


@pytest.mark.parametrize("form", ["text", "html"])
def test_failed_and_stock_runs(of_report, report, form):
    failed = {**report, "status": "failed", "error": "disk full\n\x1b[2J", "steps": []}
    assert all(part in of_report(failed, form) for part in ("failed", "disk full", r"\x1b[2J"))
    report["steps"][0].update(algorithm="stock", traffic=[], maps=[], reducers=[], facts={})
    assert "Ran as stock mrjob" in of_report(report, form)


def test_what_cannot_be_explained_is_refused_by_name(path, of_report, report):
    with pytest.raises(LELBError, match=r"missing\.json: No such file"):
        explain("missing.json")
    with pytest.raises(LELBError, match=r"paper-table-1\.csv: not a plan or report"):
        explain(str(ROOT / "tests" / "data" / "paper-table-1.csv"))
    with pytest.raises(UsageError, match="cannot explain as 'pdf'"):
        explain(path, "pdf")
    report["steps"][0]["reducers"][0]["records"] = "many"
    with pytest.raises(
        LELBError, match=r"file\.json: malformed report: .*steps\[0\]\.reducers\[0\]\.records"
    ):
        of_report(report)


def places(value):
    """Every container in a document, with each of its keys. Only the first few items of a list."""
    keys = value if isinstance(value, dict) else range(len(value))[:3] if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


WRONG = [None, True, -1, 0, 1, 7, 0.5, 1e-320, 1e299, 10**400, float("nan"), float("inf")]
WRONG += ["", "x\n", "\udc80", [], [0], [[]], ["\udc80"], {}, {"a\n": 1}]


@settings(derandomize=True, deadline=None, max_examples=int(os.environ.get("EXAMPLES", 100)))
@given(st.sampled_from(["report", "refined", "hash"]), st.randoms(use_true_random=True))
def test_damage_under_a_right_checksum_is_explained_or_refused_in_one_line(path, real_report, kind, chance):
    if kind == "report":
        body = {name: real_report[name] for name in ("status", "error", "job", "runner", "seconds", "notes")}
        body = copy.deepcopy({**body, "steps": real_report["steps"]})
        if chance.random() < 0.5:
            handed_back(body, (1, 2), (1, 3))
    else:
        body = copy.deepcopy({"steps": [make_plan(TABLE_3, Goal(algorithm=kind)).to_json()]})
    for container, key in chance.sample(list(places(body)), chance.randint(1, 2)):
        container[key] = copy.deepcopy(chance.choice(WRONG))
        if isinstance(container, dict) and chance.random() < 0.1:
            del container[key]
    write_document(path, seal("report" if kind == "report" else "plan", body))
    for form in FORMS:
        try:
            assert explain(path, form).replace("\n", "").isprintable()
        except LELBError as error:
            assert str(error).startswith(f"{path}: ") and str(error).isprintable()
