"""The keys that stand out in a step: by their records, and by their time."""

from __future__ import annotations

from collections import defaultdict
from operator import itemgetter
from typing import Any, Callable, Mapping, NamedTuple

from mrjob_lelb._report.subject import Step

_MOST_KEYS = 10
_NOTABLE = 0.1  # of a reducer's mean load or time; a lighter key cannot make a straggler
# A key is slow from this much CPU time, or this much wall time: a busy machine may hold up any key a little.
_NOTABLE_CPU_SECONDS, _NOTABLE_SECONDS = 0.05, 0.5
_EXPENSIVE = 3  # times what a record of the other keys costs


class Key(NamedTuple):
    """A key's figures, over all of its pieces."""

    name: str
    records: float
    load: float  # records, wall seconds or what the plan balanced, as the function that gave it says
    reducers: list[int]  # that took it; of a planned key only one is known
    pieces: int = 1
    cpu_seconds: float = 0
    rows: int | None = None  # that the reducer gave, if they were counted


def name_in(entry: Mapping[str, Any]) -> str:
    """As the job yielded the key, where the report says."""
    return str(entry.get("name", entry["key"]))


def hot_keys(step: Step) -> list[Key]:
    """By falling load: the measured records if the step ran, else the plan's loads."""
    if not step.reducers:
        return planned_keys(step)
    keys = _over_pieces(step, "top_keys", itemgetter("records"))
    total = step.measured["shuffled_records" if step.counts_arriving_records else "map_output_records"]
    return _notable(keys, _NOTABLE * total / len(step.reducers))


def planned_keys(step: Step) -> list[Key]:
    if not step.facts:
        return []
    names = {entry["key"]: name_in(entry) for reducer in step.reducers for entry in reducer["top_keys"]}
    keys = [
        Key(
            names.get(hot["key"], hot["key"]),
            hot["records"],
            hot["load"],
            [hot["reducer"]],
            hot.get("pieces", 1),
        )
        for hot in step.facts["hot_keys"]
    ]
    loads = step.facts["reducer_loads"]
    return _notable(keys, _NOTABLE * sum(loads) / len(loads))


def slow_keys(step: Step) -> list[Key]:
    """By falling wall time. Older reports have only a key's CPU time."""
    keys = _over_pieces(step, "slowest_keys", lambda entry: entry.get("seconds", entry["cpu_seconds"]))
    slow = [key for key in keys if key.cpu_seconds >= _NOTABLE_CPU_SECONDS or key.load >= _NOTABLE_SECONDS]
    return _notable(slow, _NOTABLE * even_share(step))


def even_share(step: Step) -> float:
    """The mean wall time of those who reduced: the reducers, or all workers if keys were handed back."""
    sharing = step.measured.get("workers") if step.slices_of("reduce") else len(step.reducers)
    return sum(step.reducer_seconds) / (sharing or 1)


def expensive_keys(step: Step) -> list[Key]:
    """The slow keys that are slow for their cost per record, and not for their number of records."""
    slow = slow_keys(step)
    if step.traits.pairwise:  # its work is its pairs, and only those of the slow keys are known
        rates = [key.load / max(key.records, 1) ** 2 for key in slow]
        return [key for key, rate in zip(slow, rates) if rate > _EXPENSIVE * min(rates)]
    seconds = sum(step.reducer_seconds) - sum(key.load for key in slow)
    records = sum(reducer["records"] for reducer in step.reducers) - sum(key.records for key in slow)
    if records <= 0:  # every key is slow, so the cheapest is the measure
        usual = min((key.load / max(key.records, 1) for key in slow), default=0)
    else:
        usual = seconds / records
    return [key for key in slow if key.load > _EXPENSIVE * usual * key.records]


def _over_pieces(step: Step, listing: str, load_of: Callable[[Mapping[str, Any]], float]) -> list[Key]:
    found = defaultdict(list)
    for number, reducer in enumerate(step.reducers):
        for place, entry in enumerate(reducer.get(listing, ())):
            # Two long keys may be shortened to one name. They are taken for one only where keys are split.
            is_own_name = step.traits.splittable or not name_in(entry).endswith("…")
            identity = name_in(entry) if is_own_name else (number, place)
            found[identity].append((number, entry))
    of_all_pieces = max if step.traits.pairwise else sum  # there, each piece has all the records
    return [
        Key(
            name=name_in(pieces[0][1]),
            records=of_all_pieces(entry["records"] for _, entry in pieces),
            load=sum(load_of(entry) for _, entry in pieces),
            reducers=[number for number, _ in pieces],
            pieces=len({number for number, _ in pieces}),
            cpu_seconds=sum(entry.get("cpu_seconds", 0) for _, entry in pieces),
            rows=pieces[0][1].get("rows") if len(pieces) == 1 else None,
        )
        for pieces in found.values()
    ]


def _notable(keys: list[Key], least: float) -> list[Key]:
    notable = [key for key in keys if key.load >= least and key.load]
    return sorted(notable, key=lambda key: key.load, reverse=True)[:_MOST_KEYS]
