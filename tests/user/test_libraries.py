"""An installed library is imported ahead of the job, unless a copy could differ from a new import."""

import json
import sys

import pytest

from tests.user_support import RUNNERS, rows_of, script, text_file

FILES = 3
JOB = """
{before}
import lib, helper
class J(MRJob):
    def mapper(self, _, line):
        yield line, {value}
    def reducer(self, key, values):
        yield key, [*values, {value}]
if __name__ == "__main__":
    J.run()
"""


@pytest.fixture
def run_with(tmp_path, monkeypatch):
    """The values of the job's mappers and reducers, and how often each module was imported in a task."""
    installed, log = tmp_path / "site-packages", tmp_path / "log"
    installed.mkdir()
    monkeypatch.syspath_prepend(installed)
    monkeypatch.setenv("PYTHONPATH", str(installed))
    in_task = "'mapreduce_task_id' in list(os.environ)"
    counting = f"import os\nif {in_task}: open({str(log)!r}, 'a').write(__name__ + ' ')\n"

    def run(library, value, before="", **options):
        (installed / "lib.py").write_text(counting + library)
        (tmp_path / "helper.py").write_text(counting)
        job = script(tmp_path / "job.py", JOB.format(before=before, value=value))
        files = [text_file(tmp_path / f"{number}.txt", [number]) for number in range(FILES)]
        try:
            rows = rows_of(job, *files, maps=1, reducers=2, workers=1, **options)
        finally:
            sys.modules.pop("lib", None)
        values = [value for row in rows for value in json.loads(row.split("\t")[1])]
        assert len(values) == 2 * FILES
        return values, {name: log.read_text().split().count(name) for name in ("lib", "helper")}

    return run


@pytest.mark.slow
@RUNNERS
def test_a_library_is_imported_ahead_but_starts_clean_and_the_jobs_own_module_afresh(run_with, runner):
    library = "calls = []\nos.environ['SET_BY_LIB'] = 'set'"
    value = "[lib.calls.append(1), os.environ['SET_BY_LIB'], len(lib.calls) if 'line' in dir() else 1]"
    values, imports = run_with(library, value, runner=runner)
    assert values == [[None, "set", 1]] * 2 * FILES
    assert imports == {"helper": FILES + 2, "lib": {"inline": 3, "local": 4}[runner]}


def test_its_exit_handlers_run_in_every_process(run_with, tmp_path):
    ends = tmp_path / "ends"
    run_with(
        f"import atexit\natexit.register(lambda: open({str(ends)!r}, 'a').write(f'{{os.getpid()}} '))", 0
    )
    assert len(set(ends.read_text().split())) == FILES + 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "library",
    [
        "import numpy.random\ndraw = numpy.random.random",
        "import random\ndraw = random.Random().random",
        "import numpy.random\ndraw = numpy.random.default_rng().random",
    ],
)
def test_no_two_processes_share_random_numbers(run_with, library):
    if "numpy" in library:
        pytest.importorskip("numpy")
    values, _ = run_with(library, "lib.draw()")
    assert len(set(values)) == len(values)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "library", "value"),
    [
        (
            "os.environ['FILE'] = os.environ.get('mapreduce_task_partition', '')",
            "SEEN = os.environ['FILE']",
            "lib.SEEN == os.environ['FILE']",
        ),
        (
            "",
            "SEEN = os.getenv('mapreduce_task_partition')",
            "lib.SEEN == os.getenv('mapreduce_task_partition')",
        ),
        ("import glob; glob.escape = lambda _: True", "from glob import escape", "lib.escape('')"),
        (
            "",
            "import threading\nTHREAD = threading.Timer(60, int)\nTHREAD.daemon = True\nTHREAD.start()",
            "lib.THREAD.is_alive()",
        ),
        ("", "FILE = open(__file__, 'rb', 0)", "'line' not in dir() or lib.FILE.read(6) == b'import'"),
    ],
    ids=["variable of the job's", "variable of the task's", "patch", "thread", "open file"],
)
def test_a_library_that_a_fork_would_change_is_imported_anew(run_with, before, library, value):
    values, _ = run_with(library, value, before)
    assert set(values) == {True}
