"""What reducing cost in an earlier run, from its report, so that a plan can balance time."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, Iterable, Mapping, Sequence

from mrjob_lelb._core.documents import read_document
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import printable, unescape
from mrjob_lelb._planning.counts import Cell, Counts
from mrjob_lelb._planning.tables import MAX_COUNT

_LEAST_SECONDS = 0.05  # a range that took less was timed too roughly, and gets the mean rate
_LEAST_RATE = 1e-8  # seconds for a record: nothing is free, however coarse the clock
_LEAST_WAIT = 1.0  # seconds in one reducer: less may be the machine's doing


@dataclass(frozen=True)
class Costs:
    """Seconds of one step: of its slowest keys, and of one record of the other keys in each range."""

    key_seconds: Mapping[bytes, float]
    key_records: Mapping[bytes, float]
    starts: Sequence[bytes]  # of the ranges; the first is the empty key
    rates: Sequence[float]
    map_output_records: float

    def rate_at(self, key: bytes) -> float:
        return self.rates[bisect_right(self.starts, key) - 1]

    def fitted_to(self, counts: Counts) -> tuple[Costs, Counts]:
        """These costs grown to the size of the new input, and its counts with any slow key that they miss."""
        records = sum(cell.records for row in counts.cells.values() for cell in row.values())
        growth = records / self.map_output_records if records and self.map_output_records else 1
        cells = dict(counts.cells)
        nodes = range(len(counts.nodes))
        for key in self.key_seconds.keys() - cells.keys():
            on_each = max(self.key_records[key] * growth, 1) / len(nodes)
            cells[key] = dict.fromkeys(nodes, Cell(on_each, 0, on_each))
        grown = {key: seconds * growth for key, seconds in self.key_seconds.items()}
        return replace(self, key_seconds=grown), replace(counts, cells=cells)


def read_costs(path: str, key: Mapping[str, Any]) -> Costs:
    """The costs of the report's step that has this key definition."""
    report = read_document(path, "report")[1]
    try:
        timed = [step for step in report["steps"] if any(task.get("units") for task in step["reducers"])]
        for step in timed:
            if step["key"] == key:
                return _costs_of(step)
        measured = " and ".join(json.dumps(step["key"]) for step in timed)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise LELBError(printable(f"{path}: malformed report: {type(error).__name__}: {error}")) from None
    if not timed:
        raise LELBError(f"{path}: the report has no times to learn from; run the job again with --report")
    raise LELBError(f"{path}: the report is of another key definition: {measured}, not {json.dumps(key)}")


def _costs_of(step: Mapping[str, Any]) -> Costs:
    clock = "seconds" if any(_waited(task) >= _LEAST_WAIT for task in step["reducers"]) else "cpu_seconds"
    slow_keys = [slow for task in step["reducers"] for slow in task["slowest_keys"] if "key_hex" in slow]
    key_seconds, key_records = _summed(((bytes.fromhex(slow["key_hex"]), slow) for slow in slow_keys), clock)
    units = [unit for task in step["reducers"] for unit in task["units"]]
    seconds, records = _summed(((unescape(unit["start"]), unit) for unit in units), clock)

    # What is left of each range without its slow keys gives the rate of its other keys.
    starts = sorted({b"", *seconds})
    for key in key_seconds:
        start = starts[bisect_right(starts, key) - 1]
        seconds[start] = max(seconds[start] - key_seconds[key], 0)
        records[start] = max(records[start] - key_records[key], 0)
    mean = max(sum(seconds.values()) / max(sum(records.values()), 1), _LEAST_RATE)
    rates = [
        seconds[start] / records[start]
        if records[start] and _is_timed(seconds[start], records[start], mean)
        else mean
        for start in starts
    ]
    rates = [max(rate, _LEAST_RATE) for rate in rates]
    return Costs(key_seconds, key_records, starts, rates, _figure(step["map_output_records"]))


def _waited(reducer: Mapping[str, Any]) -> float:
    """Wall time beyond CPU time. Where there is little, CPU time is the steadier measure of the two."""
    return sum(_time(unit, "seconds") - _time(unit, "cpu_seconds") for unit in reducer["units"])


def _time(entry: Mapping[str, Any], clock: str) -> float:
    """Older reports have CPU time alone."""
    return _figure(entry.get(clock, entry["cpu_seconds"]))


def _is_timed(seconds: float, records: float, mean_rate: float) -> bool:
    return max(seconds, records * mean_rate) >= _LEAST_SECONDS


def _summed(
    entries: Iterable[tuple[bytes, Mapping[str, Any]]], clock: str
) -> tuple[dict[bytes, float], dict[bytes, float]]:
    """Seconds and records by name. The pieces of a key add up, as do the stripes of a range."""
    seconds: dict[bytes, float] = defaultdict(float)
    records: dict[bytes, float] = defaultdict(float)
    for name, entry in entries:
        seconds[name] += _time(entry, clock)
        records[name] += _figure(entry["records"])
    return seconds, records


def _figure(stated: Any) -> float:
    if not 0 <= stated <= MAX_COUNT:
        raise ValueError("a figure is negative or endless")
    return float(stated)
