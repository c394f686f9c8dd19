"""What there is to show about a step, before it becomes text or a page."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple, Sequence

from mrjob_lelb._report.handing_back import DividedPhase, divided_phases
from mrjob_lelb._report.keys import Key, hot_keys, slow_keys
from mrjob_lelb._report.numbers import amount, counted, percent, seconds, size, times_mean
from mrjob_lelb._report.subject import Step
from mrjob_lelb._report.timing import Cause, Slowest, slowest_tasks

_MEASURES = {"complexity": "cost", "time": "ms"}  # what loads are in, where the option's name does not say


class Figure(NamedTuple):
    """One headline number."""

    label: str
    value: str
    remark: str


class Series(NamedTuple):
    """One load for each reducer."""

    role: str  # time, measured, planned or baseline
    name: str
    measure: str
    loads: Sequence[float]
    predicted: Sequence[float] = ()


class Table(NamedTuple):
    """Rows that each start with a name, of a key or a function, and go on with figures."""

    role: str  # slow, keys or profile
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def heading(step: Step) -> str:
    if step.measured.get("resumed"):
        return "Taken from a checkpoint, so nothing was run"
    if step.algorithm == "stock":
        return "Ran as stock mrjob, so nothing was planned or measured"
    parts = ["unplanned" if step.algorithm == "none" else step.algorithm]
    if step.has_nodes:
        parts.append(
            counted(len(step.nodes), "simulated node" if step.measured.get("simulated_nodes") else "node")
        )
    if step.measured:
        parts.append(counted(len(step.maps), "map"))
    parts.append(counted(len(step.hosts), "reducer"))
    if step.slices:
        parts.append(counted(len(step.slices), "slice"))
    if step.units:
        parts.append(counted(step.units, "unit"))
    if step.facts:
        fraction = step.facts["fraction"]
        parts.append("from a table of counts" if fraction is None else f"from {fraction:.1%} of the input")
    return ", ".join(parts)


def baseline_name(step: Step) -> str:
    """What `--algorithm hash` does for this job."""
    return "plain ranges" if step.traits.ordered else "hashing"


def series(step: Step) -> list[Series]:
    """Time, then the loads that were measured or else planned, then those of the baseline."""
    found = []
    if step.reducers:
        name = "time, with its slices" if step.slices_of("reduce") else "time"
        found += [Series("time", name, "seconds", step.reducer_seconds), _measured_series(step)]
    if not step.facts:
        return found
    facts, measure = step.facts, _MEASURES.get(step.balance, step.balance)
    if not step.reducers or step.balance in ("complexity", "pairs"):
        found.append(Series("planned", "plan", measure, facts["reducer_loads"]))
    is_baseline = step.algorithm == "hash" or (step.traits.ordered and len(facts["nodes"]) == 1)
    if is_baseline or len(facts["reducer_loads"]) == 1:
        return found
    name, loads = baseline_name(step), facts["hash"]["reducer_loads"]
    if facts["hash"]["estimate"] or step.reducers:
        name += ", estimated"
    if step.reducers and step.balance == "time":
        return [*found, Series("baseline", name, "seconds", [load / 1000 for load in loads])]
    return [*found, Series("baseline", name, measure, loads)]


def top_of(one: Series, every: Sequence[Series]) -> float:
    """What the scale must reach, which all series of one measure share."""
    alike = [other for other in every if other.measure == one.measure]
    return max((load for other in alike for load in (*other.loads, *other.predicted)), default=0)


def _measured_series(step: Step) -> Series:
    if step.balance == "bytes":
        return Series("measured", "measured", "bytes", [reducer["bytes"] for reducer in step.reducers])
    records = [reducer["records"] for reducer in step.reducers]
    predicted = [reducer["predicted_records"] for reducer in step.reducers]
    return Series("measured", "measured", "records", records, predicted if any(predicted) else ())


def figures(step: Step) -> list[Figure]:
    found = [*map(_divided_figure, divided_phases(step)), *map(_time_figure, slowest_tasks(step))]
    loads = [each for each in series(step) if each.role != "time"]
    if loads:
        # A reducer's records say little of its pairs, which only the plan knows.
        first, *others = loads[1:] if step.reducers and step.balance == "pairs" else loads
        remarks = [f"in {first.measure}"] if step.reducers or step.balance == "pairs" else []
        for other in others:
            unlike = "" if other.measure == first.measure else f" in {other.measure}"
            remarks.append(f"{other.name}: {times_mean(other.loads)}{unlike}")
        found.append(Figure("Heaviest reducer", times_mean(first.loads), "; ".join(remarks)))
    if step.reducers:
        return found + _measured_figures(step)
    return found + _planned_figures(step) if step.facts and step.has_nodes else found


def _divided_figure(divided: DividedPhase) -> Figure:
    remark = f"on {counted(divided.workers, 'worker')}, {divided.balance()}; {divided.handed_back()}"
    return Figure(divided.words.activity.capitalize(), seconds(divided.seconds), remark)


def _time_figure(slowest: Slowest) -> Figure:
    remark = f"{slowest.role} {slowest.number}, {slowest.times_mean:.2f}\N{MULTIPLICATION SIGN} the mean"
    remark += f" of {seconds(slowest.mean)}, with {seconds(slowest.task['cpu_seconds'])} of CPU"
    if slowest.cause is not Cause.NONE:
        remark += f"; the cause is {slowest.reason}"
    return Figure(f"Slowest {slowest.role}", seconds(slowest.seconds), remark)


def _planned_figures(step: Step) -> list[Figure]:
    facts = step.facts
    heaviest = f"no plan goes below {amount(facts['lower_bound'])}"
    if facts["limit"] is not None:
        heaviest += f"; the limit was {amount(facts['limit'])}"
    local = f"no plan as even keeps over {amount(facts['local_bound'])}"
    if step.algorithm != "hash":
        local += f"; {baseline_name(step)}: {step.local_share_unplanned:.1%}"
    kept = f"{amount(facts['local'])} of {amount(facts['total'])}, {percent(facts['local'], facts['total'])}"
    return [
        Figure("Heaviest node", amount(facts["heaviest"]), heaviest),
        Figure("Local records", kept, local),
    ]


def _measured_figures(step: Step) -> list[Figure]:
    mapped = f"of {amount(step.measured['map_output_records'])} that the maps emitted"
    shuffled = Figure("Shuffled records", amount(step.measured["shuffled_records"]), mapped)
    return [_locality_figure(step), shuffled] if step.has_nodes else [shuffled]


def _locality_figure(step: Step) -> Figure:
    measured, facts = step.measured, step.facts
    moved, shuffled = measured["remote_bytes"], measured["shuffled_bytes"]
    local = f"{size(moved)} of {size(shuffled)} changed node"
    if facts and step.algorithm != "hash":
        local += f"; predicted: {percent(facts['local'], facts['total'])}"
        local += f"; {baseline_name(step)}: {step.local_share_unplanned:.1%}"
    return Figure("Stayed local", percent(shuffled - moved, shuffled), local)


def tables(step: Step) -> list[Table]:
    """The slowest keys, the hottest keys, and the top functions of the slowest tasks."""
    place = ["reducer", "node"] if step.has_nodes else ["reducer"]
    slow = [
        [key.name, f"{key.load:,.2f}", f"{key.cpu_seconds:,.2f}", amount(key.records), *_place(step, key)]
        for key in slow_keys(step)
    ]
    found = [Table("slow", "Slowest keys", ["key", "seconds", "of CPU", "records", *place], slow)]
    hot = [[key.name, amount(key.records), *_place(step, key)] for key in hot_keys(step)]
    found.append(Table("keys", "Hottest keys", ["key", "records", *place], hot))
    found += [_profile(slowest) for slowest in slowest_tasks(step) if "profile" in slowest.task]
    return [table for table in found if table.rows]


def _place(step: Step, key: Key) -> list[str]:
    number = key.reducers[0]
    reducer = f"{key.pieces} pieces" if key.pieces > 1 else str(number)
    node = step.hosts[number] if key.pieces == 1 and number < len(step.hosts) else ""
    return [reducer, node] if step.has_nodes else [reducer]


def _profile(slowest: Slowest) -> Table:
    profile = slowest.task["profile"]
    rows = [
        [line["function"], f"{line['seconds']:,.2f}", f"{line['calls']:,}"] for line in profile["functions"]
    ]
    title = f"Top functions of {slowest.role} {slowest.number}, in {profile['file']}"
    return Table("profile", title, ["function", "own seconds", "calls"], rows)


def traffic(step: Step) -> tuple[list[str], Counter[tuple[int, int]]]:
    """The nodes, and the bytes by the numbers of their sender and receiver."""
    flows = step.measured.get("traffic", ()) if step.has_nodes else ()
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
