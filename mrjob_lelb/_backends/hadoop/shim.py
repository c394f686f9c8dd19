"""The driver's one long-lived JVM, and what it learns from it about the cluster."""

from __future__ import annotations

import math
import os
import re
import socket
import subprocess
from functools import cached_property
from typing import Mapping, Sequence

from mrjob_lelb._backends.backend import Topology
from mrjob_lelb._backends.hadoop.binding import short_host
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._io.hadoop_files import HadoopFiles

JAR = os.path.join(os.path.dirname(os.path.abspath(__file__)), "shim.jar")
_PATIENCE = "yarn.resourcemanager.connect.max-wait.ms"


class Shim:
    """The JVM that serves Hadoop's files, settings and nodes to the driver."""

    def __init__(
        self, hadoop: Sequence[str], generic_args: Sequence[str], environment: Mapping[str, str], log: str
    ) -> None:
        with open(log, "wb") as stderr:
            # In a session of its own: after Ctrl-C it must live on, to kill the job and clean up.
            self._process = subprocess.Popen(
                [*hadoop, "jar", JAR, "lelb.Server", *generic_args],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env={**os.environ, **environment},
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

    def set(self, name: str, value: str) -> None:
        self.files.ask("set", name, value)

    @cached_property
    def framework(self) -> str:
        """`yarn`, `local`, or `classic` for a JobTracker."""
        return self.setting("mapreduce.framework.name") or (
            "local" if self.setting("mapred.job.tracker") == "local" else "classic"
        )

    def topology(self, container_mb: int, racks: dict[str, str]) -> Topology:
        """The cluster as it is when idle. What is free changes too fast to plan by. YARN adds to `racks`."""
        try:
            names, maps, reducers = self._slots(container_mb, racks)
        except OSError as error:
            raise LELBError(f"cannot reach the cluster's scheduler: {cause_of(error)}") from None
        if not names:
            raise LELBError("the cluster has no live workers")
        full_names = {short_host(name): name for name in sorted(names)}
        master_mb = int(self.setting("yarn.app.mapreduce.am.resource.mb") or 0) * (self.framework == "yarn")
        master = math.ceil(master_mb / container_mb)
        return Topology(
            list(full_names), maps, reducers, racks=racks, full_names=full_names, master_slots=master
        )

    def scheduler_name(self) -> str:
        if self.framework != "yarn":
            return f"the JobTracker at {self.setting('mapred.job.tracker')}"
        names = [
            f"hostname.{each.strip()}" for each in self.setting("yarn.resourcemanager.ha.rm-ids").split(",")
        ]
        places = [self.setting(f"yarn.resourcemanager.{name}") for name in names]
        place = " or ".join(filter(None, places)) or self.setting("yarn.resourcemanager.address")
        minutes = int(self.setting(_PATIENCE) or 900_000) / 60_000
        return f"the ResourceManager at {place}; Hadoop tries for {minutes:.2g} minutes ({_PATIENCE})"

    def is_plain(self, root: str) -> bool:
        """Whether a file system is local, or an HDFS whose NameNode tells of no encryption."""
        return root.startswith("file:") or (
            root.startswith("hdfs:")
            and "{host}" not in root
            and self.files.ask("encrypts", root) == ["false"]
        )

    def renames_atomically(self, directory: str) -> bool:
        """Whether a rename refuses a name that is taken. Under ViewFs, the file system behind it decides."""
        return self.files.ask("resolve", directory)[0].startswith(("hdfs:", "webhdfs:", "swebhdfs:"))

    def kill(self, job: str) -> None:
        self.files.ask("kill", job)

    def fatal_attempts(self, job: str) -> dict[str, str]:
        """What the JobTracker says of each attempt after which it gave its task up."""
        fields = self.files.ask("failures", job)
        return dict(zip(fields[::2], fields[1::2]))

    def _slots(self, container_mb: int, racks: dict[str, str]) -> tuple[list[str], int, int]:
        if self.framework == "local":
            return [socket.gethostname()], 1, 1
        if self.framework != "yarn":
            maps, reducers, *trackers = self.files.ask("trackers")
            return [re.sub(r"^tracker_|:.*", "", name) for name in trackers], int(maps), int(reducers)
        fields = self.files.ask("nodes")
        names, rack_names, megabytes = fields[::3], fields[1::3], fields[2::3]
        racks.update(zip(map(short_host, names), rack_names))
        containers = sum(int(size) // container_mb for size in megabytes)
        return names, containers, containers
