"""Standard output and error, and the files that a run writes beside its result."""

import io
import json
import os
import signal
import subprocess
import sys

import pytest

import mrjob_lelb
from tests.support import JOBS, LELB, WORDNET, gnu_sort, lelb, refusal, wait_until, write

UNBUFFERED = {**os.environ, "PYTHONUNBUFFERED": "1"}


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["inline", "local"])
def test_a_write_that_is_stopped_and_continued_loses_no_row(runner):
    def state():
        with open(f"/proc/{driver.pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0]

    command = [LELB, "sort", WORDNET, "-q", "-r", runner]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=UNBUFFERED, bufsize=0) as driver:
        first = driver.stdout.read(1)  # so the driver is in a write that the pipe cannot hold
        driver.send_signal(signal.SIGSTOP)
        wait_until(lambda: state() == "T")
        driver.send_signal(signal.SIGCONT)
        assert first + driver.stdout.read() == gnu_sort(WORDNET)
    assert driver.returncode == 0


def test_a_stream_that_fills_up_fails_the_run():
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with open(reading), open(writing) as pipe:
        done = subprocess.run([LELB, "sort", WORDNET], stdout=pipe, stderr=subprocess.PIPE, env=UNBUFFERED)
    assert done.returncode == 1
    assert b"cannot write the results" in done.stderr


@pytest.mark.parametrize("runner", ["inline", "local"])
def test_a_stdout_with_no_buffer_gets_the_rows(tmp_path, monkeypatch, runner):
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    mrjob_lelb.wordcount(write(tmp_path / "in", "é b é\n"), options=mrjob_lelb.Options(runner=runner))
    assert sys.stdout.getvalue() == "b\t1\né\t2\n"


@pytest.mark.parametrize("name", ["/dev/stderr", "/dev/fd/2"])
def test_a_report_on_stderr_is_added_to_the_log(tmp_path, name):
    log = write(tmp_path / "log", "earlier\n")
    with log.open("ab") as stderr:
        command = [LELB, "sort", "-q", "--report", name]
        subprocess.run(command, input=b"a\n", stdout=subprocess.DEVNULL, stderr=stderr, check=True)
    earlier, report = log.read_text().split("\n", 1)
    assert (earlier, json.loads(report)["status"]) == ("earlier", "succeeded")


@pytest.mark.parametrize(("stream", "mode"), [("stdin", "rb"), ("stdout", "ab"), ("stderr", "ab")])
def test_no_file_behind_a_standard_stream_is_replaced(tmp_path, stream, mode):
    file = write(tmp_path / "file", "earlier\n")
    with file.open(mode) as opened:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        done = subprocess.run([LELB, "sort", "--report", file], **{**streams, stream: opened})
    assert done.returncode == 1
    assert file.read_text().startswith("earlier\n")


@pytest.mark.parametrize("victim", ["ignored.txt", "splitting.py", "frequencies.py"])
@pytest.mark.parametrize("written", ["report", "save_plan"])
def test_no_file_of_the_job_is_replaced(tmp_path, victim, written):
    for name in ("ignored.txt", "splitting.py", "frequencies.py"):
        write(tmp_path / name, (JOBS / name).read_bytes())
    options = mrjob_lelb.Options(**{written: str(tmp_path / victim)})
    with pytest.raises(mrjob_lelb.LELBError, match="this run's input"):
        mrjob_lelb.run(tmp_path / "frequencies.py", WORDNET, options=options)
    assert (tmp_path / victim).read_bytes() == (JOBS / victim).read_bytes()


def test_an_input_in_braces_is_not_replaced(tmp_path):
    kept = write(tmp_path / "a.txt", "mine\n")
    write(tmp_path / "b.txt", "yours\n")
    assert "this run's input" in refusal("sort", tmp_path / "{a,b}.txt", "--report", kept)
    assert kept.read_text() == "mine\n"


def test_options_take_paths_and_refuse_text_for_a_number(tmp_path):
    options = mrjob_lelb.Options(output=tmp_path / "out", report=tmp_path / "report")
    mrjob_lelb.sort(write(tmp_path / "in", "b\na\n"), options=options)
    assert (tmp_path / "out" / "part-00000").read_text() == "a\nb\n"
    with pytest.raises(mrjob_lelb.LELBError, match="memory='1G': give a number"):
        mrjob_lelb.Options(memory="1G")


def test_two_flags_cannot_write_one_file(tmp_path):
    twice = ("--report", tmp_path / "x", "--save-plan", tmp_path / "x")
    assert "cannot both write it" in refusal("sort", WORDNET, *twice, code=2)


def test_a_replaced_report_stays_private(tmp_path):
    report = write(tmp_path / "report", "")
    report.chmod(0o600)
    lelb("sort", "--report", report, stdin=b"a\n")
    assert report.stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_control_characters_never_reach_the_terminal(tmp_path, job):
    noisy = job(
        """
        def mapper(self, _, line):
            self.increment_counter("\\x1b[2J", "\\x9b1m")
            yield line, 1
        def reducer(self, key, ones):
            yield 1 / (key != "boom\\x07"), None
        """
    )
    renamed = noisy.rename(tmp_path / "\x1b]0;title\x07.py")
    said = lelb("run", renamed, stdin=b"a\n").stderr
    said += lelb("run", renamed, write(tmp_path / "\x1b[1m", "boom\x07\n"), code=1).stderr
    said += lelb("sort", tmp_path / "\x1b[5m", code=1).stderr
    assert said.decode().replace("\n", "").isprintable()
