"""A job that failed in its third step is resumed from a checkpoint on HDFS."""

import contextlib
import json

import pytest

from benchmarks.backends.spark_cluster import MASTER, spark_on
from tests.support import LELB, ROOT, WORDNET, stock_rows, write

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

JOB = ROOT / "tests" / "three_steps.py"
ONE_ATTEMPT = {
    "hadoop": ["-D", "mapreduce.reduce.maxattempts=1"],
    "spark": ["--spark-master", MASTER, "-D", "spark.task.maxFailures=1"],
}


@pytest.mark.parametrize("runner", ["hadoop", "spark"])
def test_two_steps_are_skipped(clusters, tmp_path, runner):
    cluster = clusters.get("3.4.2")
    file, flaw = write(tmp_path / "in", WORDNET.read_bytes()[:20_000]), write(tmp_path / "flaw", "")
    command = [LELB, "run", JOB, file, "-r", runner, *ONE_ATTEMPT[runner], "--flaw", flaw]
    command += ["--checkpoint", f"hdfs:///kept-{runner}", "--report", tmp_path / "report"]
    with spark_on(cluster, quick=True) if runner == "spark" else contextlib.nullcontext(cluster) as started:
        said = started.run(*command, check=False).stderr.decode()
        assert "the reducer of step 3 failed" in said and "--resume-from 3" in said, said
        flaw.unlink()
        rows = started.run(*command).stdout
    assert rows.splitlines() == stock_rows(JOB, file, "--flaw", flaw)
    steps = json.loads((tmp_path / "report").read_text())["steps"]
    assert [step["resumed"] for step in steps] == [True, True, False]
