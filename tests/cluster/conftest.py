"""HADOOP_VERSIONS="2.10.2 3.4.2" picks the versions to test."""

import contextlib
import json
import os

import pytest

from benchmarks.backends.cluster import VERSIONS, running
from tests.support import LELB, python38


class Clusters:
    """Only one can run at a time. It is kept for as long as the tests ask for the same."""

    def __init__(self):
        self._stack = contextlib.ExitStack()
        self._asked = self._running = None

    def get(self, version, *settings, traits=()):
        if self._asked != (version, settings, traits):
            self.stop()
            self._running = self._stack.enter_context(running(version, *settings, traits=("quick", *traits)))
            self._asked = (version, settings, traits)
        return self._running

    def stop(self):
        self._asked = None
        self._stack.close()


@pytest.fixture(scope="session")
def clusters():
    started = Clusters()
    yield started
    started.stop()


@pytest.fixture(scope="session", params=os.environ.get("HADOOP_VERSIONS", "").split() or VERSIONS)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def cluster(clusters, version):
    return clusters.get(version)


@pytest.fixture
def on_hadoop(cluster, tmp_path):
    """Run a command under -r hadoop. Returns the process, with its report."""

    def run(*args, check=True):
        done = cluster.run(LELB, *args, "-r", "hadoop", "--report", tmp_path / "report.json", check=check)
        done.report = json.loads((tmp_path / "report.json").read_text())
        return done

    return run


@pytest.fixture(scope="session")
def bare_python():
    """The oldest interpreter that a worker may have, with neither pyarrow nor mrjob."""
    return python38()
