"""A task's surroundings."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, BinaryIO, Dict, Iterable, Iterator, Mapping, Sequence

from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import Store, open_store
from mrjob_lelb._io.any_files import AnyFiles
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import Chunk

Counters = Dict[str, Dict[str, int]]  # by group, then by name
#: In an attempt's directory, the one that a user's code knows as `mapreduce.task.output.dir`.
TASK_FILES = "task-files"


@dataclass
class TaskContext:
    """All that a task knows of where it runs. As it is, it serves one machine; a cluster overrides parts."""

    attempt: str
    output: str  # this attempt's directory. The backend keeps it only if the attempt wins.
    scratch: str  # the task's own directory on this host. It has the job's files, and takes spills.
    outbox: BinaryIO  # takes a map's blocks, as lines
    inbox: Iterable[bytes] = ()  # a reducer's lines, sorted
    files: Files = field(default_factory=AnyFiles)
    environment: Mapping[str, str] = field(default_factory=dict)  # for users' code, over the process's own
    job_class: Any = None  # the user's, where the task shares the driver's memory
    shares_process: bool = False  # with the tasks that come after it

    def host(self, planned_host: str) -> str:
        """Where this task really runs. A simulated node is always the planned one."""
        return planned_host

    def task_files(self) -> str:
        """What a user's code knows as `mapreduce.task.output.dir`."""
        return f"{self.output}/{TASK_FILES}"

    def chunks(self, spec: Spec, split: int) -> Iterator[Chunk]:
        return read_spans(
            self.files, spec.sources, spec.splits[split].spans, spec.budget.batch, sampled=bool(spec.sample)
        )

    def task_numbers(self, spec: Spec) -> Sequence[int]:
        """The backend's number for each of the plan's reducers."""
        return range(spec.reducers)

    def reduce_tasks(self, spec: Spec) -> int:
        """How many the backend runs. Where that is fewer than planned, one task stands for several."""
        return spec.reducers

    def store(self, spec: Spec) -> Store | None:
        return open_store(spec.shuffle.store, spec.job_id, None) if spec.shuffle.store else None

    def tell_counters(self, counters: Counters) -> None:
        """Show a job's counters in the cluster's own pages. The report has them in any case."""


def counted_since(before: Counters, now: Counters) -> Counters:
    return {
        group: {name: amount - before.get(group, {}).get(name, 0) for name, amount in amounts.items()}
        for group, amounts in now.items()
    }


def add_counters(totals: Counters, more: Counters) -> None:
    for group, amounts in more.items():
        summed = totals.setdefault(group, {})
        for name, amount in amounts.items():
            summed[name] = summed.get(name, 0) + amount
