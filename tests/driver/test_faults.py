import contextlib
import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import JOBS, LELB, WORDNET, lelb, parts, refusal, wait_until, write


@contextlib.contextmanager
def paused(tmp_path, phase, *args, input=WORDNET):
    """A run that waits in `phase`. Yields the driver, and the process of one task."""
    for name in ("marks", "scratch"):
        (tmp_path / name).mkdir()
    command = [
        LELB,
        "run",
        JOBS / "pausing.py",
        input,
        "--pause-in",
        phase,
        "--marks",
        tmp_path / "marks",
        *args,
    ]
    environment = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment) as driver:
        try:
            mark = wait_until(lambda: next((tmp_path / "marks").glob("task@*"), None))
            yield driver, int(mark.name.rpartition("@")[2])
        finally:
            (tmp_path / "marks" / "go").touch()
    assert not list((tmp_path / "scratch").iterdir())


def names_in(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["inline", "local"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing(tmp_path, runner, number):
    more = ("-r", runner, "-o", tmp_path / "new" / "out", "--report", tmp_path / "report")
    with paused(tmp_path, "reduce", *more) as (driver, task):
        driver.send_signal(number)
        assert driver.communicate() == (b"", b"mrjob-lelb: interrupted\n")
        assert driver.returncode == 130
        assert not Path(f"/proc/{task}").exists()
    assert names_in(tmp_path) == ["marks", "report", "scratch"]
    assert json.loads((tmp_path / "report").read_text())["status"] == "interrupted"


@pytest.mark.slow
def test_a_killed_worker_fails_the_run_and_the_old_output_survives(tmp_path):
    lelb("sort", "-o", tmp_path / "out", stdin=b"old\n")
    with paused(tmp_path, "reduce", "-o", tmp_path / "out", "--overwrite") as (driver, task):
        os.kill(task, signal.SIGKILL)
        assert b"the reducer of step 1 was killed by SIGKILL" in driver.communicate()[1]
    assert driver.returncode == 1
    assert parts(tmp_path / "out") == b"old\n"
    assert names_in(tmp_path) == ["marks", "out", "scratch"]


def test_an_input_that_changes_during_the_run(tmp_path):
    file = write(tmp_path / "in", "a b\n")
    with paused(tmp_path, "map", input=file) as (driver, _):
        write(file, "c d\n")
        (tmp_path / "marks" / "go").touch()
        assert driver.communicate() == (
            b"",
            f"mrjob-lelb: {file}: the input changed during the run\n".encode(),
        )


def test_a_write_that_fails_publishes_nothing(tmp_path):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "File too large" in refusal("sort", WORDNET, "-o", tmp_path / "out", preexec_fn=small_files)
    assert not names_in(tmp_path)


def test_a_full_standard_output():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([LELB, "sort", WORDNET], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (
        1,
        b"mrjob-lelb: cannot write the results: No space left on device\n",
    )


def test_an_unreadable_or_missing_file(tmp_path):
    (tmp_path / "broken").symlink_to("nowhere")
    assert "broken: cannot read" in refusal("sort", tmp_path / "broken")
    assert "gone: no such file" in refusal("sort", tmp_path / "gone", "--report", tmp_path / "report")
    assert json.loads((tmp_path / "report").read_text())["status"] == "failed"


def test_an_existing_output_is_replaced_only_on_request(tmp_path):
    lelb("sort", "-o", tmp_path / "out", "--reducers", 3, stdin=b"old\n")
    assert "add --overwrite" in refusal("sort", WORDNET, "-o", tmp_path / "out")
    lelb("sort", "-o", tmp_path / "out", "--overwrite", stdin=b"new\n")
    assert names_in(tmp_path / "out") == ["_SUCCESS", "part-00000"]
    assert parts(tmp_path / "out") == b"new\n"


@pytest.mark.slow
def test_no_run_destroys_its_input_or_a_foreign_directory(tmp_path):
    lelb("sort", "-o", tmp_path / "out", stdin=b"old\n")
    (tmp_path / "link").symlink_to("out")
    thesis = write(tmp_path / "thesis", "mine")
    assert "this run's input" in refusal("sort", tmp_path / "link", "-o", tmp_path / "out", "--overwrite")
    assert "no job's output" in refusal("sort", WORDNET, "-o", tmp_path, "--overwrite")
    assert "no directory" in refusal("sort", WORDNET, "-o", thesis, "--overwrite")
    for args in (
        ("sort", thesis, "--report"),
        ("sort", thesis, "--save-plan"),
        ("sample", "sort", thesis, "-o"),
        ("plan", thesis, "-o"),
    ):
        assert "this run's input" in refusal(*args, thesis)
    assert (thesis.read_text(), parts(tmp_path / "out")) == ("mine", b"old\n")


def test_a_missing_hadoop_gets_one_line_that_names_the_fix(tmp_path):
    nothing = {"PATH": str(tmp_path)}
    assert "--hadoop-bin" in refusal("sort", WORDNET, "-r", "hadoop", env=nothing)
    assert "--hadoop-streaming-jar" in refusal(
        "sort", WORDNET, "-r", "hadoop", "--hadoop-bin", "/bin/false", env=nothing
    )


def test_a_missing_python_is_named():
    assert "cannot start /no/python" in refusal("sort", WORDNET, "-r", "local", "--python-bin", "/no/python")


def test_a_tiny_command_that_cannot_write_says_so_as_a_task_does(tmp_path):
    file = write(tmp_path / "in", b"line\n" * 8000)
    done = subprocess.run(
        ["sh", "-c", 'ulimit -f 20; exec "$@"', "sh", LELB, "sort", file], capture_output=True
    )
    assert (done.returncode, done.stdout) == (1, b"")
    assert done.stderr.count(b"\n") == 1 and b"too large" in done.stderr.lower()
