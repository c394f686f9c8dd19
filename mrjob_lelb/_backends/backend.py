"""What the driver asks of a backend."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import threading
from abc import ABC, abstractmethod
from typing import Any, Callable, ClassVar, Mapping, NamedTuple, Protocol, Sequence

from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.options import Options
from mrjob_lelb._core.progress import Snapshot
from mrjob_lelb._core.secrets import redacted
from mrjob_lelb._engine.context import Counters
from mrjob_lelb._engine.slices import Round
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.any_files import AnyFiles
from mrjob_lelb._io.files import Files, is_uri
from mrjob_lelb._io.splits import Extent, Source
from mrjob_lelb._mrjob.runner import Runner


class Caller(NamedTuple):
    """What a backend may know of the program that it runs in."""

    progress: Callable[[str], None] = lambda text: None
    is_command: bool = False  # the process is ours alone, and ends with the run
    warn: Callable[[str], None] = logging.getLogger("mrjob_lelb").warning
    #: Gets what describes the running step whenever it is called, and None when that step is over.
    follow: Callable[[Callable[[], Snapshot] | None], None] = lambda snapshot: None


class Topology(NamedTuple):
    """The nodes, and how many tasks they run at once."""

    hosts: Sequence[str]
    map_slots: int
    reduce_slots: int
    simulated: bool = False  # all nodes are this machine
    quick_tasks: bool = False  # a task starts in milliseconds, so even a small step should use every slot
    spare_slots: int = 0  # more that it may be given, on hosts that are not known yet, when tasks wait
    racks: Mapping[str, str] = {}  # of each host, as far as they are known
    full_names: Mapping[str, str] = {}  # of each host, with its domain
    master_slots: int = 0  # of the map slots: those that a job's own application master takes

    @property
    def workers(self) -> int:
        """The maps that really run at once. A round with one slice more would take twice as long."""
        return max(self.map_slots - self.master_slots, 1)


class Outcome(NamedTuple):
    """What a backend has to say about a finished job."""

    notes: Sequence[str] = ()
    bound: bool | None = None  # whether reducers were matched to their planned hosts, if that was tried


class Divider(Protocol):
    """The driver, as far as it divides the work of running tasks."""

    def ask(self) -> None:
        """Ask the tasks to hand back their work, if another job would pay."""

    def slices_for(self, idle: int) -> Round | None:
        """Slices for so many idle workers to start at once, if there are any yet."""


class Backend(ABC):
    """Runs one step at a time. The defaults suit a backend whose tasks see this machine's files."""

    runner_class: ClassVar[type[Runner]]
    topology: Topology  # once started
    #: What it costs to start slices, in seconds.
    round_seconds = 1.0
    #: Whether slices can join a running job. If not, they are the maps of another.
    starts_slices_at_once = False

    def __init__(self, runner: Any, options: Options, caller: Caller) -> None:
        self.runner = runner
        self.options = options
        self.caller = caller
        self.files: Files = AnyFiles()

    @classmethod
    def obstacle(cls, job: Any) -> str | None:
        """Why this job cannot be planned here, if so. An LELBJob then warns and runs as stock."""
        return None

    @abstractmethod
    def start(self, ships_job: bool, has_stock_steps: bool) -> None:
        """Get ready. Whatever must be closed goes on the runner's `after_cleanup`."""

    @abstractmethod
    def run(self, spec: Spec, directory: str) -> Outcome:
        """Run every map and reducer, and leave what the winning attempts wrote in `directory`."""

    def run_dividing(self, spec: Spec, directory: str, divider: Divider) -> Outcome:
        """As `run`, while the `divider` may ask the tasks for their work."""
        assert spec.watch
        over, interval = threading.Event(), spec.watch.interval

        def keep_asking() -> None:
            while not over.wait(interval):
                with contextlib.suppress(LELBError):  # if the cluster is gone, the job itself says so
                    divider.ask()

        thread = threading.Thread(target=keep_asking, daemon=True)
        thread.start()
        try:
            return self.run(spec, directory)
        finally:
            over.set()
            thread.join(interval)

    @abstractmethod
    def run_stock(self, step: int, inputs: Sequence[str], directory: str, reducers: int | None) -> Counters:
        """Run a step as mrjob would. Its parts go to `directory`."""

    def command(self, spec: Spec) -> list[str] | None:
        """What `run` would start, for a dry run."""
        return None

    def setting(self, step: int, name: str) -> str:
        """A Hadoop setting as it is in force for a step, or "" where it is not set."""
        steps_own, shared = self.runner.jobconf(step, name)
        return str(steps_own or shared or "")

    @property
    def scratch(self) -> str:
        """A directory that tasks can reach."""
        return str(self.runner.local_scratch)

    def locate(self, path: str, output: bool = False) -> str:
        """A user's path as `files` takes it."""
        if path.startswith("file://"):
            return path.removeprefix("file://").removeprefix("localhost")
        path = self.spelled(path)
        if is_uri(path) and not path.startswith("s3://"):
            raise UsageError(f"{path}: this file system needs Hadoop; use -r hadoop or -r spark")
        return path

    def spelled(self, uri: str) -> str:
        """With the one of `s3://` and `s3a://` that `files` knows."""
        if re.match(r"s3a?://[^/:]*:.*@", uri):
            raise UsageError(f"{redacted(uri)}: keys in a URI would reach the logs; see docs/reference/s3.md")
        return re.sub(r"^s3a://", "s3://", uri)

    def upload(self, sources: Sequence[Source]) -> list[Source]:
        """The sources as tasks can reach them."""
        return list(sources)

    def extents(self, sources: Sequence[Source]) -> list[Extent]:
        """Which hosts store which bytes."""
        return [Extent(number, source.skip, source.size, ()) for number, source in enumerate(sources)]

    def in_driver(self) -> Backend:
        """A started backend for the same job on this machine, for sampling."""
        return self


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
