"""The sampling job for WordCount's keys. Its output is a COUNTS file for `mrjob-lelb plan`."""

from __future__ import annotations

import random
import socket
from collections import Counter
from typing import Any, Iterable, Iterator

from mrjob_lelb._kinds.wordcount.kind import WordCountKind
from mrjob_lelb.jobs.wordcount import WordCount

# isort: split
from mrjob.step import MRStep

__all__ = ["Sampling"]

_SHARE_OF_LINES = 0.05


class Sampling(WordCount):
    """The planned runners read windows. Record by record, it picks random lines and prints a bare table."""

    _KIND = WordCountKind
    _ONLY_SAMPLES = True

    def steps(self) -> list[Any]:
        return [
            MRStep(
                mapper_init=self._start, mapper=self._count, mapper_final=self._emit, reducer=self._tabulate
            )
        ]

    def _start(self) -> None:
        self.mapper_init()
        self._chance = random.Random(self.options.lelb_seed or 0)
        self._seen: Counter[str] = Counter()

    def _count(self, _: None, line: bytes) -> None:
        if self._chance.random() < _SHARE_OF_LINES:
            self._seen.update(word for word, _ in self.mapper(None, line))

    def _emit(self) -> Iterator[tuple[None, tuple[str, str, int]]]:
        for word, count in self._seen.items():
            yield None, (socket.gethostname(), word, count)

    def _tabulate(self, _: None, cells: Iterable[tuple[str, str, int]]) -> Iterator[tuple[None, bytes]]:
        yield None, b"node\tkey\tcount"
        for node, word, count in cells:
            yield None, f"{node}\t{word}\t{round(count / _SHARE_OF_LINES)}".encode("latin-1")


if __name__ == "__main__":
    Sampling.run()
