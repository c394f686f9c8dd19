"""A step as data: all that the driver tells a backend and its tasks."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from mmap import mmap
from typing import Any, Mapping, NamedTuple, Sequence

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._core.limit import Limit
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._engine.indexed import Indexed, indexed
from mrjob_lelb._engine.kept import Keeping
from mrjob_lelb._engine.slices import MAP, Round, Slice
from mrjob_lelb._io.splits import Source, Span, Split
from mrjob_lelb._io.writing import Output


class Code(NamedTuple):
    """What the tasks run."""

    kernel: str  # the import path of a `Kernel`
    settings: Mapping[str, Any] = {}  # the kernel's own, as JSON can carry them
    twin: str = "auto"  # or "arrow" or "stdlib"


class Shuffle(NamedTuple):
    """How records get from the maps to the reducers."""

    combine: str = "auto"
    complexity: str = "n"
    store: str | None = None  # a URI; without one, the backend's own shuffle carries the blocks
    overlap: bool = False
    compress: bool = False
    untried: bool = False  # no sampling job has tried the user's combiner or declaration, so the step does


class Sample(NamedTuple):
    """Present in a sampling job, whose splits are windows of the real ones."""

    scales: Sequence[float]  # for each split, its whole size over what is read of it
    most_keys: int
    seed: int
    seconds: float | None = None  # that a user's code may take in each task


class Watch(NamedTuple):
    """Where tasks say how far they have come and how often, and where they are asked for their work."""

    directory: str
    interval: float  # seconds
    divides: Sequence[str] = ()  # the phases whose tasks may be asked
    window: float = 0  # the seconds over which a task measures its pace
    shares_at_once: bool = False  # slices start while the task is still at its last row or key


class Allowance(NamedTuple):
    """Present under --max-errors."""

    most: int = 0  # for the run
    left: int = 0  # after its earlier steps
    directory: str = ""  # in which the tasks count together
    workers: int = 1


@dataclass(frozen=True)
class Spec:
    """It travels to the tasks as a file: Hadoop's job properties are too small."""

    code: Code
    plan: Plan
    sources: Sequence[Source]
    splits: Sequence[Split]
    hosts: Sequence[str]  # of the splits' nodes
    budget: Budget
    step: int = 0
    shuffle: Shuffle = field(default_factory=Shuffle)
    map_only: bool = False
    limit: Limit = field(default_factory=Limit)
    output: Output = field(default_factory=Output)
    sample: Sample | None = None
    watch: Watch | None = None
    round: Round = field(default_factory=Round)
    keeping: Keeping | None = None
    errors: Allowance | None = None
    profile: bool = False
    job_id: str = ""
    full_names: Mapping[str, str] = field(default_factory=dict)  # of the hosts, with their domains
    # The backend sets these two.
    job_dir: str = ""  # which the driver and all tasks can reach
    placement: Mapping[str, Any] = field(default_factory=dict)

    @property
    def users_code(self) -> bool:
        return self.plan.traits.users_code

    @property
    def reducers(self) -> int:
        return 0 if self.map_only else len(self.plan.reducers)

    @property
    def input_bytes(self) -> int:
        return sum(split.size for split in self.splits)

    def for_round(self, round: Round) -> Spec:
        """The job that runs slices. They are dealt to the hosts in turn, and have no input of their own."""
        splits = [Split(number % len(self.hosts), ()) for number in range(len(round.slices))]
        return replace(self, round=round, splits=splits, map_only=self.map_only or round.phase != MAP)

    def host_of(self, reducer: int) -> str:
        """Where the plan wants a reducer. A plan made for other nodes is laid over these in order."""
        if len(self.plan.nodes) == 1:  # it has no placement to keep
            return self.hosts[reducer % len(self.hosts)]
        node = self.plan.reducers[reducer]
        name = self.plan.nodes[node]
        return name if name in self.hosts else self.hosts[node % len(self.hosts)]

    def address_of(self, reducer: int) -> str:
        """That host as a store's URI names it."""
        host = self.host_of(reducer)
        return self.full_names.get(host, host)

    def dumps(self) -> bytes:
        """A line of JSON, and then the lists that may be long."""
        head = {**vars(self), "plan": replace(self.plan, facts={}).to_json(), "sources": (), "splits": ()}
        head["round"] = self.round._replace(slices=())
        lists = map(indexed, (self.sources, self.splits, self.round.slices))
        return b"".join([json.dumps(head).encode(), b"\n", *lists])

    @classmethod
    def loads(cls, content: bytes | mmap) -> Spec:
        lists = content.find(b"\n") + 1
        stored: dict[str, Any] = json.loads(content[:lists])
        stored["plan"] = Plan.from_json(stored["plan"])
        stored["sources"] = sources = Indexed(content, lists, Source.from_json)
        stored["splits"] = Indexed(
            content, sources.end, lambda s: Split(s[0], [Span(*span) for span in s[1]])
        )
        slices = Indexed(content, stored["splits"].end, Slice.from_json)
        stored["round"] = Round(*stored["round"])._replace(slices=slices)
        for name, value_type in _TUPLES.items():
            if stored[name] is not None:
                stored[name] = value_type(*stored[name])
        return cls(**stored)


_TUPLES = {
    "code": Code,
    "budget": Budget,
    "shuffle": Shuffle,
    "limit": Limit,
    "output": Output,
    "sample": Sample,
    "watch": Watch,
    "errors": Allowance,
    "keeping": Keeping,
}
