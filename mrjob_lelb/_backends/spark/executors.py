"""Waiting for the executors, whose hosts are the plan's nodes."""

from __future__ import annotations

import contextlib
import socket
import time
from typing import Callable

from mrjob_lelb._backends.backend import Topology
from mrjob_lelb._backends.hadoop.binding import short_host
from mrjob_lelb._backends.spark.connection import Connection

_STRAGGLER_SECONDS = 30  # as long as Spark waits, where it knows how many will come


def await_executors(connection: Connection, progress: Callable[[str], None]) -> list[tuple[str, int]]:
    """Return each one's host and slots.

    On YARN and Kubernetes Spark has waited already. A standalone master gives what it has, and there the
    log tells how many to expect. Like any application, this one waits for as long as it gets none.
    """
    deadline = None
    while True:
        executors = connection.call("executors")
        if executors:
            deadline = deadline or time.monotonic() + _STRAGGLER_SECONDS
            if len(executors) >= connection.submit.granted or time.monotonic() > deadline:
                return list(executors)
        progress(f"waiting for executors: {len(executors)} so far")
        time.sleep(0.1)


def topology_of(executors: list[tuple[str, int]], on_this_machine: bool) -> tuple[Topology, dict[str, str]]:
    """The nodes as HDFS and the tasks name them, and Spark's name for each."""
    known_as = {socket.gethostname() if on_this_machine else _name_of(host): host for host, _ in executors}
    full_names = {short_host(name): "localhost" if on_this_machine else name for name in sorted(known_as)}
    slots = sum(slots for _, slots in executors)
    topology = Topology(list(full_names), slots, slots, full_names=full_names, quick_tasks=True)
    return topology, {short_host(name): host for name, host in known_as.items()}


def _name_of(host: str) -> str:
    """A standalone worker goes by its address, unless it is told a name."""
    if host.replace(".", "").isdigit():
        with contextlib.suppress(OSError):
            return socket.gethostbyaddr(host)[0]
    return host
