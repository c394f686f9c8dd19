"""What the driver tells the tasks of one Hadoop job. It travels as a file: job properties are too small."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Sequence

from mrjob_lelb._core.plan import Plan
from mrjob_lelb._engine.spill import ROW_OVERHEAD
from mrjob_lelb._io.splits import Piece, Source, Split


class UserJob(NamedTuple):
    script: str  # in the task's working directory
    origin: str  # where the user keeps it, for tracebacks
    class_name: str
    args: Sequence[str]
    rows: str | None = None  # the job's declaration: "per_key" or "per_value"


class Sample(NamedTuple):
    scales: Sequence[float]  # for each split, its whole size over what is read of it
    most_keys: int
    seed: int


class Binding(NamedTuple):
    expected: int  # announcements to wait for
    deadline: float  # seconds


@dataclass(frozen=True)
class Spec:
    plan: Plan
    sources: Sequence[Source]
    splits: Sequence[Split]
    hosts: Sequence[str]  # of the splits' nodes
    memory: int  # one task's budget
    step: int = 0
    map_only: bool = False
    kernel: str = "auto"
    combine: str = "auto"
    complexity: str = "n"
    ordered: bool = False  # one part per run of adjacent units, not per reducer
    header: str = ""  # escaped, with its line end
    keep: int | None = None  # limit plus offset
    push_down: bool = False
    by_count: bool = False  # `keep` counts the most frequent words, not the first
    user_job: UserJob | None = None
    sample: Sample | None = None
    store: str | None = None
    overlap: bool = False
    compress: bool = False
    # Set by the runner.
    job_id: str = ""
    job_dir: str = ""  # for announcements, the binding and errors
    on_hadoop: bool = False
    binding: Binding | None = field(default=None)

    @property
    def batch_bytes(self) -> int:
        """Large enough to hide Python's cost per call, small enough to stay near the cache."""
        return max(min(self.memory // 64, 2 << 20), 1)

    @property
    def map_buffer_bytes(self) -> int:
        return min(self.memory // 4, 48 << 20)

    @property
    def reduce_buffer_bytes(self) -> int:
        """Sorting holds several copies. The cap keeps Arrow's 32-bit offsets safe."""
        return min(self.memory // 6, 256 << 20)

    def unit_bytes(self, record_bytes: float) -> int:
        """Small units sort within the cache, but many make small blocks. Any must fit a reducer's buffer."""
        wanted = max(sum(split.size for split in self.splits) // 1024, 4 << 20)
        fitting = 0.7 * self.reduce_buffer_bytes * record_bytes / (record_bytes + ROW_OVERHEAD)
        return int(max(min(wanted, fitting), 1))

    def host_of(self, reducer: int) -> str:
        """Where the plan wants a reducer. A plan made for other nodes is laid over these in order."""
        if len(self.plan.nodes) == 1:  # it has no placement to keep
            return self.hosts[reducer % len(self.hosts)]
        node = self.plan.reducers[reducer]
        name = self.plan.nodes[node]
        return name if name in self.hosts else self.hosts[node % len(self.hosts)]

    def dumps(self) -> bytes:
        return json.dumps({**vars(self), "plan": replace(self.plan, facts={}).to_json()}).encode()

    @classmethod
    def loads(cls, content: bytes) -> Spec:
        stored: dict[str, Any] = json.loads(content)
        stored["plan"] = Plan.from_json(stored["plan"])
        stored["sources"] = [Source(*source) for source in stored["sources"]]
        stored["splits"] = [Split(node, [Piece(*p) for p in pieces]) for node, pieces in stored["splits"]]
        for name, kind in (("user_job", UserJob), ("sample", Sample), ("binding", Binding)):
            stored[name] = stored[name] and kind(*stored[name])
        return cls(**stored)
