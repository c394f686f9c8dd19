"""Late binding, for Hadoop before YARN: match the plan's reducers to wherever Hadoop started its own.

Reducers start with the maps and announce their hosts. The first map to have heard enough of them, or to have
waited long enough, publishes a match by a rename that only one can win. Every map then routes by it.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections import defaultdict
from typing import Iterable, Sequence

from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import Files, read_file, write_file

DEADLINE_SECONDS = 20
_POLL_SECONDS = 0.2


def short_host(name: str) -> str:
    """HDFS, the schedulers and the workers do not agree on whether a name has its domain."""
    return name if name.replace(".", "").isdigit() else name.partition(".")[0].lower()


def bind(spec: Spec, files: Files) -> list[int]:
    """Hadoop's number for each of the plan's reducers. Every map attempt gets the same answer."""
    reducers = len(spec.plan.reducers)
    if not spec.placement:
        return list(range(reducers))
    published = f"{spec.job_dir}/binding"
    deadline = time.monotonic() + spec.placement["deadline"]
    while not files.stat(published):
        hosts = announced_hosts(
            (entry.name for entry in files.children(f"{spec.job_dir}/announced")), reducers
        )
        if len(hosts) < spec.placement["expected"] and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            continue
        tasks = match([spec.host_of(reducer) for reducer in range(reducers)], hosts)
        proposal = f"{published}.{os.urandom(8).hex()}"
        write_file(files, proposal, json.dumps({"tasks": tasks, "announced": len(hosts)}).encode())
        with contextlib.suppress(OSError):  # another map was first, and its binding stands
            files.rename(proposal, published)
        break
    winner: list[int] = json.loads(read_file(files, published))["tasks"]
    return winner


def announced_hosts(announcements: Iterable[str], reducers: int) -> dict[int, str]:
    """Where each reducer runs, from names of the form number@attempt@host."""
    attempts: dict[tuple[int, int], set[str]] = defaultdict(set)
    for announcement in announcements:
        number, attempt, host = announcement.split("@")
        attempts[int(number), int(attempt)].add(short_host(host))
    # Hadoop 0.20 runs a job's setup and cleanup under numbers past the last reducer's, and a dead
    # attempt's cleanup under that attempt's own id. Of the rest, the latest attempt counts.
    return {
        number: min(hosts)
        for (number, _), hosts in sorted(attempts.items())
        if number < reducers and len(hosts) == 1
    }


def match(wanted: Sequence[str], hosts: dict[int, str]) -> list[int]:
    """A permutation that gives as many of the plan's reducers as possible a task on their host."""
    free: dict[str, list[int]] = defaultdict(list)
    for task, host in sorted(hosts.items(), reverse=True):
        free[host].append(task)
    placed = [free[host].pop() if free[host] else None for host in wanted]
    others = iter(sorted(set(range(len(wanted))).difference(placed)))
    return [next(others) if task is None else task for task in placed]
