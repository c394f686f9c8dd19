"""The plan, which says which reducer gets which keys. Standard library only."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from mrjob_lelb._core.keytext import escape, unescape
from mrjob_lelb._core.routing import Range, hadoop_hash, striped_router
from mrjob_lelb._core.traits import UNSTATED, Traits, traits_from_json, traits_in_version_1

PLAIN_WORDS: dict[str, Any] = {"job": "wordcount", "lower": False, "pattern": None}


class Unit(NamedTuple):
    """Keys from `start` up to the next start, or a stripe of them. Figures are estimates for the input."""

    start: bytes
    reducer: int
    records: float = 0  # that the maps emit
    reduced: float = 0  # left if every map reduces this unit locally
    arriving: float = 0  # that reach the reducer
    load: float = 0  # what the planner balanced
    keys: float = 0  # distinct
    share: float = 1  # β, the largest share of the records on one node
    holders: int = 1  # m, the nodes that hold any
    key: bytes | None = None  # the only key that the counts had here, if there was just one
    stripe: int | None = None  # the lowest hash that it takes, if its range is striped
    bound: bytes | None = None  # the lowest value that it takes, if it is a later piece of sorted values


class Pieces(NamedTuple):
    """Where a split key goes. The pieces are meant to be of equal size."""

    units: Sequence[int]  # one for each piece, on as many reducers; they hold no other key
    bounds: Sequence[bytes]  # under sorted values, the lowest value of each piece after the first


@dataclass(frozen=True)
class Plan:
    """Units assigned to reducers, and reducers to nodes, for one step of a job.

    The first unit starts at the empty key, so every key has a unit. Units that share a start are the
    stripes of a range, or else the pieces of one key. Either way, a reducer that reads its units in
    rising order sees its keys in order. A `hashed` plan has one unit per reducer, and routes as Hadoop's
    HashPartitioner does.
    """

    key: dict[str, Any]  # the key definition
    algorithm: str
    nodes: Sequence[str]
    reducers: Sequence[int]  # each reducer's node
    units: Sequence[Unit]
    hashed: bool = False
    facts: dict[str, Any] = field(default_factory=dict)  # for `explain`; no task reads them
    traits: Traits = UNSTATED
    placed: Mapping[bytes, int] = field(default_factory=dict)  # heavy keys, each with a stripe of its range

    def __post_init__(self) -> None:
        if self.traits is UNSTATED:
            object.__setattr__(self, "traits", traits_in_version_1(self.key["job"]))

    @cached_property
    def in_key_order(self) -> bool:
        """Whether unit after unit gives the keys in order. If not, only each reducer's units do."""
        return not self.hashed and all(unit.stripe is None for unit in self.units)

    @cached_property
    def cuts(self) -> list[bytes]:
        """Where each unit after the first starts. They alone route a plan that is in key order."""
        return [unit.start for unit in self.units[1:]]

    @cached_property
    def ranges(self) -> list[Range]:
        ranges = []
        first = 0
        for start, sharing in groupby(self.units, lambda unit: unit.start):
            stripes = [unit.stripe or 0 for unit in sharing]
            ranges.append(Range(start, first, stripes[1:]))
            first += len(stripes)
        return ranges

    @cached_property
    def unit_of(self) -> Callable[[bytes], int]:
        """The function that gives a key's unit; of a split key's pieces, the last."""
        if self.in_key_order:
            return partial(bisect_right, self.cuts)
        if self.hashed:
            return partial(_hashed_unit, len(self.units))
        return striped_router(self.ranges, self.placed)

    @cached_property
    def pieces(self) -> dict[bytes, Pieces]:
        """The split keys of a splittable job."""
        found = {}
        for start, first, stripes in self.ranges if self.traits.splittable and not self.hashed else ():
            if stripes and self.units[first].stripe is None:
                units = range(first, first + len(stripes) + 1)
                bounds = [self.units[unit].bound for unit in units]
                found[start] = Pieces(units, tuple(bound for bound in bounds if bound is not None))
        return found

    def with_bounds(self, bounds: Mapping[bytes, Sequence[bytes]]) -> Plan:
        """The same plan, in which the sorted values of these split keys are cut at these bounds."""
        units = list(self.units)
        for key, values in bounds.items():
            for unit, value in zip(self.pieces[key].units[1:], values):
                units[unit] = units[unit]._replace(bound=value)
        return replace(self, units=units)

    def owner(self, unit: int) -> int:
        return self.reducers[self.units[unit].reducer]

    def predicted_records(self) -> list[float]:
        arriving = [0.0] * len(self.reducers)
        for unit in self.units:
            arriving[unit.reducer] += unit.arriving
        return arriving

    def to_json(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "traits": self.traits._asdict(),
            "algorithm": self.algorithm,
            "hashed": self.hashed,
            "nodes": list(self.nodes),
            "reducers": list(self.reducers),
            "units": [_unit_to_json(unit) for unit in self.units],
            "placed": {escape(key): unit for key, unit in self.placed.items()},
            "facts": self.facts,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Plan:
        """Reads version 1 too, which has no traits and places no keys."""
        converted = {
            "traits": traits_from_json(stored["traits"]) if "traits" in stored else UNSTATED,
            "units": [_unit_from_json(unit) for unit in stored["units"]],
            "placed": {unescape(key): unit for key, unit in stored.get("placed", {}).items()},
        }
        return cls(**{**stored, **converted})


def unplanned(key: dict[str, Any], nodes: Sequence[str], reducers: int, traits: Traits = UNSTATED) -> Plan:
    """The plan that needs no counts: everything to one reducer, or else hashing."""
    return Plan(
        key,
        "hash" if reducers > 1 else "none",
        nodes,
        [reducer % len(nodes) for reducer in range(reducers)],
        [Unit(b"", reducer) for reducer in range(reducers)],
        hashed=reducers > 1,
        traits=traits,
    )


def _hashed_unit(units: int, key: bytes) -> int:
    return hadoop_hash(key) % units


def _unit_to_json(unit: Unit) -> dict[str, Any]:
    stated = ((name, value) for name, value in unit._asdict().items() if value is not None)
    return {name: escape(value) if isinstance(value, bytes) else value for name, value in stated}


def _unit_from_json(stored: Mapping[str, Any]) -> Unit:
    spelled = {name: unescape(stored[name]) for name in ("start", "key", "bound") if name in stored}
    return Unit(**{**stored, **spelled})
