"""The wall time and the CPU time of a reducer's slowest and largest keys, and of its units."""

from __future__ import annotations

import heapq
import json
import time
from typing import Any, Iterable, Iterator, TypeVar

from mrjob_lelb._core.keytext import printable, shorten
from mrjob_lelb._engine.kernel import TOP_KEYS

T = TypeVar("T")

_LAP_SECONDS = 0.001
_SLOWEST = 32
_LONGEST_NAMED = 4096  # bytes of a key that a later run can plan for
_NAME_LENGTH = 60


class KeyClock:
    """Times a reducer's keys while reading the CPU clock as seldom as it can.

    Reading the CPU clock is a system call, which costs as much as a light key.

    So after each key the reducer only reads the wall clock, and asks for a `lap` once that is `due`. A lap
    holds at most a millisecond of earlier keys, whose wall time is taken off. The rest is the last key's.
    """

    def __init__(self, is_json: bool) -> None:
        self._is_json = is_json
        self.units: dict[int, tuple[float, float]] = {}  # CPU seconds and wall seconds
        self.due = self._wall = self._cpu = 0.0
        # Two heaps. No two keys are encoded alike, so what follows that in an entry is never compared.
        self.heaviest: list[tuple[int, bytes, float, Any]] = [(0, b"", 0.0, None)] * TOP_KEYS
        self._slowest: list[tuple[float, bytes, float, int, int | None, Any]]
        self._slowest = [(_LAP_SECONDS, b"", 0.0, 0, None, None)] * _SLOWEST

    def begin(self) -> float:
        """Start a lap, and return the wall clock."""
        self._cpu, self._wall = time.process_time(), time.perf_counter()
        self.due = self._wall + _LAP_SECONDS
        return self._wall

    def lap(self, encoded: bytes, key: Any, records: int, rows: int | None, key_began: float) -> float:
        cpu_before, of_earlier_keys = self._cpu, key_began - self._wall
        now = self.begin()
        seconds = now - key_began
        if seconds > self._slowest[0][0]:
            cpu_seconds = max(self._cpu - cpu_before - of_earlier_keys, 0)
            heapq.heapreplace(self._slowest, (seconds, encoded, cpu_seconds, records, rows, key))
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
                **self._named(encoded, key),
                "seconds": seconds,
                "cpu_seconds": cpu_seconds,
                "records": records,
                **({} if rows is None else {"rows": rows}),
                **({"key_hex": encoded.hex()} if len(encoded) <= _LONGEST_NAMED else {}),
            }
            for seconds, encoded, cpu_seconds, records, rows, key in sorted(self._slowest, reverse=True)
            if records
        ]

    def top_keys(self) -> list[dict[str, Any]]:
        """Those with most records. Their times, however short, show how time grows with records."""
        return [
            {**self._named(encoded, key), "records": records, "seconds": seconds}
            for records, encoded, seconds, key in sorted(self.heaviest, reverse=True)
            if records
        ]

    def _named(self, encoded: bytes, key: Any) -> dict[str, str]:
        """`name` is the key as the job yielded it, where its protocol spells it otherwise."""
        text = json.dumps(key, ensure_ascii=False, default=repr) if self._is_json else _guarded_repr(key)
        name = printable(text[:_NAME_LENGTH]) + "…" * (len(text) > _NAME_LENGTH)
        spelled = shorten(encoded)
        return {"key": spelled} if name == spelled else {"key": spelled, "name": name}


def _guarded_repr(key: Any) -> str:
    """A class's own `__repr__` may fail, and that must not fail the job."""
    try:
        return repr(key)
    except Exception:
        return object.__repr__(key)
