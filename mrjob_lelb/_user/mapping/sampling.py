"""What a sample shows of a user's mapper: counts of keys, groups for trials, and values to split at."""

from __future__ import annotations

import sys
import zlib
from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate, chain
from typing import Dict, Iterable, Iterator, List

from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._user.mapping.dispatch import combined
from mrjob_lelb._user.records.codec import Codec, Held, Pair, key_of
from mrjob_lelb._user.records.natural import ordering
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.step import JobStep
from mrjob_lelb._user.trials.gathering import HEAVY_ONE_IN, Gathering, estimated_bytes

Figures = Dict[
    bytes, List[int]
]  # a key's records, their bytes, and how many more than one a local reduce leaves

_KEY_COST = 1024  # in memory, over all the tables that a counted key passes through
_QUANTILES = 256


class KeyCounts:
    """Counts any number of keys in bounded memory.

    Heavy keys are counted one by one. When the light ones grow too many, only those are kept whose hash ends
    in one more zero, and each then stands for twice as many.
    """

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._heavy: Figures = {}
        self._light: Figures = {}
        self._one_in = 1

    def add(self, figures: Figures) -> None:
        least_heavy = max(sum(found[0] for found in figures.values()) // HEAVY_ONE_IN, 8)
        for key, found in figures.items():
            if found[0] >= least_heavy and key not in self._heavy and len(self._heavy) < 2 * HEAVY_ONE_IN:
                self._heavy[key] = self._light.pop(key, [0, 0, 0])
            table = self._heavy if key in self._heavy else self._light
            if table is self._heavy or self._one_in == 1 or not zlib.crc32(key) % self._one_in:
                table[key] = [a + b for a, b in zip(table[key], found)] if key in table else found
        while (
            len(self._light) > 256
            and _KEY_COST * len(self._light) + 4 * sum(map(len, self._light)) > self._memory
        ):
            self._one_in *= 2
            self._light = {
                key: found for key, found in self._light.items() if not zlib.crc32(key) % self._one_in
            }

    def figures(self) -> Figures:
        scale = self._one_in
        light = (
            {key: [scale * each for each in found] for key, found in self._light.items()} if scale > 1 else {}
        )
        return {**(light or self._light), **self._heavy}


class Sampling:
    """Looks at everything that the mapper emits for the sampled lines, one buffer at a time."""

    def __init__(self, spec: Spec, step: JobStep, settings: Settings) -> None:
        self.is_combining = False
        self._spec, self._step = spec, step
        self._codec = step.codec()
        self.gathering = Gathering(spec, step, self._codec, settings)
        self._combines = spec.shuffle.combine != "never"

    def count(self, pairs: Iterator[Pair]) -> Figures:
        counts = KeyCounts(self._spec.budget.total // 4)
        more = True
        while more:
            self.is_combining = False
            held, more = self._codec.gather(pairs, self._spec.budget.object_buffer // 2)
            counts.add(self._look_at(held))
        return counts.figures()

    def _look_at(self, held: Held) -> Figures:
        figures = {key: [len(own), estimated_bytes(key, own), 0] for key, own in held.items()}
        self.gathering.look_at(held)
        if self._combines:
            self.is_combining = True
            combiner = self._step.another("combiner")
            repeated = {key: own for key, own in held.items() if len(own) > 1}
            pairs = chain(combiner.init(), combined(self._step, self._codec, combiner, repeated))
            for key, left in self._codec.gather(pairs, sys.maxsize)[0].items():
                if key in figures:
                    figures[key][2] = len(left) - 1
        return figures


def quantiles(codec: Codec, natural: bool, weighted: Iterable[tuple[int, bytes]]) -> dict[bytes, list[bytes]]:
    """For each key, the lines at equal steps through its sorted values."""
    by_key: dict[bytes, list[tuple[int, bytes]]] = defaultdict(list)
    for weight, line in weighted:
        by_key[key_of(line)].append((weight, line))
    found = {}
    for key, own in by_key.items():
        own.sort(key=lambda pair: codec.encoded(codec.record_in(pair[1])))
        if natural:
            with ordering(key):
                own.sort(key=lambda pair: (codec.value_in(pair[1]),))
        totals = list(accumulate(weight for weight, _ in own))
        count = min(len(own), _QUANTILES)
        places = (bisect_left(totals, totals[-1] * (number + 0.5) / count) for number in range(count))
        found[key] = [codec.under(b"", own[place][1]) for place in places]
    return found
