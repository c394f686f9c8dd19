"""The way from `sample` through `plan` to `--plan`."""

import json
import os
import pty
import subprocess

import pytest

from tests.support import FLIGHTS, JOBS, LELB, ROOT, WORDNET, lelb, refusal, reported, skew, write

EVERY_JOB = [("wordcount", "--lower"), ("sort", "--reverse"), (JOBS / "pausing.py",)]


def command(job):
    return job if isinstance(job[0], str) else ("run", *job)


def plan_from(tmp_path, job, file):
    lelb("sample", *job, file, "-o", tmp_path / "counts", "--nodes", 2)
    lelb("plan", tmp_path / "counts", "-o", tmp_path / "plan", "--reducers", 4, "--combine", "never")
    return tmp_path / "plan"


@pytest.mark.parametrize("job", EVERY_JOB, ids=str)
def test_any_plan_gives_the_same_answer_and_a_stale_one_is_noticed(tmp_path, job):
    expected = lelb(*command(job), WORDNET).stdout
    for source, stale in ((WORDNET, False), (FLIGHTS, True)):
        rows, report = reported(
            tmp_path, *command(job), WORDNET, "--plan", plan_from(tmp_path, job, source), "--combine", "never"
        )
        assert rows == expected
        assert len(report["reducers"]) == 4
        assert skew(report) < 1.2 or (stale and any("drifted" in note for note in report["notes"]))


def test_a_plan_from_a_bare_table_serves_wordcount(tmp_path):
    lelb(
        "plan",
        ROOT / "tests" / "data" / "paper-table-1.csv",
        "-o",
        tmp_path / "plan",
        "--algorithm",
        "lelb",
        "--ltv",
        100,
    )
    lelb("wordcount", "--plan", tmp_path / "plan", "-o", tmp_path / "out", stdin=b"key1 key2 key3 key1")
    assert [part.read_bytes() for part in sorted((tmp_path / "out").glob("part-*"))] == [
        b"key2\t1\n",
        b"key3\t1\n",
        b"key1\t2\n",
    ]


def test_a_saved_plan_has_every_step(tmp_path):
    job = ("run", JOBS / "frequencies.py", WORDNET)
    rows = lelb(*job, "--save-plan", tmp_path / "plan").stdout
    assert [step["key"]["step"] for step in json.loads((tmp_path / "plan").read_text())["steps"]] == [1, 2]
    assert lelb(*job, "--plan", tmp_path / "plan").stdout == rows


def test_a_plan_that_does_not_fit_is_refused(tmp_path):
    plan = plan_from(tmp_path, ("wordcount",), WORDNET)
    assert "another key definition" in refusal("wordcount", WORDNET, "--lower", "--plan", plan)
    assert "another key definition" in refusal("sort", WORDNET, "--plan", plan)
    assert "has 4 reducers" in refusal("wordcount", WORDNET, "--plan", plan, "--reducers", 3, code=2)
    assert "cut short" in refusal(
        "wordcount", WORDNET, "--plan", write(tmp_path / "cut", plan.read_bytes()[:500])
    )


def test_sampling_is_seeded_and_stays_within_its_bytes(tmp_path):
    def sampled(seed):
        lelb("sample", "sort", WORDNET, "-o", tmp_path / "counts", "--sample-bytes", "40K", "--seed", seed)
        return (tmp_path / "counts").read_text()

    counts = sampled(1)
    assert counts == sampled(1) != sampled(2)
    assert 0.08 < float(counts.partition("# fraction ")[2].split()[0]) <= 40 * 1024 / WORDNET.stat().st_size
    assert sum(float(row.split("\t")[2]) for row in counts.splitlines()[7:]) == pytest.approx(9000, rel=0.1)


def test_a_tiny_input_is_planned_only_on_request(tmp_path):
    file = write(tmp_path / "in", "a b c")
    assert b"no sampling or planning" in lelb("wordcount", file).stderr
    assert reported(tmp_path, "wordcount", file, "--algorithm", "lelb")[1]["algorithm"] == "lelb"


def test_a_dry_run_runs_nothing(tmp_path):
    assert b"node3" in lelb("sort", WORDNET, "--dry-run", "--nodes", 3, "-o", tmp_path / "out").stdout
    assert not list(tmp_path.iterdir())


def test_progress_shows_only_on_a_terminal():
    terminal, stderr = pty.openpty()
    subprocess.run([LELB, "sort", WORDNET], stdout=subprocess.DEVNULL, stderr=stderr, check=True)
    assert b"reduce 0/" in os.read(terminal, 1 << 16)
    assert b"reduce 0/" not in lelb("sort", WORDNET).stderr
    assert lelb("sort", WORDNET, "-q").stderr == b""
