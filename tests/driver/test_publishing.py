"""Publishing: who may read the output, what a kill leaves, and what the exit code says."""

import io
import json
import os
import signal
import stat
import subprocess
import sys
import tempfile

import pytest

import mrjob_lelb
from mrjob_lelb import LELBError, Options
from mrjob_lelb._driver.output.stage import Place
from mrjob_lelb._io.files import LocalFiles
from tests.support import LELB, lelb, parts, write

# The command, with a signal to itself just after the rename whose new name ends so.
SIGNALLED = """
import os, sys
from mrjob_lelb._cli import main
number, ending, rename = int(sys.argv.pop(1)), sys.argv.pop(1), os.rename
def signalling(old, new):
    rename(old, new)
    if new.endswith(ending):
        os.kill(os.getpid(), number)
os.rename = signalling
main()
"""


def sort(tmp_path, content, **options):
    return mrjob_lelb.sort(write(tmp_path / "in", content), options=Options(**options), stdout=io.BytesIO())


def signalled(tmp_path, number, ending, *args):
    command = [sys.executable, "-c", SIGNALLED, str(int(number)), ending, "sort", "-q", *map(str, args)]
    environment = {**os.environ, "TMPDIR": tempfile.mkdtemp(dir=tmp_path.parent)}
    return subprocess.run(command, input=b"new\n", env=environment).returncode


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def names_in(directory):
    return sorted(os.listdir(directory))


def test_an_empty_directory_is_taken_and_modes_are_kept(tmp_path):
    out = tmp_path / tempfile.mkdtemp(dir=tmp_path)
    sort(tmp_path, "old\n", output=str(out))
    assert (mode_of(out), parts(out)) == (0o700, b"old\n")
    out.chmod(0o750)
    sort(tmp_path, "new\n", output=str(out), overwrite=True)
    assert (mode_of(out), parts(out)) == (0o750, b"new\n")


def test_the_stage_is_private_and_a_new_output_is_not(tmp_path, job):
    script = job(f"""
        def mapper(self, _, line):
            (stage,) = [name for name in os.listdir({str(tmp_path)!r}) if name.startswith('.out.')]
            yield None, oct(os.stat(os.path.join({str(tmp_path)!r}, stage)).st_mode)[-3:]
    """)
    mrjob_lelb.run(script, write(tmp_path / "in", "a\n"), options=Options(output=f"{tmp_path}/out"))
    (tmp_path / "usual").mkdir()
    assert (parts(tmp_path / "out"), mode_of(tmp_path / "out")) == (
        b'null\t"700"\n',
        mode_of(tmp_path / "usual"),
    )


def test_a_file_is_replaced_only_on_request_and_never_by_its_own_run(tmp_path):
    file = write(tmp_path / "out", "old\n")
    file.chmod(0o600)
    with pytest.raises(LELBError, match="add --overwrite"):
        sort(tmp_path, "new\n", output_file=str(file))
    with pytest.raises(LELBError, match="this run's input"):
        sort(tmp_path, "b\na\n", output_file=f"{tmp_path}/in", overwrite=True)
    with open(file, "a") as log:
        command = [LELB, "sort", tmp_path / "in", "--output-file", file, "--overwrite"]
        assert subprocess.run(command, stderr=log).returncode == 1
    assert file.read_text() == f"old\nmrjob-lelb: {file}: not written, since it is this run's log\n"
    sort(tmp_path, "new\n", output_file=str(file), overwrite=True)
    assert (file.read_text(), mode_of(file), names_in(tmp_path)) == ("new\n", 0o600, ["in", "out"])


def test_the_next_run_repairs_a_kill_between_the_renames(tmp_path):
    out = tmp_path / "out"
    sort(tmp_path, "old\n", output=str(out))
    assert signalled(tmp_path, signal.SIGKILL, "/old", "-o", out, "--overwrite") == -signal.SIGKILL
    assert not out.exists()
    with pytest.raises(LELBError, match="add --overwrite"):
        sort(tmp_path, "newer\n", output=str(out))
    assert (parts(out), names_in(out), names_in(tmp_path)) == (
        b"old\n",
        ["_SUCCESS", "part-00000"],
        ["in", "out"],
    )


def test_a_kill_after_both_renames_brings_nothing_back(tmp_path):
    out = tmp_path / "out"
    sort(tmp_path, "old\n", output=str(out))
    signalled(tmp_path, signal.SIGKILL, "/out", "-o", out, "--overwrite")
    out.rename(tmp_path / "kept")
    sort(tmp_path, "newer\n", output=str(out))
    assert (parts(tmp_path / "kept"), parts(out), names_in(tmp_path)) == (
        b"new\n",
        b"newer\n",
        ["in", "kept", "out"],
    )


def test_the_stage_of_a_living_run_is_left_alone(tmp_path):
    living = Place(LocalFiles(), f"{tmp_path}/out")
    living.make_stage()
    sort(tmp_path, "a\n", output=f"{tmp_path}/out")
    assert os.path.isdir(living.stage)
    living.discard()


def test_an_interrupt_after_the_rename_is_too_late(tmp_path):
    assert (
        signalled(tmp_path, signal.SIGINT, "/out", "-o", tmp_path / "out", "--report", tmp_path / "report")
        == 0
    )
    report = json.loads((tmp_path / "report").read_text())
    assert (report["status"], report["published"], parts(tmp_path / "out")) == ("succeeded", True, b"new\n")


def test_a_failing_stdout_publishes_nothing(tmp_path):
    both = {"output": f"{tmp_path}/out", "mrjob_args": ["--cat-output"], "report": f"{tmp_path}/report"}
    with open("/dev/full", "wb", buffering=0) as full, pytest.raises(LELBError, match="No space left"):
        mrjob_lelb.sort(write(tmp_path / "in", "a\n"), options=Options(**both), stdout=full)
    assert names_in(tmp_path) == ["in", "report"]
    assert json.loads((tmp_path / "report").read_text())["published"] is False


def test_a_failing_report_does_not_deny_the_output(tmp_path):
    done = lelb("sort", "-q", "-o", tmp_path / "out", "--report", "/dev/full", stdin=b"a\n")
    assert b"the output was published, but /dev/full" in done.stderr
    assert parts(tmp_path / "out") == b"a\n"
