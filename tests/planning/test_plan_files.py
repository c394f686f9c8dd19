"""The way from `sample` through `plan` to `--plan`, and from a report to `--learn-from`."""

import io
import json
import os
import random

import pytest

import mrjob_lelb
from mrjob_lelb import LELBError, Options, UsageError
from mrjob_lelb._planning.counts import read_counts
from tests.support import FLIGHTS, JOBS, ROOT, WORDNET, joined, lelb, skew, write


def run(job, file, args=(), **options):
    """The rows, the report and the summary."""
    printed = io.BytesIO()
    if isinstance(job, str):
        result = getattr(mrjob_lelb, job)(file, options=Options(**options), stdout=printed, **dict(args))
    else:
        result = mrjob_lelb.run(job, file, options=Options(**options), stdout=printed)
    return printed.getvalue(), result.report, result.summary


def plan_from(tmp_path, job, file, nodes=1):
    mrjob_lelb.sample(job, file, tmp_path / "counts", options=Options(nodes=nodes))
    mrjob_lelb.plan(tmp_path / "counts", tmp_path / "plan", options=Options(reducers=4, combine="never"))
    return str(tmp_path / "plan")


@pytest.mark.slow
@pytest.mark.parametrize("job", ["wordcount", "sort", JOBS / "pausing.py"], ids=["wordcount", "sort", "user"])
def test_any_plan_gives_the_same_answer_and_only_a_sorts_goes_stale(tmp_path, job):
    text = write(tmp_path / "text", joined(WORDNET.read_bytes().splitlines()[::3]))
    answers = []
    for source in (text, FLIGHTS):
        rows, report, summary = run(job, text, plan=plan_from(tmp_path, job, source), combine="never")
        answers.append(rows)
        assert len(report["reducers"]) == 4
        if job == "sort" and source is FLIGHTS:
            assert skew(report) > 2 and "loads have drifted from the plan" in summary
        else:
            assert skew(report) < (1.1 if source is text else 1.2)  # no plan knows the heavy keys of another
    assert answers == [run(job, text)[0]] * 2


def test_ranges_that_were_kept_for_locality_report_their_drift(tmp_path):
    in_order = write(tmp_path / "in order", joined(b"w%05d" % row for row in range(12_000)))
    narrow = write(tmp_path / "narrow", joined(b"w00100-%d" % row for row in range(4000)))
    plan = plan_from(tmp_path, "wordcount", in_order, nodes=2)
    _, report, summary = run("wordcount", narrow, plan=plan, combine="never")
    assert skew(report) == pytest.approx(2, abs=0.1) and "loads have drifted from the plan" in summary


def test_a_plan_whose_hot_key_is_gone_is_made_anew(tmp_path):
    light = joined(b"w%d" % (row % 3000) for row in range(12_000))
    plan = plan_from(tmp_path, "wordcount", write(tmp_path / "hot", light + b"hot\n" * 5000))
    _, report, summary = run("wordcount", write(tmp_path / "light", light), plan=plan, combine="never")
    assert skew(report) < 1.05 and "this run was planned anew" in summary
    assert "anew" not in run("wordcount", tmp_path / "hot", plan=plan, combine="never")[2]


def test_a_plan_from_a_bare_table_serves_wordcount(tmp_path):
    table, plan, out = ROOT / "tests" / "data" / "paper-table-1.csv", tmp_path / "plan", tmp_path / "out"
    lelb("plan", table, "-o", plan, "--algorithm", "lelb", "--ltv", 100)
    lelb("wordcount", "--plan", plan, "-o", out, stdin=b"key1 key2 key3 key1")
    written = [part.read_bytes() for part in sorted(out.glob("part-*"))]
    assert written == [b"key2\t1\n", b"key3\t1\n", b"key1\t2\n"]


def test_a_saved_plan_has_every_step(tmp_path):
    text, plan = write(tmp_path / "text", WORDNET.read_bytes()[:20_000]), tmp_path / "plan"
    rows = run(JOBS / "frequencies.py", text, save_plan=str(plan))[0]
    assert [step["key"]["step"] for step in json.loads(plan.read_text())["steps"]] == [1, 2]
    assert run(JOBS / "frequencies.py", text, plan=str(plan))[0] == rows


