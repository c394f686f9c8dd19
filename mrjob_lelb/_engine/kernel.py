"""What a job does inside its tasks."""

from __future__ import annotations

import heapq
import importlib
import sys
from abc import ABC, abstractmethod
from collections import Counter
from types import MappingProxyType, ModuleType
from typing import Iterable, Mapping, NamedTuple

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.splits import Chunk

TOP_KEYS = 5


class Seen(NamedTuple):
    """The keys of some sampled lines, with the records and the shuffled bytes of each."""

    records: Mapping[bytes, int]
    sizes: Mapping[bytes, int]
    left: Mapping[bytes, int] = MappingProxyType({})  # after a local reduce, where that is not 1


class Kernel(ABC):
    name = "python"

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.tally: Counter[str] = Counter()
        self.counters: dict[str, dict[str, int]] = {}
        self.top_keys: list[tuple[int, bytes]] = []
        self.last_key: bytes | None = None  # a map that pushed a limit down dropped what follows it

    @abstractmethod
    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None: ...

    @abstractmethod
    def reduce(self, delivery: Delivery, parts: Parts) -> None: ...

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        raise NotImplementedError

    def map_to_output(self, chunks: Iterable[Chunk], split: int, parts: Parts) -> None:
        raise NotImplementedError

    def trial_rows(self) -> list[bytes]:
        """Sampled rows to try the combiner on. Only a user's combiner needs a trial."""
        return []

    def check_combiner(self, rows: list[bytes]) -> None:  # noqa: B027
        """Raise if the combiner changes the result for `rows`."""

    def note_keys(self, counted: Iterable[tuple[int, bytes]]) -> None:
        self.top_keys = heapq.nlargest(TOP_KEYS, [*self.top_keys, *counted], key=lambda pair: pair[0])


def import_arrow_alone() -> None:
    """Keep pyarrow from loading what we do not use, which takes longer than a small job.

    Only for a process that runs nothing but our own jobs.
    """
    for name in ("numpy", "pandas", "pyarrow.dataset"):
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]


def load_twin(family: str, choice: str) -> ModuleType:
    """The Arrow twin where it is wanted and pyarrow can serve it, else the standard library's."""
    if choice != "stdlib":
        try:
            return importlib.import_module(f"mrjob_lelb._kinds.{family}.arrow")
        except ImportError as error:
            if choice == "arrow":
                raise LELBError(f"--kernel arrow: {error}") from None
    return importlib.import_module(f"mrjob_lelb._kinds.{family}.stdlib")
