"""The wall time and the CPU time of a reducer's slowest keys, and of its units."""

from __future__ import annotations

import heapq
import time
from typing import Any, Iterable, Iterator, TypeVar

from mrjob_lelb._core.keytext import shorten

T = TypeVar("T")

_LAP_SECONDS = 0.001
_SLOWEST = 32
_LONGEST_NAMED = 4096  # bytes of a key that a later run can plan for


class KeyClock:
    """Reading the CPU clock is a system call, which costs as much as a light key.

    So after each key the reducer only reads the wall clock, and asks for a `lap` once that is `due`. A lap
    holds at most a millisecond of earlier keys, whose wall time is taken off. The rest is the last key's.
    """

    def __init__(self) -> None:
        self.units: dict[int, tuple[float, float]] = {}  # CPU seconds and wall seconds
        self.due = self._wall = self._cpu = 0.0
        self._slowest = [(_LAP_SECONDS, 0.0, b"", 0)] * _SLOWEST

    def begin(self) -> float:
        """Start a lap, and return the wall clock."""
        self._cpu, self._wall = time.process_time(), time.perf_counter()
        self.due = self._wall + _LAP_SECONDS
        return self._wall

    def lap(self, key: bytes, records: int, key_began: float) -> float:
        cpu_before, of_earlier_keys = self._cpu, key_began - self._wall
        now = self.begin()
        seconds = now - key_began
        if seconds > self._slowest[0][0]:
            cpu_seconds = max(self._cpu - cpu_before - of_earlier_keys, 0)
            heapq.heapreplace(self._slowest, (seconds, cpu_seconds, key[: _LONGEST_NAMED + 1], records))
        return now

    def timing_units(self, units: Iterable[tuple[int, T]]) -> Iterator[tuple[int, T]]:
        """Passes them on. A unit's time is all that goes by until the next is asked for."""
        for number, unit in units:
            cpu_began, began = time.process_time(), time.perf_counter()
            yield number, unit
            cpu, wall = self.units.get(number, (0, 0))
            self.units[number] = cpu + time.process_time() - cpu_began, wall + time.perf_counter() - began

    def slowest_keys(self) -> list[dict[str, Any]]:
        return [
            {
                "key": shorten(key),
                "seconds": seconds,
                "cpu_seconds": cpu_seconds,
                "records": records,
                **({"key_hex": key.hex()} if len(key) <= _LONGEST_NAMED else {}),
            }
            for seconds, cpu_seconds, key, records in sorted(self._slowest, reverse=True)
            if records
        ]
