"""A real KDC, and a second name service."""

from pathlib import Path

import pytest

from tests.support import LELB, WORDNET, gnu_sort, lines_of

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

SECOND = "hdfs://master:8120"
JOB = Path(__file__).parent / "jobs" / "lengths.py"


def test_tasks_read_from_and_write_to_a_second_name_service(clusters, tmp_path):
    cluster = clusters.get("3.4.2", traits=("kerberos",))
    cluster.run("hadoop", "fs", "-put", WORDNET, f"{SECOND}/words")
    cluster.run(LELB, "run", JOB, f"{SECOND}/words", "-r", "hadoop", "--maps", 3, "-o", f"{SECOND}/out")
    lengths = [b"%d" % len(line) for line in lines_of(WORDNET.read_bytes())]
    assert sorted(cluster.cat(f"{SECOND}/out").split()) == sorted(lengths)
    cluster.run(LELB, "sort", f"{SECOND}/words", "-r", "hadoop", "--maps=3", "--reducers=3", "-o", "/sorted")
    assert cluster.cat("/sorted") == gnu_sort(WORDNET)

    no_ticket = ("env", f"KRB5CCNAME={tmp_path}/none")
    done = cluster.run(*no_ticket, LELB, "run", JOB, f"{SECOND}/words", "-r", "hadoop", check=False)
    assert done.returncode == 1
    assert b"cannot authenticate" in done.stderr and b"run kinit" in done.stderr
