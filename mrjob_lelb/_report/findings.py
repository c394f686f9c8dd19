"""What there is to show about a step, before it becomes text or a page."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple, Sequence

from mrjob_lelb._report.numbers import amount, counted, percent, size, times_mean
from mrjob_lelb._report.subject import Step

_HOT_KEYS = 10


class Figure(NamedTuple):
    label: str
    value: str
    remark: str


class Series(NamedTuple):
    """One load for each reducer."""

    role: str  # measured, planned or baseline
    name: str
    measure: str
    loads: Sequence[float]
    predicted: Sequence[float] = ()


class HotKey(NamedTuple):
    key: str
    records: str
    reducer: str
    node: str


def heading(step: Step) -> str:
    if step.algorithm == "stock":
        return "Ran as stock mrjob, so nothing was planned or measured"
    tasks = [*step.measured.get("maps", ()), *step.measured.get("reducers", ())]
    nodes = {task["host"] for task in tasks} or step.facts.get("nodes") or set(step.hosts)
    parts = [
        "unplanned" if step.algorithm == "none" else step.algorithm,
        counted(len(nodes), "simulated node" if step.measured.get("simulated_nodes") else "node"),
        *([counted(len(step.measured["maps"]), "map")] if step.measured else []),
        counted(len(step.hosts), "reducer"),
        *([counted(step.units, "unit")] if step.units else []),
    ]
    if step.facts:
        fraction = step.facts["fraction"]
        parts.append("from a table of counts" if fraction is None else f"from {fraction:.1%} of the input")
    return ", ".join(parts)


def baseline_name(step: Step) -> str:
    """What `--algorithm hash` does for this job."""
    return "plain ranges" if step.traits.ordered else "hashing"


def series(step: Step) -> list[Series]:
    found = []
    reducers, facts = step.measured.get("reducers"), step.facts
    if reducers:
        predicted = [reducer["predicted_records"] for reducer in reducers]
        records = [reducer["records"] for reducer in reducers]
        found.append(Series("measured", "measured", "records", records, predicted if any(predicted) else ()))
    if facts:
        measure = "cost" if facts["balance"] == "complexity" else facts["balance"]
        if not reducers or measure != "records":
            found.append(Series("planned", "plan", measure, facts["reducer_loads"]))
        same = step.algorithm == "hash" or (step.traits.ordered and len(facts["nodes"]) == 1)
        if not same and len(facts["reducer_loads"]) > 1:
            name = baseline_name(step) + (", estimated" if facts["hash"]["estimate"] or reducers else "")
            found.append(Series("baseline", name, measure, facts["hash"]["reducer_loads"]))
    return found


def figures(step: Step) -> list[Figure]:
    found = []
    every = series(step)
    if every:
        others = [f"{other.name}: {times_mean(other.loads)}" for other in every[1:]]
        found.append(Figure("Heaviest reducer", times_mean(every[0].loads), "; ".join(others)))
    if step.measured.get("reducers"):
        return found + _measured_figures(step)
    return found + _planned_figures(step) if step.facts else found


def _planned_figures(step: Step) -> list[Figure]:
    facts = step.facts
    heaviest = f"no plan goes below {amount(facts['lower_bound'])}"
    if facts["limit"] is not None:
        heaviest += f"; the limit was {amount(facts['limit'])}"
    local = f"no plan as even keeps over {amount(facts['local_bound'])}"
    if step.algorithm != "hash":
        local += f"; {baseline_name(step)}: {percent(facts['hash']['local'], facts['total'])}"
    kept = f"{amount(facts['local'])} of {amount(facts['total'])}, {percent(facts['local'], facts['total'])}"
    return [
        Figure("Heaviest node", amount(facts["heaviest"]), heaviest),
        Figure("Local records", kept, local),
    ]


def _measured_figures(step: Step) -> list[Figure]:
    measured, facts = step.measured, step.facts
    moved, shuffled = measured["remote_bytes"], measured["shuffled_bytes"]
    local = f"{size(moved)} of {size(shuffled)} changed node"
    if facts and step.algorithm != "hash":
        local += f"; predicted: {percent(facts['local'], facts['total'])}"
        local += f"; {baseline_name(step)}: {percent(facts['hash']['local'], facts['total'])}"
    mapped = f"of {amount(measured['map_output_records'])} that the maps emitted"
    return [
        Figure("Stayed local", percent(shuffled - moved, shuffled), local),
        Figure("Shuffled records", amount(measured["shuffled_records"]), mapped),
    ]


def hot_keys(step: Step) -> list[HotKey]:
    """The measured ones if the step ran, else the plan's."""
    reducers = step.measured.get("reducers", ())
    found = [{**top, "reducer": place} for place, task in enumerate(reducers) for top in task["top_keys"]]
    falling = sorted(found if reducers else step.facts.get("hot_keys", ()), key=lambda hot: -hot["records"])
    hosts = dict(enumerate(step.hosts))
    return [
        HotKey(hot["key"], amount(hot["records"]), str(hot["reducer"]), hosts.get(hot["reducer"], ""))
        for hot in falling[:_HOT_KEYS]
    ]


def traffic(step: Step) -> tuple[list[str], Counter[tuple[int, int]]]:
    """The nodes, and the bytes by the numbers of their sender and receiver."""
    flows = step.measured.get("traffic", ())
    names = {flow[end] for flow in flows for end in ("from", "to")}
    nodes = sorted(names, key=node_order)
    numbers = {name: number for number, name in enumerate(nodes)}
    sent: Counter[tuple[int, int]] = Counter()
    for flow in flows:
        sent[numbers[flow["from"]], numbers[flow["to"]]] += flow["bytes"]
    return nodes, sent


def node_order(name: str) -> tuple[int, str]:
    """Puts node2 before node10."""
    return len(name), name
