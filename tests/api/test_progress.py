"""What a user sees while a slow reducer works, and what is on record if they give up."""

import json
import os
import pty
import re
import signal
import subprocess
import sys

import pytest

from tests.support import LELB, write

SLOW = """
    def mapper(self, _, line):
        yield line, 1
    def reducer(self, key, ones):
        import time
        while key.startswith("slow"):
            time.sleep(0.05)
        yield key, sum(ones)
"""
SLOW_AT_THE_END = """
    def mapper(self, _, line):
        import time
        if line == "slow":
            time.sleep(0.2)
        yield line, 1
"""
LOGGING_OFTEN = (
    sys.executable,
    "-c",
    "from mrjob_lelb._api import progress; progress.LOG_SECONDS = 0.2; import mrjob_lelb.__main__",
)


@pytest.fixture
def arguments(tmp_path, job):
    file = write(tmp_path / "in", "a\nb\nc\nslow\x1b[2J\n")
    return [
        "run",
        job(SLOW),
        file,
        "--reducers",
        "2",
        "--algorithm",
        "refined",
        "--report",
        tmp_path / "report",
    ]


def read_until(descriptor, pattern):
    said = b""
    while not re.search(pattern, said):
        more = os.read(descriptor, 4096)
        assert more, said
        said += more
    return said.decode(errors="replace")


@pytest.mark.slow
def test_a_terminal_shows_bars_and_the_slow_key(tmp_path, arguments):
    screen, terminal = pty.openpty()
    with subprocess.Popen([LELB, *arguments], stderr=terminal, env={**os.environ, "TERM": "xterm"}) as driver:
        os.close(terminal)
        try:
            said = read_until(screen, rb'(?s)1/2 tasks.*waiting for reducer \d \(\d+ s\), at key "slow')
        finally:
            driver.send_signal(signal.SIGINT)
    os.close(screen)
    assert re.search(r"map .*━.*100%", said)
    assert "\x1b[2J" not in said

    report = json.loads((tmp_path / "report").read_text())
    assert report["status"] == "interrupted"
    assert [task["finished"] for task in report["maps"]] == [True]
    assert sorted(task["finished"] for task in report["reducers"]) == [False, True]
    assert subprocess.run([LELB, "explain", tmp_path / "report"], capture_output=True).returncode == 0


@pytest.mark.slow
def test_a_log_gets_plain_lines(arguments):
    with subprocess.Popen([*LOGGING_OFTEN, *arguments], stderr=subprocess.PIPE) as driver:
        try:
            said = read_until(driver.stderr.fileno(), rb"0:\d\d reduce \d+%, 1/2 tasks.*at key .*\n")
        finally:
            driver.send_signal(signal.SIGINT)
    assert said.replace("\n", "").isprintable()


@pytest.mark.slow
def test_the_time_left_follows_the_slow_rows_and_not_the_bytes(tmp_path, job):
    file = write(tmp_path / "in", f"{'quick' * 20}\n" * 20_000 + "slow\n" * 1000)
    command = [*LOGGING_OFTEN, "run", job(SLOW_AT_THE_END), file, "--workers", "2", "-o", tmp_path / "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as driver:
        try:
            said = read_until(driver.stderr.fileno(), rb"map, with \d+ slices.* [1-9]:\d\d left")
        finally:
            driver.send_signal(signal.SIGINT)
    assert re.search(r"handed back (9\d|100)%", said)  # of the bytes
