"""Our jobs and Hadoop's own on the test cluster, timed as whole commands."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass, field
from typing import Any, Sequence

from benchmarks import inputs
from benchmarks.backends.cluster import LELB, PLAIN_JAVA, Cluster
from benchmarks.measuring import ROUNDS, Run, Runs, digest, in_turn, require_same, timed

REPORT = inputs.DATA / "report.json"


@dataclass
class Job:
    """Calling it runs it once. It keeps each run's traffic and report."""

    cluster: Cluster
    command: Sequence[object]  # with OUT where the output directory goes
    sent: list[int] = field(default_factory=list)
    reports: list[dict[str, Any]] = field(default_factory=list)

    def __call__(self) -> Run:
        if self.sent:
            self.discard()
        before = self.cluster.bytes_sent()
        run = timed(self.cluster.command(*(self.output if arg == "OUT" else arg for arg in self.command)))
        self.sent.append(self.cluster.bytes_sent() - before)
        if self.command[0] == LELB:
            self.reports.append(json.loads(REPORT.read_text()))
        print(f"{run.seconds:.1f} s, {self.sent[-1] / 1e6:.1f} MB:", *self.command[1:], file=sys.stderr)
        return run._replace(peak=0)  # the client's memory says nothing of the job's

    @property
    def output(self) -> str:
        return f"/out-{id(self)}"

    def answer(self, ordered: bool) -> object:
        rows = self.cluster.cat(self.output).replace(b"\r\n", b"\n")  # TeraSort ends its lines so
        return digest([rows] if ordered else sorted(rows.splitlines(keepends=True)))

    def discard(self) -> None:
        self.cluster.remove(self.output)


def ours(cluster: Cluster, *args: object, pyarrow: bool = True) -> Job:
    python = sys.executable if pyarrow else f"{sys.executable} -S"
    return Job(
        cluster, [LELB, *args, "-r", "hadoop", "-o", "OUT", "--report", REPORT, "--python-bin", python]
    )


def javas(cluster: Cluster, example: str, source: str, *settings: str) -> Job:
    options = _options(cluster, *settings)
    return Job(
        cluster, ["hadoop", "jar", cluster.home / "hadoop-examples.jar", example, *options, source, "OUT"]
    )


def hashing_cat(cluster: Cluster, source: str) -> Job:
    streaming = ["hadoop", "jar", cluster.home / "hadoop-streaming.jar", *_options(cluster)]
    return Job(cluster, [*streaming, "-input", source, "-output", "OUT", "-mapper", "cat", "-reducer", "cat"])


def _options(cluster: Cluster, *settings: str) -> list[str]:
    usual = ["mapred.reduce.tasks=3", PLAIN_JAVA] if cluster.yarn else ["mapred.reduce.tasks=3"]
    return [arg for setting in (*usual, *settings) for arg in ("-D", setting)]


def race(jobs: dict[str, Job], ordered: bool, rate: str = "off", rounds: int = ROUNDS) -> Runs:
    """Run the jobs in turn on links of `rate`, and check that their last outputs agree."""
    cluster = next(iter(jobs.values())).cluster
    cluster.limit_links(rate)
    runs = in_turn(jobs, rounds)
    cluster.limit_links("off")
    require_same(", ".join(jobs), *(job.answer(ordered) for job in jobs.values()))
    for job in jobs.values():
        job.discard()
    return runs


def stored_words(cluster: Cluster, times: int = 10) -> str:
    """Written from the master, so that HDFS spreads the blocks."""
    file = inputs.words(times)
    cluster.run("hadoop", "fs", "-put", file, f"/{file.name}")
    return f"hdfs:///{file.name}"


def stored_lines(cluster: Cluster, megabytes: int = 300, clustered: bool = True) -> str:
    files = inputs.random_lines(megabytes, clustered)
    # Not in key order: a plan must find out which worker has which keys.
    return cluster.put([files[1], files[2], files[0]], f"/{files[0].parent.name}")
