"""--requirements, with wheels that are made here. tests/cluster/ sends real ones to workers."""

import sys
import zipfile

import pytest

from mrjob_lelb._mrjob.sim import LocalRunner
from tests.support import python38
from tests.user_support import error_of, rows_of, script, text_file

JOB = """
import greeting
class J(MRJob):
    def mapper(self, _, line):
        yield line, [greeting.TEXT, bool(__import__("importlib.util").util.find_spec("backport"))]
"""


def wheel(directory, name, source, tag="py3-none-any", requires=""):
    about = f"{name}-1.dist-info"
    with zipfile.ZipFile(directory / f"{name}-1-{tag}.whl", "w") as made:
        made.writestr(f"{name}.py", source)
        made.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{requires}")
        made.writestr(f"{about}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        made.writestr(f"{about}/RECORD", "")


@pytest.fixture
def given(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "the cache"))
    requirements = text_file(tmp_path / "requirements.txt", ["--no-index", f"-f {tmp_path}", "greeting"])
    yield script(tmp_path / "job" / "job.py", JOB), text_file(tmp_path / "in", ["a"]), requirements
    sys.modules.pop("greeting", None)


@pytest.mark.tools
def test_tasks_get_what_their_python_needs_and_a_changed_wheel_is_noticed(tmp_path, given):
    job, lines, requirements = given
    options = {"runner": "local", "requirements": requirements, "mrjob_args": ["--python-bin", python38()]}
    wheel(tmp_path, "backport", "")
    for text, environments in [("hello", 2), ("hello", 2), ("goodbye", 3)]:  # one is the driver's
        requires = 'Requires-Dist: backport; python_version < "3.9"\n'
        if environments == 3 or not (tmp_path / "the cache").exists():
            wheel(tmp_path, "greeting", f"TEXT = {text!r}", requires=requires)
        assert rows_of(job, lines, **options) == [f'"a"\t["{text}", true]']
        assert len(list((tmp_path / "the cache").glob("*/packages/*"))) == environments


@pytest.mark.tools
def test_as_an_archive_which_each_task_checks(tmp_path, given, monkeypatch):
    monkeypatch.setattr(LocalRunner, "runs_on_this_machine", False)
    job, lines, requirements = given
    wheel(tmp_path, "greeting", "TEXT = 'hello'")
    options = {"runner": "local", "requirements": requirements, "mrjob_args": ["--python-bin", python38()]}
    assert rows_of(job, lines, **options) == ['"a"\t["hello", false]']
    assert "run again with --target-python 3.8-" in error_of(job, lines, target_python="3.9", **options)


def test_a_package_with_no_wheel_for_the_workers_is_named(tmp_path, given):
    _, lines, requirements = given
    wheel(tmp_path, "greeting", "", tag="cp311-cp311-win_amd64")
    job = script(tmp_path / "plain.py", "class J(MRJob):\n    def mapper(self, _, line): yield 1, 1")
    said = error_of(job, lines, runner="local", requirements=requirements)
    assert "cannot get wheels for Python 3." in said and "greeting" in said
    assert "needs -r local" in error_of(job, lines, requirements=requirements)
    assert "no such file" in error_of(job, lines, runner="local", requirements=tmp_path / "absent")
