"""A main block that starts the job sets every task up. One that drives it never runs in a task."""

import subprocess
import sys

import pytest

from tests.support import lelb
from tests.user_support import error_of, ran, script, text_file

JOB = """
import launcher, mrjob_lelb
FACTOR = 1
class Job(mrjob_lelb.LELBJob):
    MORE = 1
    def mapper(self, _, line):
        yield line, 2 * FACTOR * self.MORE
def main(cls):
    global FACTOR
    FACTOR = 10
    open(os.path.dirname(os.path.realpath(__file__)) + "/log", "a").write("x")
    {action}
if __name__ == "__main__":
    main(Job)
"""
LAUNCHER = """
def start(cls):
    cls.run()
def drive(cls):
    cls(sys.argv[1:]).run_job()
"""


def written(tmp_path, action, source=JOB):
    script(tmp_path / "launcher.py", LAUNCHER)
    return script(tmp_path / "job.py", source.format(action=action)), text_file(tmp_path / "in", "a")


def python(*args, **how):
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, check=True, **how)


@pytest.mark.slow
@pytest.mark.parametrize("action", ["cls.run()", "launcher.start(cls)", "getattr(cls(), 'execute')()"])
def test_however_it_starts_the_job(tmp_path, action):
    job, lines = written(tmp_path, action)
    assert ran(job, lines)[0] == ['"a"\t20']
    adopted = python(job, lines, "-r", "local")
    assert adopted.stdout == '"a"\t20\n'
    assert "main block" not in adopted.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "runs"),
    [
        ("with cls([]).make_runner() as it: it.run()", 0),
        ("mrjob_lelb.run(cls, 'in')", 0),
        ("launcher.drive(cls)", 1),
        ("cls(['other-input']).execute()", 1),
    ],
)
def test_one_that_drives_it_is_kept_from_tasks_and_told_of(tmp_path, action, runs):
    log = text_file(tmp_path / "log", [])
    rows, result = ran(*written(tmp_path, action))
    assert rows == ['"a"\t2']
    assert "miss what it does with FACTOR" in result.summary
    assert log.read_text() == "x" * runs


@pytest.mark.slow
def test_one_that_starts_it_only_in_a_task(tmp_path):
    job, lines = written(tmp_path, "Job.run() if '--mapper' in sys.argv else launcher.drive(cls)")
    assert ran(job, lines)[0] == ['"a"\t20']
    assert python(job, lines).stdout == '"a"\t20\n'


def test_one_that_fails_stops_the_run_only_if_it_might_have_started_the_job(tmp_path):
    assert "IndexError" in error_of(*written(tmp_path, "sys.argv[9]; cls.run()"))
    assert "the script failed (IndexError" in ran(*written(tmp_path, "sys.argv[9]"))[1].summary


def test_one_that_does_something_else_takes_none_of_the_input(tmp_path):
    assert lelb("run", written(tmp_path, "print(sys.stdin.read())")[0], stdin=b"a\n").stdout == b'"a"\t2\n'


def test_a_driver_that_sets_its_class_up_under_another_name(tmp_path):
    source = JOB.replace("FACTOR = 10", "cls.MORE = 10").replace("global FACTOR", "")
    assert python(*written(tmp_path, "launcher.drive(cls)", source)).stdout == '"a"\t20\n'
    assert (tmp_path / "log").read_text() == "x"


def test_the_main_block_of_an_imported_class_is_not_guessed_at(tmp_path):
    written(tmp_path, "launcher.start(cls)")
    said = python("-c", "import job, mrjob_lelb; print(mrjob_lelb.run(job.Job, 'in').summary)", cwd=tmp_path)
    assert "miss what it does with FACTOR" in said.stdout
    assert not (tmp_path / "log").exists()


def test_a_job_that_is_composed_of_others_takes_our_options(tmp_path):
    source = """
    class First(MRJob):
        def configure_args(self):
            super().configure_args()
            self.add_passthru_arg("--times", type=int, default=1)
        def mapper(self, _, line):
            yield line, self.options.times
    class Second(First):
        def steps(self):
            return [MRStep(reducer=lambda key, numbers: [(key, sum(numbers))])]
    class Both(First, __import__("mrjob_lelb").LELBJob):
        def steps(self):
            return First().steps() + Second().steps()
    if __name__ == "__main__":
        Both.run()
    """
    job, lines = script(tmp_path / "job.py", source), text_file(tmp_path / "in", "aa")
    args = [str(lines), "--reducers", "2", "--no-overlap", "--times", "3", "--maps=2"]
    assert lelb("run", job, *args).stdout == b'"a"\t6\n'
    assert python(job, *args, "--worker", "1").stdout == '"a"\t6\n'
