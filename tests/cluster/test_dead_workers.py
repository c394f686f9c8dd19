"""A worker dies while its task runs. Each test starts a cluster of its own."""

import pytest

from tests.cluster.test_faults import counted_rightly
from tests.support import clustered_files, wait_until

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

NOTICED_QUICKLY = (
    "dfs.heartbeat.interval=1",
    "heartbeat.recheck.interval=2000",
    "dfs.namenode.heartbeat.recheck-interval=2000",
    "dfs.client.block.write.replace-datanode-on-failure.policy=NEVER",
    "mapred.tasktracker.expiry.interval=15000",
    "yarn.nm.liveness-monitor.expiry-interval-ms=15000",
    "yarn.am.liveness-monitor.expiry-interval-ms=30000",
    "yarn.client.nodemanager-connect.max-wait-ms=5000",
    "yarn.client.nodemanager-connect.retry-interval-ms=1000",
    "ipc.client.connect.max.retries=2",
    "ipc.client.connect.max.retries.on.timeouts=2",
    "mapreduce.reduce.shuffle.connect.timeout=5000",
    "mapreduce.reduce.shuffle.read.timeout=10000",
)


@pytest.mark.parametrize("phase", ["map", "reduce"])
def test_the_answer_survives(clusters, version, phase, tmp_path):
    files = clustered_files(tmp_path, 60_000)
    cluster = clusters.get(version, *NOTICED_QUICKLY, traits=("replicated",))
    try:
        stored = cluster.put(files, "/clustered")

        def victim():
            """A host with a stalled task, and without YARN's application master."""
            hosts = {mark.name.split("@")[1] for mark in tmp_path.glob("task@*")}
            if hosts and cluster.yarn:
                hosts.discard(cluster.application_master()[0])
            return min(hosts, default=None)

        with counted_rightly(cluster, stored, files, tmp_path, "--stall-in", phase) as report:
            dead = wait_until(victim, 300)
            cluster.stop_worker(dead)
            (tmp_path / "go").touch()
        assert dead not in {task["host"] for task in report["reducers"]}
    finally:
        clusters.stop()
