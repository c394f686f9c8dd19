"""Slow tasks hand back their work, whatever befalls them. test_spark.py has the short test for Spark."""

import contextlib
import os
import signal

import pytest

from benchmarks.backends.spark_cluster import spark_on
from tests.cluster.slow_run import ON_HADOOP, ON_SPARK, slow_run
from tests.cluster.test_dead_workers import NOTICED_QUICKLY

pytestmark = [pytest.mark.cluster, pytest.mark.stress]

# In each phase: enough to pay for another round.
SECONDS = {"hadoop": 160, "spark": 45}
SPECULATING = {
    "hadoop": ("mapreduce.map.speculative=true", "mapreduce.reduce.speculative=true"),
    "spark": ("spark.speculation=true", "spark.speculation.quantile=0", "spark.speculation.multiplier=0.1"),
}


def test_a_slow_map_is_shared_among_the_hosts(cluster, bare_python, tmp_path):
    if not cluster.yarn:
        pytest.skip("it takes a minute, and `make bench-cluster ONLY=waits-0.20.2` checks that version")
    with slow_run(
        cluster, tmp_path, *ON_HADOOP, "--python-bin", bare_python, map_seconds=SECONDS["hadoop"]
    ) as run:
        pass
    assert run.report["rounds"] > 1 and any(task["handed_back"] for task in run.report["maps"])
    assert len({task["host"] for task in run.report["slices"]}) > 1


@pytest.mark.parametrize("runner", ["hadoop", "spark"])
class TestUnderStress:
    @pytest.fixture
    def started(self, clusters, runner, tmp_path):
        """Starts the cluster, and a run that is slow in those `phases`. Gives both."""

        @contextlib.contextmanager
        def start(*args, phases=("map", "reduce"), settings=(), traits=()):
            with contextlib.ExitStack() as stack:
                cluster = clusters.get("3.4.2", *settings, traits=traits)
                if runner == "spark":
                    cluster = stack.enter_context(spark_on(cluster, quick=True))
                args = (*(ON_SPARK if runner == "spark" else ON_HADOOP), *args)
                slow = {f"{phase}_seconds": SECONDS[runner] for phase in phases}
                yield cluster, stack.enter_context(slow_run(cluster, tmp_path, *args, **slow))

        return start

    def test_tasks_are_killed_before_and_after_they_hand_back(self, started):
        with started() as (_, run):
            for phase in ("map", "reduce"):
                os.kill(run.next_instance(phase).jvm, signal.SIGKILL)
                retried = run.next_instance(phase)
                retried.wait_for_its_end()  # it has handed back, and is about to commit
                os.kill(retried.jvm, signal.SIGKILL)
                run.next_instance(phase).wait_for_its_end()
                os.kill(run.next_instance(phase).jvm, signal.SIGKILL)  # a slice, or one more attempt
        assert run.sliced_phases() == {"map", "reduce"}

    def test_with_speculation(self, started, runner):
        """One map ends at once, so the others may get twins. One is frozen, so only its twin can end."""
        settings = (f"--jobconf={setting}" for setting in SPECULATING[runner])
        with started(*settings, "--maps", 3, "--reducers", 2, phases=["map"]) as (_, run):
            os.kill(run.next_instance("map").process, signal.SIGSTOP)
        assert run.sliced_phases() == {"map"}

    def test_in_a_queue_of_three_containers(self, started, runner):
        small = ("--jobconf=spark.executor.memory=600m", "--spark-master", "yarn") * (runner == "spark")
        with started(*small, phases=["map"], traits=("capped",)) as (_, run):
            pass
        assert run.report["status"] == "succeeded"

    @pytest.mark.parametrize("moment", ["before", "after"])
    def test_a_worker_dies_as_its_map_hands_back(self, clusters, started, moment):
        try:
            with started(phases=["map"], settings=NOTICED_QUICKLY, traits=("replicated",)) as (cluster, run):
                victim = run.next_instance("map")
                if moment == "after":
                    victim.wait_for_its_end()
                cluster.stop_worker(victim.host)
        finally:
            clusters.stop()
        assert run.sliced_phases() == {"map"}
        assert victim.host not in {task["host"] for task in run.report["slices"]}
