"""A user's reducer over its units, with Hadoop's guarantees: keys in order, and one call for each."""

from __future__ import annotations

import heapq
from itertools import chain
from typing import Any, Callable, Iterable, Iterator

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.kernel import TOP_KEYS, Kernel
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.spill import sorted_in_runs
from mrjob_lelb._kinds.user.codec import Codec, Pair
from mrjob_lelb._kinds.user.step import JobStep, Phase

_WRITE_BYTES = 1 << 18


def write_pairs(pairs: Iterable[Pair], write: Callable[[Any, Any], bytes], parts: Parts) -> int:
    lines: list[bytes] = []
    rows = size = 0
    for key, value in pairs:
        line = write(key, value)
        lines.append(line)
        size += len(line) + 1
        if size >= _WRITE_BYTES:
            rows += _write_lines(lines, parts)
            size = 0
    return rows + _write_lines(lines, parts)


def _write_lines(lines: list[bytes], parts: Parts) -> int:
    data = b"\n".join([*lines, b""])
    rows = data.count(b"\n")
    parts.write(data, rows)
    lines.clear()
    return rows


class Reduction:
    def __init__(self, kernel: Kernel, step: JobStep, codec: Codec, declared: str | None) -> None:
        self.key: bytes | None = None  # that the reducer is at
        self._spec = kernel.spec
        self._new_spill = kernel.new_spill
        self._step = step
        self._codec = codec
        self._declared = declared
        self._values = 0
        self._heaviest = [(0, b"")] * TOP_KEYS

    def run(self, delivery: Delivery, parts: Parts) -> list[tuple[int, bytes]]:
        """Return the heaviest keys, with their records."""
        last_key = min((bytes.fromhex(notice["last_key"]) for notice in delivery.notices), default=None)
        units = delivery.units()
        first = next(units, None)
        if first is None and len(self._spec.plan.reducers) > 1:
            return []  # Hadoop, too, keeps nothing of a reducer with no input
        phase = self._step.phase("reducer")
        write = self._step.writer(phase.job, "reducer")
        self._expect(0, write_pairs(phase.init(), write, parts), "reducer_init")
        for unit, blocks in chain([first] if first else [], units):
            parts.write(b"", 0, unit)
            write_pairs(self._reduced(phase, self._sorted(blocks), last_key), write, parts)
        self.key = None
        self._expect(0, write_pairs(phase.final(), write, parts), "reducer_final")
        return [pair for pair in self._heaviest if pair[0]]

    def _sorted(self, blocks: Iterable[Block]) -> Iterable[bytes]:
        def sort(data: bytes) -> bytes:
            return b"\n".join([*sorted(data.split(b"\n")[:-1], key=self._codec.sort_key), b""])

        spill = self._new_spill()
        whole = sorted_in_runs(blocks, sort, spill, self._spec.budget.reduce_buffer)
        return whole[0].split(b"\n")[:-1] if whole else spill.merged(self._codec.sort_key)

    def _reduced(self, phase: Phase, lines: Iterable[bytes], last_key: bytes | None) -> Iterator[Pair]:
        call, heaviest = phase.call, self._heaviest
        for encoded, key, portions in self._codec.groups(lines):
            if last_key is not None and encoded > last_key:
                return  # some map dropped rows of this key
            self.key, self._values = encoded, 0
            rows = 0
            for pair in call(key, self._counted(portions)) or ():
                rows += 1
                yield pair
            for portion in portions:
                self._values += len(portion)
            if self._declared:
                self._expect(
                    1 if self._declared == "per_key" else self._values, rows, f"key {shorten(encoded)}"
                )
            if self._values > heaviest[0][0]:
                heapq.heapreplace(heaviest, (self._values, encoded))

    def _counted(self, portions: Iterator[list[Any]]) -> Iterator[Any]:
        for portion in portions:
            self._values += len(portion)
            yield from portion

    def _expect(self, wanted: int, rows: int, origin: str) -> None:
        if self._declared and rows != wanted:
            raise DataError(
                f"the job declares REDUCER_ROWS = {self._declared!r}, but {origin} gave {rows} rows, "
                f"not {wanted}; remove the declaration, and the limit is applied without pushdown"
            )
