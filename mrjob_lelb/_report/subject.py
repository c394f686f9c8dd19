"""What is being explained: a plan or a report, checked once so that no renderer has to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import printable
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._core.traits import Traits, traits_in_version_1

# A shape is a type, a list of one shape, an object of shapes, or a tuple that adds None as a choice.
# `float` is a figure of 0 or more, and `_Signed` one of any sign.
_Signed = object()
_FACTS = {
    "job": str,
    "traits": (dict.fromkeys(Traits._fields, bool), None),
    "nodes": [str],
    "fraction": (float, None),
    "balance": str,
    "combine": str,
    "tolerance": float,
    "loads": [float],
    "heaviest": float,
    "lower_bound": float,
    "limit": (float, None),
    "local": float,
    "local_bound": float,
    "total": float,
    "reducer_loads": [float],
    "hot_keys": [{"key": str, "records": float, "load": float, "reducer": int}],
    "hash": {"reducer_loads": [float], "local": float, "estimate": bool},
    "in_key_order": (bool, None),
    "keys": ([str], None),
    "ltv": (float, None),
    "trace_cut": (bool, None),
    "trace": (
        [
            {
                "key": str,
                "node": int,
                "locality": (float, None),
                "load": float,
                "total": float,
                "excess": _Signed,
                "taken": bool,
            }
        ],
        None,
    ),
}
_TASK = {"host": str, "task_id": str, "planned_host": (str, None), "start": _Signed, "seconds": float}
_MEASURED = {
    "algorithm": str,
    "simulated_nodes": bool,
    "map_output_records": float,
    "shuffled_records": float,
    "shuffled_bytes": float,
    "remote_bytes": float,
    "traffic": [{"from": str, "to": str, "bytes": float}],
    "maps": [{**_TASK, "records": float}],
    "reducers": [
        {
            **_TASK,
            "records": float,
            "predicted_records": float,
            "top_keys": [{"key": str, "records": float}],
        }
    ],
}
_PHASES = ("sample", "plan", "job", "publish")
_SECONDS = {"total": float, **dict.fromkeys(_PHASES, (float, None))}
_RUN = {"status": str, "job": str, "runner": str, "seconds": _SECONDS, "notes": [str]}


@dataclass(frozen=True)
class Step:
    algorithm: str
    hosts: Sequence[str]  # each reducer's node
    facts: Mapping[str, Any]  # empty where nothing was planned
    measured: Mapping[str, Any] = field(default_factory=dict)  # empty for a plan
    units: int | None = None

    @property
    def traits(self) -> Traits:
        stated = self.facts.get("traits")
        return Traits(**stated) if stated else traits_in_version_1(self.facts.get("job", ""))


@dataclass(frozen=True)
class Subject:
    title: str
    remarks: Sequence[str]
    steps: Sequence[Step]


def of_plans(name: str, plans: Sequence[Plan]) -> Subject:
    try:
        steps = [
            Step(
                _conform(plan.algorithm, str, "algorithm"),
                [printable(plan.nodes[node]) for node in plan.reducers],
                _facts(plan.facts),
                units=len(plan.units),
            )
            for plan in plans
        ]
        job = _conform(plans[0].key["job"], str, "job") if plans else "a job with no shuffle"
    except ValueError as error:
        raise LELBError(f"{name}: malformed plan: {error}") from None
    return Subject(f"Plan for {'your job' if plans and plans[0].traits.users_code else job}", [], steps)


def of_report(name: str, report: Mapping[str, Any]) -> Subject:
    try:
        run = _conform(report, _RUN, "report")
        steps = []
        for place, measured in enumerate(_conform(report.get("steps"), [_MEASURED], "steps")):
            hosts = [reducer["host"] for reducer in measured["reducers"]]
            facts = _facts(report["steps"][place].get("facts"))
            steps.append(Step(measured["algorithm"], hosts, facts, measured))
        error_lines = [printable(line) for line in str(report.get("error") or "").splitlines()]
    except ValueError as error:
        raise LELBError(f"{name}: malformed report: {error}") from None
    title = f"{run['job']} on the {run['runner']} runner: {run['status']}, {run['seconds']['total']:,.2f} s"
    seconds = {name: round(run["seconds"][name] or 0, 2) for name in _PHASES}
    phases = ", ".join(f"{name} {spent:,.2f} s" for name, spent in seconds.items() if spent)
    return Subject(title, [line for line in (*error_lines, phases, *run["notes"]) if line], steps)


def _facts(stored: Any) -> Mapping[str, Any]:
    if stored == {}:
        return {}
    facts: dict[str, Any] = _conform(stored, _FACTS, "facts")
    if len(facts["loads"]) != len(facts["nodes"]) or not facts["loads"] or not facts["reducer_loads"]:
        raise ValueError("facts: the loads do not match the nodes")
    if any(visit["node"] >= len(facts["nodes"]) for visit in facts["trace"] or ()):
        raise ValueError("facts.trace: a pick is on no node")
    return facts


def _conform(value: Any, shape: Any, where: str) -> Any:
    """The part of `value` that the shape names, with every text made printable."""
    if isinstance(shape, tuple):
        return None if value is None else _conform(value, shape[0], where)
    if isinstance(shape, list) and isinstance(value, list):
        return [_conform(item, shape[0], where) for item in value]
    if isinstance(shape, dict) and isinstance(value, dict):
        return {name: _conform(value.get(name), inner, f"{where}.{name}") for name, inner in shape.items()}
    if shape is str and isinstance(value, str):
        return printable(value)
    if shape is bool and isinstance(value, bool):
        return value
    number = type(value) is int or (type(value) is float and shape is not int)
    if number and shape in (int, float, _Signed) and abs(value) < 1e300 and (value >= 0 or shape is _Signed):
        return value
    raise ValueError(f"{where} is missing or has a wrong value")
