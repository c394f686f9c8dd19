"""The plan, routing by it, and the partition file that stores it. Standard library only."""

from __future__ import annotations

import json
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Mapping, NamedTuple, Sequence

from mrjob_lelb._core.ceilings import MAX_NODES, MAX_REDUCERS, MAX_UNITS
from mrjob_lelb._core.documents import read_document, seal, write_document
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import escape, unescape
from mrjob_lelb._core.traits import UNSTATED, Traits, traits_from_json, traits_in_version_1

PLAIN_WORDS: dict[str, Any] = {"job": "wordcount", "lower": False, "pattern": None}


class Unit(NamedTuple):
    """The keys from `start` up to the next unit's start. The figures are estimates for the whole input."""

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


@dataclass(frozen=True)
class Plan:
    """Units assigned to reducers, and reducers to nodes, for one step of a job.

    The first unit starts at the empty key, so every key has a unit. In a sort, units that share a
    start share the rows with exactly that key. A `hashed` plan has one unit per reducer, and routes
    as Hadoop's HashPartitioner does.
    """

    key: dict[str, Any]  # the key definition
    algorithm: str
    nodes: Sequence[str]
    reducers: Sequence[int]  # each reducer's node
    units: Sequence[Unit]
    hashed: bool = False
    facts: dict[str, Any] = field(default_factory=dict)  # for `explain`; no task reads them
    traits: Traits = UNSTATED

    def __post_init__(self) -> None:
        if self.traits is UNSTATED:
            object.__setattr__(self, "traits", traits_in_version_1(self.key["job"]))

    @cached_property
    def cuts(self) -> list[bytes]:
        return [unit.start for unit in self.units[1:]]

    def unit_of(self, key: bytes) -> int:
        """The unit of a key; of units that share a start, the last."""
        if self.hashed:
            return hadoop_hash(key) % len(self.units)
        return bisect_right(self.cuts, key)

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
            "facts": self.facts,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Plan:
        traits = traits_from_json(stored["traits"]) if "traits" in stored else UNSTATED
        return cls(
            **{**stored, "traits": traits, "units": [_unit_from_json(unit) for unit in stored["units"]]}
        )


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


def hadoop_hash(key: bytes, start: int = 1) -> int:
    """Hadoop's hash of signed bytes. HashPartitioner starts at 1, KeyFieldBasedPartitioner at 0."""
    for byte in memoryview(key).cast("b"):
        start = (start * 31 + byte) & 0x7FFFFFFF
    return start


def save_plans(path: str, plans: Sequence[Plan]) -> None:
    """Write the partition file: one plan for each step that shuffles."""
    write_document(path, seal("plan", {"steps": [plan.to_json() for plan in plans]}))


def load_plans(path: str) -> list[Plan]:
    return plans_in(path, read_document(path, "plan")[1])


def plans_in(path: str, document: Mapping[str, Any]) -> list[Plan]:
    try:
        plans = [Plan.from_json(step) for step in document["steps"]]
        fault = next(filter(None, map(_fault, plans)), None)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        fault = f"{type(error).__name__}: {error}"
    if fault:
        raise LELBError(f"{path}: malformed plan: {fault}")
    return plans


def plan_for(path: str, plans: Sequence[Plan], key: Mapping[str, Any]) -> Plan:
    for plan in plans:
        if plan.key == key:
            return plan
    made_for = " and ".join(json.dumps(plan.key) for plan in plans) or "no step"
    raise LELBError(f"{path}: the plan is for another key definition: {made_for}, not {json.dumps(key)}")


def _fault(plan: Plan) -> str | None:
    if not isinstance(plan.key["job"], str) or not isinstance(plan.algorithm, str):
        return "it names no job or no algorithm"
    if not isinstance(plan.nodes, list) or not all(isinstance(name, str) for name in plan.nodes):
        return "its nodes are not a list of names"
    if not isinstance(plan.reducers, list) or not isinstance(plan.facts, dict):
        return "its reducers or facts are of the wrong type"
    for name, count, limit in (
        ("nodes", len(plan.nodes), MAX_NODES),
        ("reducers", len(plan.reducers), MAX_REDUCERS),
        ("units", len(plan.units), MAX_UNITS),
    ):
        if not 1 <= count <= limit:
            return f"{count:,} {name}, where 1 to {limit:,} are allowed"
    if plan.units[0].start or plan.cuts != sorted(plan.cuts):
        return "its ranges are out of order"
    if plan.hashed and plan.traits.ordered:
        return "a sort cannot be hashed"
    if not all(type(node) is int and 0 <= node < len(plan.nodes) for node in plan.reducers):
        return "a reducer is on no node"
    if not all(type(unit.reducer) is int and 0 <= unit.reducer < len(plan.reducers) for unit in plan.units):
        return "a unit has no reducer"
    if not all(0 <= figure < 1e300 for unit in plan.units for figure in unit[2:-1]):
        return "a unit has a negative or endless figure"
    if not all(unit.share <= 1 <= unit.holders for unit in plan.units):
        return "a unit has a share above 1, or no holder"
    return None


def _unit_to_json(unit: Unit) -> dict[str, Any]:
    stored = {**unit._asdict(), "start": escape(unit.start)}
    key = stored.pop("key")
    return stored if key is None else {**stored, "key": escape(key)}


def _unit_from_json(stored: Mapping[str, Any]) -> Unit:
    key = unescape(stored["key"]) if "key" in stored else None
    return Unit(**{**stored, "start": unescape(stored["start"]), "key": key})
