"""Waiting for the executors, whose hosts are the plan's nodes."""

from __future__ import annotations

import contextlib
import socket
import time
from typing import Callable

from mrjob_lelb._backends.backend import Topology
from mrjob_lelb._backends.hadoop.binding import short_host
from mrjob_lelb._backends.spark.connection import Connection

Executors = list[tuple[str, int]]  # each one's host, and how many tasks it runs at once

_LEAST_LULL_SECONDS, _MOST_LULL_SECONDS = 2, 30


def await_executors(connection: Connection, progress: Callable[[str], None]) -> Executors:
    """Like any application, this one waits for as long as it gets none.

    On YARN and Kubernetes Spark has waited already. A standalone master gives what it has free, and tells
    only what it has in all. Its executors start together, so after a lull no more are expected.
    """
    expected, began = connection.call("expected_slots"), time.monotonic()
    known, deadline = 0, float("inf")
    while True:
        executors, now = connection.call("executors"), time.monotonic()
        if len(executors) > known:
            lull = min(max((now - began) / 2, _LEAST_LULL_SECONDS), _MOST_LULL_SECONDS)
            known, deadline = len(executors), now + lull
        if executors and (sum(slots for _, slots in executors) >= expected or now > deadline):
            return list(executors)
        progress(f"waiting for executors: {len(executors)} so far")
        time.sleep(0.1)


def topology_of(
    executors: Executors, most_slots: int, on_this_machine: bool
) -> tuple[Topology, dict[str, str]]:
    """The nodes as HDFS and the tasks name them, and Spark's name for each."""
    known_as = {socket.gethostname() if on_this_machine else _name_of(host): host for host, _ in executors}
    full_names = {short_host(name): "localhost" if on_this_machine else name for name in sorted(known_as)}
    slots = sum(slots for _, slots in executors)
    spare = max(most_slots - slots, 0)
    topology = Topology(
        list(full_names), slots, slots, full_names=full_names, quick_tasks=True, spare_slots=spare
    )
    return topology, {short_host(name): host for name, host in known_as.items()}


def _name_of(host: str) -> str:
    """A standalone worker goes by its address, unless it is told a name."""
    if host.replace(".", "").isdigit():
        with contextlib.suppress(OSError):
            return socket.gethostbyaddr(host)[0]
    return host
