"""Writing users' jobs, and running them in the test's own process."""

import io
import textwrap

import pytest

import mrjob_lelb

RUNNERS = pytest.mark.parametrize("runner", ["inline", "local"])
IMPORTS = """\
import collections, os, random, sys
from mrjob.job import MRJob
from mrjob.protocol import *
from mrjob.step import MRStep
"""


def script(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(IMPORTS + textwrap.dedent(source))
    return path


def text_file(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def ran(job, *inputs, args=(), **options):
    """The rows in the order of stdout, and the result."""
    stdout = io.BytesIO()
    result = mrjob_lelb.run(job, inputs, args=args, options=mrjob_lelb.Options(**options), stdout=stdout)
    return stdout.getvalue().decode().splitlines(), result


def rows_of(job, *inputs, **options):
    return ran(job, *inputs, **options)[0]


def error_of(job, *inputs, **options):
    with pytest.raises(mrjob_lelb.LELBError) as raised:
        ran(job, *inputs, **options)
    return str(raised.value)


def files_in(directory):
    files = (file for file in directory.rglob("*") if file.is_file())
    return {str(file.relative_to(directory)): file.read_text() for file in files}


#: What tests/jobs/own_files.py leaves for two rows with the name `a`.
OWN_FILES = {"_SUCCESS": "", "part-00000": '"a"\t2\n', "_maps/won": "map\n", "won": "reducer\n"}
