"""A worker dies while its task runs. Each test starts a cluster of its own."""

import subprocess

import pytest

from benchmarks.cluster import VERSIONS, running
from tests.support import JOBS, LELB, WORDNET, lelb, wait_until

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

NOTICED_QUICKLY = (
    "dfs.replication=2",
    "dfs.heartbeat.interval=1",
    "heartbeat.recheck.interval=2000",
    "dfs.namenode.heartbeat.recheck-interval=2000",
    "dfs.client.block.write.replace-datanode-on-failure.policy=NEVER",
    "mapred.tasktracker.expiry.interval=15000",
    "yarn.nm.liveness-monitor.expiry-interval-ms=15000",
    "yarn.client.nodemanager-connect.max-wait-ms=5000",
    "yarn.client.nodemanager-connect.retry-interval-ms=1000",
    "ipc.client.connect.max.retries=2",
    "ipc.client.connect.max.retries.on.timeouts=2",
    "mapreduce.reduce.shuffle.connect.timeout=5000",
    "mapreduce.reduce.shuffle.read.timeout=10000",
)


@pytest.mark.parametrize("phase", ["map", "reduce"])
@pytest.mark.parametrize("version", VERSIONS)
def test_the_answer_survives(version, phase, tmp_path):
    job = ("run", JOBS / "pausing.py", WORDNET)
    with running(version, *NOTICED_QUICKLY) as cluster:
        command = cluster.command(LELB, *job, "-r", "hadoop", "--pause-in", phase, "--marks", tmp_path)

        def victim():
            """A host with a paused task, and without the first container: YARN's application master."""
            hosts = {mark.name.split("@")[1] for mark in tmp_path.glob("task@*")}
            return next(
                (h for h in hosts if not list((cluster.home / h).glob("**/container_*_000001"))), None
            )

        with subprocess.Popen(command, stdout=subprocess.PIPE) as driver:
            try:
                cluster.stop_worker(wait_until(victim, 180))
            finally:
                (tmp_path / "go").touch()
            rows = driver.communicate(timeout=400)[0]
    assert driver.returncode == 0
    assert rows == lelb(*job).stdout
