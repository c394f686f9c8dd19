import gc
import os
import sys
import textwrap

import pytest

# Stock mrjob imports distutils, and the copy in setuptools takes longer to load than a small job runs.
if sys.version_info < (3, 12):
    os.environ["SETUPTOOLS_USE_DISTUTILS"] = "stdlib"


def pytest_collection_finish():
    gc.freeze()  # or each task that is forked from here would walk all that pytest has collected


@pytest.fixture
def job(tmp_path):
    """Write a job's file from the body of its class."""

    def written(body, base="MRJob"):
        imports = "import os, sys\nfrom mrjob_lelb import LELBJob\nfrom mrjob.job import MRJob\n"
        imports += "from mrjob.compat import jobconf_from_env\n"
        imports += "from mrjob.protocol import *\nfrom mrjob.step import MRStep\n"
        body = textwrap.indent(textwrap.dedent(body), "    ")
        (tmp_path / "job.py").write_text(
            f"{imports}class Job({base}):\n{body}\nif __name__ == '__main__':\n    Job.run()\n"
        )
        return tmp_path / "job.py"

    return written
