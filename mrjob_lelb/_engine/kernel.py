"""What a job does inside its tasks."""

from __future__ import annotations

import heapq
import importlib
from abc import ABC, abstractmethod
from collections import Counter
from types import MappingProxyType, ModuleType
from typing import Any, Iterable, Mapping, NamedTuple

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._engine.bad_records import BadRecords
from mrjob_lelb._engine.context import Counters, TaskContext
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.raised import Errors
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.runs import SortedRuns
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.status import Status
from mrjob_lelb._io.splits import Chunk

TOP_KEYS = 5


class Seen(NamedTuple):
    """The keys of some sampled lines, with the records and the shuffled bytes of each."""

    records: Mapping[bytes, int]
    sizes: Mapping[bytes, int]
    left: Mapping[bytes, int] = MappingProxyType({})  # after a local reduce, where that is not 1

    @classmethod
    def of(cls, sightings: Iterable[tuple[bytes, int, int]]) -> Seen:
        """Each is a key, a number of its records, and the bytes of one."""
        records: dict[bytes, int] = {}
        sizes: dict[bytes, int] = {}
        for key, count, size in sightings:
            records[key] = records.get(key, 0) + count
            sizes[key] = sizes.get(key, 0) + count * size
        return cls(records, sizes)


class Kernel(ABC):
    """A job's mapper and reducer on whole batches. One instance serves one task."""

    name = "python"
    #: The package whose modules `arrow` and `stdlib` do the same work, if the kernel has such twins.
    twins: str | None = None
    #: Whether `sample` uses the twin too. If not, the sampling job does not load pyarrow.
    samples_with_twin = False

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        self.spec = spec
        self.context = context
        self.status = Status(spec, context)
        self.bad_records = BadRecords(spec, context)
        self.errors = Errors(spec, context)
        self.tally: Counter[str] = Counter()  # summed over all tasks, for the report
        self.findings: dict[str, Any] = {}  # what it saw of the data, for `Work.verify`
        self.figures: dict[str, Any] = {}  # what else the task's entry in the report should have
        self.counters: Counters = {}
        self.top_keys: list[tuple[int, bytes]] = []
        self.notice: dict[str, Any] = {}  # what a map tells every reducer, in `Delivery.notices`
        self.profiles: list[bytes] = []  # cProfile's dumps from any child processes

    @abstractmethod
    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None: ...

    @abstractmethod
    def reduce(self, delivery: Delivery, parts: Parts) -> None: ...

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        """What `map` would send for these rows."""
        raise NotImplementedError

    def map_to_output(self, chunks: Iterable[Chunk], split: int, parts: Parts) -> None:
        """The map of a step that has no shuffle."""
        raise NotImplementedError

    def run_slice(self, split: int, sender: Sender | None) -> None:
        """Work that another task has handed back. There is a `sender` if its records are shuffled."""
        raise NotImplementedError

    def trial_rows(self) -> list[bytes]:
        """Sampled rows to try the combiner on. Only a user's combiner needs a trial."""
        return []

    def check_combiner(self, rows: list[bytes]) -> None:  # noqa: B027
        """Raise if the combiner changes the result for `rows`."""

    def note_keys(self, counted: Iterable[tuple[int, bytes]]) -> None:
        self.top_keys = heapq.nlargest(TOP_KEYS, [*self.top_keys, *counted], key=lambda pair: pair[0])

    def new_runs(self) -> SortedRuns[Any]:
        return SortedRuns(self.spec.budget, self.context.scratch)

    @classmethod
    def load_twin(cls, spec: Spec) -> ModuleType:
        """The Arrow twin where it is wanted and pyarrow can serve it, else the standard library's."""
        if spec.code.twin != "stdlib" and (cls.samples_with_twin or not spec.sample):
            try:
                return importlib.import_module(f"{cls.twins}.arrow")
            except ImportError as error:
                if spec.code.twin == "arrow":
                    raise LELBError(f"--kernel arrow: {error}") from None
        return importlib.import_module(f"{cls.twins}.stdlib")