def test_a_plan_that_does_not_fit_is_refused(tmp_path):
    plan = plan_from(tmp_path, "wordcount", write(tmp_path / "text", "a b c"))
    for job, args in (("wordcount", {"lower": True}), ("sort", {})):
        with pytest.raises(LELBError, match="another key definition"):
            run(job, WORDNET, args, plan=plan)
    with pytest.raises(UsageError, match="has 4 reducers"):
        run("wordcount", WORDNET, plan=plan, reducers=3)
    os.truncate(plan, 500)
    with pytest.raises(LELBError, match="cut short"):
        run("wordcount", WORDNET, plan=plan)


@pytest.mark.parametrize(("job", "other"), [("wordcount", "sort"), ("sort", "wordcount")])
def test_any_job_learns_from_its_own_report_and_from_no_other(tmp_path, job, other):
    report = str(tmp_path / "report")
    rows = run(job, FLIGHTS, reducers=2, report=report)[0]
    again, learned, _ = run(job, FLIGHTS, reducers=3, learn_from=report)
    assert again == rows
    assert learned["facts"]["balance"] == "time" and skew(learned) < 1.15
    with pytest.raises(LELBError, match="report: the report is of another key definition"):
        run(other, FLIGHTS, learn_from=report)


@pytest.mark.slow
@pytest.mark.parametrize(
    "work",
    ["sum(n * n % 7 for n in range(sum(steps)))", "__import__('time').sleep(sum(steps) / 2e6)"],
    ids=["computing", "waiting"],
)
def test_expensive_neighbours_are_named_and_then_kept_apart(tmp_path, job, work):
    costly = job(
        f"""
        def mapper(self, _, line):
            yield line.split()[0], int(line.split()[1])

        def reducer(self, key, steps):
            yield key, {work}
        """
    )
    expensive = {f'"k{key}"' for key in range(120, 123)}
    rows = (
        b"k%d %d" % (key, 300_000 if f'"k{key}"' in expensive else 1) for key in range(400) for _ in range(5)
    )
    file, report = write(tmp_path / "in", joined(rows)), str(tmp_path / "report")
    answer, _, summary = run(costly, file, reducers=2, report=report)
    assert all(key in summary.partition("  expensive keys: ")[2] for key in expensive)
    again, learned, _ = run(costly, file, reducers=3, learn_from=report)
    assert again == answer
    assert {reducer["slowest_keys"][0]["key"] for reducer in learned["reducers"]} == expensive


@pytest.mark.slow
@pytest.mark.parametrize(
    ("nodes", "prefix", "rows"),
    [(1, 600, 6000), (4, 3000, 2000), (1, 70_000, 160)],
    ids=["600", "3000", "70000"],
)
def test_a_sort_is_even_though_its_keys_share_a_long_start(tmp_path, nodes, prefix, rows):
    chance = random.Random(0)
    lines = [b"p" * prefix + b"%08d" % chance.randrange(10**8) for _ in range(rows)]
    printed, report, _ = run("sort", write(tmp_path / "in", joined(lines)), reducers=8, nodes=nodes)
    assert printed == joined(sorted(lines))
    assert skew(report) <= 1.10


def test_sampling_is_seeded_and_stays_within_its_bytes(tmp_path):
    def sampled(seed):
        options = Options(sample_bytes=40 << 10, seed=seed)
        mrjob_lelb.sample("sort", WORDNET, tmp_path / "counts", options=options)
        return read_counts(str(tmp_path / "counts"))

    counts = sampled(1)
    assert counts == sampled(1) != sampled(2)
    assert 0.08 < counts.fraction <= 40 * 1024 / WORDNET.stat().st_size
    assert sum(row[0].records for row in counts.cells.values()) == pytest.approx(9000, rel=0.1)


def test_a_tiny_input_is_planned_only_on_request(tmp_path):
    file = write(tmp_path / "in", "a b c")
    assert "no sampling or planning" in run("wordcount", file)[2]
    assert run("wordcount", file, algorithm="lelb")[1]["algorithm"] == "lelb"


def test_a_dry_run_runs_nothing(tmp_path):
    assert b"node3" in lelb("sort", WORDNET, "--dry-run", "--nodes", 3, "-o", tmp_path / "out").stdout
    assert not list(tmp_path.iterdir())
