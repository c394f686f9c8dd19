"""The driver's one long-lived JVM, and what it learns from it about the cluster."""

from __future__ import annotations

import math
import os
import re
import socket
import subprocess
from typing import Iterator, Mapping, Sequence

from mrjob_lelb._backends.backend import Topology
from mrjob_lelb._backends.hadoop.binding import short_host
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.formats.lines import first_byte
from mrjob_lelb._io.hadoop_files import HadoopFiles, framed

JAR = os.path.join(os.path.dirname(os.path.abspath(__file__)), "shim.jar")
_DEFAULT_CONTAINER_MB = 1024


class Shim:
    """The JVM that serves Hadoop's files, settings and nodes to the driver."""

    def __init__(self, hadoop: Sequence[str], generic_args: Sequence[str], log: str) -> None:
        with open(log, "wb") as stderr:
            # In a session of its own: after Ctrl-C it must live on, to kill the job and clean up.
            self._process = subprocess.Popen(
                [*hadoop, "jar", JAR, "lelb.Server", *generic_args],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
            )
        self._log = log
        self.files = HadoopFiles("")

    def connect(self) -> None:
        for line in self._process.stdout or ():
            if line.startswith(b"lelb.files="):
                self.files = HadoopFiles(line.decode().strip().partition("=")[2])
                self.version = self.files.ask("version")[0]
                return
        with open(self._log, errors="replace") as log:
            said = [line.strip() for line in log if not line.startswith("\t")]
        raise LELBError(
            f"`hadoop jar` does not work: {said[-1] if said else 'it printed nothing'}; check --hadoop-bin"
        )

    def close(self) -> None:
        self._process.communicate()

    def setting(self, name: str) -> str:
        return self.files.ask("setting", name)[0].strip()

    @property
    def framework(self) -> str:
        """`yarn`, `local`, or `classic` for a JobTracker."""
        return self.setting("mapreduce.framework.name") or (
            "local" if self.setting("mapred.job.tracker") == "local" else "classic"
        )

    def topology(self) -> tuple[Topology, dict[str, str]]:
        """The cluster, and each host's name as its scheduler knows it."""
        try:
            names, maps, reducers = self._slots()
        except OSError as error:
            raise LELBError(f"cannot reach the cluster's scheduler: {cause_of(error)}") from None
        if not names:
            raise LELBError("the cluster has no live workers")
        full_names = {short_host(name): name for name in sorted(names)}
        return Topology(list(full_names), maps, reducers, self.framework == "yarn"), full_names

    def blocks(self, path: str) -> Iterator[tuple[int, int, list[str]]]:
        fields = iter(self.files.ask("locate", path))
        for offset, length, hosts in zip(fields, fields, fields):
            yield (
                int(offset),
                int(offset) + int(length),
                [short_host(host) for host in hosts[1:-1].split(", ")],
            )

    def _slots(self) -> tuple[list[str], int, int]:
        if self.framework == "local":
            return [socket.gethostname()], 1, 1
        if self.framework != "yarn":
            maps, reducers, *trackers = self.files.ask("trackers")
            return [re.sub(r"^tracker_|:.*", "", name) for name in trackers], int(maps), int(reducers)
        nodes = self.files.ask("nodes")
        task = max(self._container("mapreduce.map.memory.mb"), self._container("mapreduce.reduce.memory.mb"))
        master = self._container("yarn.app.mapreduce.am.resource.mb")
        free = sorted(map(int, nodes[1::2]))
        slots = sum(size // task for size in free[:-1]) + sum(
            max(size - master, 0) // task for size in free[-1:]
        )
        return nodes[::2], slots, slots

    def _container(self, name: str) -> int:
        asked = int(self.setting(name) or 0)
        step = int(self.setting("yarn.scheduler.minimum-allocation-mb") or _DEFAULT_CONTAINER_MB)
        return math.ceil((asked if asked > 0 else _DEFAULT_CONTAINER_MB) / step) * step


def splits_file(spec: Spec, full_names: Mapping[str, str]) -> bytes:
    """The splits, as the shim's input format reads them."""
    framed_splits = [framed(len(spec.splits))]
    for number, split in enumerate(spec.splits):
        fields: list[str | int] = [number, full_names[spec.hosts[split.node]], split.size]
        for span in split.spans:
            source = spec.sources[span.source]
            start = first_byte(source, span)
            fields += [
                source.path,
                start,
                span.end,
                "raw" if source.compression else "line" if start == span.start else "next line",
            ]
        framed_splits.append(framed(*fields))
    return b"".join(framed_splits)
