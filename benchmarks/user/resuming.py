"""A one-step job of a minute is killed at three quarters, and run again: how much of its work is done twice.

Half of each row's time is in the mapper and half in the reducer, so the kill comes while reducing.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Sequence

from benchmarks.backends.cluster import LELB, Cluster, running
from benchmarks.backends.spark_cluster import MASTER, spark_on
from benchmarks.measuring import require_same, row, table, verdict

JOB = Path(__file__).with_name("logged_waits.py")
SECONDS, CALL_SECONDS = 60, 0.25
KILLED_AT, TARGET = 0.75, 0.20

Kill = Callable[["subprocess.Popen[bytes]"], None]


def on_one_machine() -> None:
    heading()
    measure("one machine", 8, lambda *args: list(map(str, args)), ["--workers", "8"], subprocess.Popen.kill)


def on_clusters() -> None:
    """Both at once: Spark's workers are not YARN's, and nearly all the time is spent asleep."""
    heading()
    with running("3.4.2") as hadoop, spark_on(hadoop) as spark, ThreadPoolExecutor() as together:
        on_yarn = (
            "Hadoop 3.4.2",
            8,
            hadoop.command,
            ["-r", "hadoop"],
            lambda _: kill_yarn_application(hadoop),
        )
        on_spark = (
            "Spark",
            3,
            spark.command,
            ["-r", "spark", "--spark-master", MASTER],
            kill_spark_application,
        )
        list(together.map(lambda case: measure(*case), [on_yarn, on_spark]))


def heading() -> None:
    table("runner", "calls", "before the kill", "done twice", "target")


def measure(
    runner: str, workers: int, command: Callable[..., list[str]], args: Sequence[str], kill: Kill
) -> None:
    calls = int(SECONDS * workers / CALL_SECONDS)
    with tempfile.TemporaryDirectory() as directory:
        rows, log = Path(directory, "rows"), Path(directory, "log")
        rows.write_text("".join(f"{number}\n" for number in range(calls // 2)))
        log.touch()
        os.chmod(directory, 0o755)
        line = command(
            *(
                LELB,
                "run",
                JOB,
                rows,
                *args,
                "--python-bin",
                sys.executable,
                "--checkpoint",
                f"{directory}/kept",
            ),
            *("--", "--log", log, "--seconds", CALL_SECONDS),
        )

        def calls_made() -> int:
            return log.read_bytes().count(b"\n")

        first = subprocess.Popen(line, stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL)
        while calls_made() < KILLED_AT * calls and first.poll() is None:
            time.sleep(0.1)
        kill(first)
        if not first.wait():
            raise RuntimeError(f"{runner}: the job ended before it was killed")
        before = calls_made()
        printed = subprocess.run(line, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, check=True).stdout
        due = sorted(b"%d\t%d" % (number, number * number) for number in range(calls // 2))
        require_same(f"the resumed job on {runner}", sorted(printed.splitlines()), due)
        twice = calls_made() / calls - 1
    row(runner, calls, f"{before / calls:.0%}", f"{twice:.1%}", verdict(twice, TARGET))


def kill_yarn_application(cluster: Cluster) -> None:
    """By the id in its master's arguments, since a client that lists the applications is slow to start."""
    arguments = Path(f"/proc/{cluster.application_master()[1]}/cmdline").read_text()
    number = arguments.partition("application_")[2].partition("/")[0]
    cluster.run(
        "hadoop",
        "org.apache.hadoop.yarn.client.cli.ApplicationCLI",
        "application",
        "-kill",
        f"application_{number}",
    )


def kill_spark_application(driver: subprocess.Popen[bytes]) -> None:
    import psutil

    for process in psutil.Process(driver.pid).children(recursive=True):
        if "org.apache.spark.deploy.SparkSubmit" in process.cmdline():
            os.kill(process.pid, signal.SIGKILL)
