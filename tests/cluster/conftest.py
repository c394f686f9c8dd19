import json
import subprocess
import sys

import pytest

from benchmarks.cluster import VERSIONS, running
from tests.support import LELB


@pytest.fixture(scope="module", params=VERSIONS)
def cluster(request):
    # The stock heap of Hadoop's tasks, in place of the test cluster's larger one.
    with running(
        request.param, *["mapred.child.java.opts=-Xmx200m"] * (request.param == "0.20.2")
    ) as started:
        yield started


@pytest.fixture
def on_hadoop(cluster, tmp_path):
    """Run a command under -r hadoop. Returns the process, with its report."""

    def run(*args, check=True):
        done = cluster.run(LELB, *args, "-r", "hadoop", "--report", tmp_path / "report.json", check=check)
        done.report = json.loads((tmp_path / "report.json").read_text())
        return done

    return run


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """An interpreter with neither pyarrow nor mrjob."""
    home = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
    return home / "bin" / "python"
