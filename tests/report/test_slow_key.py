"""The cure that the summary and `explain` offer for a slow key fits what was measured."""

import re
import textwrap

import pytest

from mrjob_lelb._report.explain import explain
from mrjob_lelb._report.slow_key import cure_for_a_slow_key
from mrjob_lelb._report.subject import Step
from tests.user_support import ran, script, text_file

JOB = """
import time

class J(MRJob):
    INTERNAL_PROTOCOL = {protocol}

    def mapper(self, _, line):
        yield {key}, "1"

    def reducer(self, key, values):
        count = sum(map(int, values))
        time.sleep(2 * (count / 48) ** {power})
        yield str(key), count
"""
LINES = ["é"] * 48 + ["b"] * 16 + ["c"] * 8 + ["d"] * 4


def first_run(folder, protocol="JSONProtocol", key="line", power=1):
    job = script(folder / "job.py", JOB.format(protocol=protocol, key=key, power=power))
    return ran(job, text_file(folder / "in", LINES), workers=8, report=str(folder / "report"))


def flowing(text):
    return " ".join(text.split())


@pytest.mark.slow
def test_a_square_gets_pairwise_and_its_key_is_as_yielded(tmp_path):
    _, result = first_run(tmp_path, "PickleProtocol", "(line, 1)", power=2)
    for said in (result.summary, explain(str(tmp_path / "report"))):
        assert "The key ('é', 1) alone takes 2." in flowing(said) and "for 48 values" in flowing(said)
        assert "@pairwise" in said and "splittable" not in said


@pytest.mark.slow
def test_the_summarys_own_lines_cure_a_sum(tmp_path):
    rows, result = first_run(tmp_path)
    assert 'The key "é" alone' in result.summary and "no proof" in flowing(result.summary)
    assert "pairwise" not in result.summary
    code = textwrap.dedent(result.summary[result.summary.index("      from mrjob_lelb") :])
    above, decorator = re.search(r"(?s)(.*)\n(@.*?)\n", code).groups()
    source = JOB.format(protocol="JSONProtocol", key="line", power=1)
    cured = above + source.replace("    def reducer", f"    {decorator}\n    def reducer")
    rows_after, after = ran(script(tmp_path / "cured.py", cured), tmp_path / "in", workers=8)
    assert rows_after == rows and after.report["slices"]
    assert "vouch" not in after.summary and "has advice" not in after.summary


def entry(name, records, seconds, **more):
    return {"key": name, "records": records, "seconds": seconds, "cpu_seconds": seconds, **more}


def cure(others=(), rows=1, **changes):
    """One reducer of a small input, whose hot key has 1,000 values and takes 80 s, in a job of 82 s."""
    keys = [entry("hot", 1000, 80, rows=rows), *(entry(f"k{n}", *other) for n, other in enumerate(others))]
    reducer = {"host": "a", "seconds": 80, "cpu_seconds": 80, "slowest_keys": keys}
    measured = {
        "algorithm": "none",
        "facts": {},
        "traits": {"users_code": True, "shrinks": False},
        "simulated_nodes": True,
        "reducers": [reducer],
        "workers": 8,
        "cores": 8,
        "divisible": ["reduce"],
    }
    return cure_for_a_slow_key(Step.of_run({**measured, **changes}, job_seconds=82))


@pytest.mark.parametrize(
    ("others", "rows", "declarations"),
    [
        ([(100, 0.8), (50, 0.2)], 1, ["pairwise"]),
        ([(5, 0.002)] * 20, 1, ["pairwise"]),
        ([(100, 0.8), (90, 8.0), (50, 0.2)], 1, ["pairwise"]),  # one of them was held up
        ([(100, 8)], 1, ["merge"]),
        ([(100, 8)], 1000, ["plain"]),
        ([(100, 8)], 300, ["plain", "merge"]),
        ([(900, 0.01)], 1, ["merge"]),  # dear, but not for its size
        ([(100, 0.001)], 1, ["merge"]),
        ([(3, 0.04)] * 20, 1, ["pairwise", "merge"]),  # the pairs may be lost in what a call costs
        ([], 1, ["pairwise", "merge"]),
        ([(1, 0.00008)] * 20, 1000, ["pairwise", "plain"]),
    ],
)
def test_the_declarations_fit_the_times_and_rows(others, rows, declarations):
    advice = cure(others, rows)
    lines = {"pairwise": "@pairwise\n", "plain": "@splittable()", "merge": "@splittable(merge="}
    assert [name for name, line in lines.items() if line in advice.code] == declarations
    assert ("cannot tell" in advice.text) == (declarations[0] == "pairwise" and len(declarations) > 1)
    compile(advice.code, "advice", "exec")


@pytest.mark.parametrize(
    ("changes", "seconds"),
    [
        ({}, "12.00"),
        ({"cores": 2}, "42.00"),
        ({"simulated_nodes": False}, "14.00"),  # one more round
        ({"cores": 1}, None),
        ({"divisible": []}, None),
        ({"traits": {"users_code": True, "splittable": True}}, None),
    ],
)
def test_only_a_gain_that_can_be_had_is_promised(changes, seconds):
    advice = cure(**changes)
    assert f"would take about {seconds} s, not 82.00 s" in advice.text if seconds else advice is None
