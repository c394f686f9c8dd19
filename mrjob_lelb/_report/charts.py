"""Where the marks of the page's charts go. Each chart thins its labels, so that they never overlap."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Iterator, Mapping, NamedTuple, Sequence

from mrjob_lelb._report.findings import Series, node_order
from mrjob_lelb._report.handing_back import WORDS
from mrjob_lelb._report.numbers import amount, brief, counted, size, wall_and_cpu
from mrjob_lelb._report.subject import Step, Task

FULL, HALF = 1000, 484  # widths, as in page.css
_LETTER, _LINE = 7.7, 17  # the room that a label needs, in the charts' fixed-width font
_NAME = 14  # letters of a node's name
_MOST_CELLS = 48  # on a side of the traffic matrix; more nodes share cells


class Box(NamedTuple):
    """A bar or a cell. Its role is its class in page.css, and its hint shows under the pointer."""

    x: float
    y: float
    width: float
    height: float
    role: str
    hint: str
    shade: float = 1


class Line(NamedTuple):
    """A grid line, a mean or a prediction."""

    x1: float
    y1: float
    x2: float
    y2: float
    role: str


class Label(NamedTuple):
    """Text on a chart."""

    x: float
    y: float
    text: str
    anchor: str = "middle"


@dataclass
class Chart:
    """The marks of one SVG, from the back to the front."""

    name: str
    caption: str
    width: int
    height: float = 0
    grid: list[Line] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    @property
    def is_half(self) -> bool:
        return self.width == HALF


def loads(series: Series, hosts: Sequence[str], top: float, width: int, caption: str) -> Chart:
    """A column for each reducer, on a scale that reaches `top`."""
    chart = Chart(f"{series.name} loads", caption, width)
    left, base, height = 56, 170, 156
    ticks = _ticks(top, 4)
    scale = height / ticks[-1]
    for tick in ticks:
        y = base - tick * scale
        chart.grid.append(Line(left, y, width, y, "grid"))
        chart.labels.append(Label(left - 6, y + 4, brief(tick), "end"))

    count = max(len(series.loads), 1)
    slot = (width - left - 16) / count
    thick = min(slot * 0.8, 90) if slot > 2 else slot
    names_hosts = bool(hosts) and slot > 6 * _LETTER
    labelled = _every(slot, (len(str(count)) + 1) * _LETTER)
    for reducer, load in enumerate(series.loads):
        host = hosts[reducer] if reducer < len(hosts) else ""
        middle = left + (reducer + 0.5) * slot
        x, hint = middle - thick / 2, f"reducer {reducer}{f' on {host}' if host else ''}: {amount(load)}"
        if series.predicted:
            hint += f", predicted {amount(series.predicted[reducer])}"
            y = base - series.predicted[reducer] * scale
            chart.lines.append(Line(x, y, x + thick, y, "predicted"))
        chart.boxes.append(Box(x, base - load * scale, thick, load * scale, series.role, hint))
        if reducer % labelled == 0:
            chart.labels.append(Label(middle, base + _LINE, str(reducer)))
        if names_hosts:
            chart.labels.append(Label(middle, base + 2 * _LINE, _clip(host, int(slot / _LETTER) - 1)))
    mean = base - sum(series.loads) / count * scale
    chart.lines.append(Line(left, mean, width, mean, "mean"))
    chart.height = base + (2 if names_hosts else 1) * _LINE + 6
    return chart


def traffic(nodes: Sequence[str], sent: Mapping[tuple[int, int], float]) -> Chart:
    """A matrix of senders and receivers."""
    together = math.ceil(len(nodes) / _MOST_CELLS)
    green = "stayed local" if together == 1 else "stayed among the nodes that share a cell"
    chart = Chart("traffic between nodes", f"Rows send and columns receive. Green {green}.", HALF)
    cells: dict[tuple[int, int], float] = defaultdict(float)
    for (sender, receiver), count in sent.items():
        cells[sender // together, receiver // together] += count
    firsts = nodes[::together]
    names = firsts if together == 1 else [f"{name} and the next {together - 1}" for name in firsts]
    left, top = _margin(firsts), _LINE + 4
    wide = (HALF - left) / len(firsts)
    high = max(min(wide, 220 / len(firsts), 72), 7)
    most = max(cells.values()) or 1
    for (row, column), count in cells.items():
        x, y = left + column * wide, top + row * high
        role = "local" if row == column else "remote"
        hint = f"{names[row]} to {names[column]}: {size(count)}"
        chart.boxes.append(Box(x, y, wide - 1, high - 1, role, hint, shade=0.08 + 0.62 * count / most))
        if wide > 8 * _LETTER and high > _LINE:
            chart.labels.append(Label(x + wide / 2, y + high / 2 + 4, size(count)))
    rows, columns = _every(high, _LINE), _every(wide, left)
    for place, name in enumerate(firsts):
        if place % rows == 0:
            chart.labels.append(Label(left - 6, top + (place + 0.5) * high + 4, _clip(name), "end"))
        middle = left + (place + 0.5) * wide
        if place % columns == 0 and middle + (left - 10) / 2 <= HALF:
            chart.labels.append(Label(middle, top - 7, _clip(name)))
    chart.height = top + high * len(firsts) + 8
    return chart


class _Bar(NamedTuple):
    """A task on the timeline."""

    task: Task
    role: str
    hint: str


def timeline(step: Step) -> Chart:
    """A band for each node, with as many lanes as it had tasks at once."""
    caption = "Maps are orange and reducers blue, in seconds since the run began."
    if step.slices:
        caption += " Paler bars are slices: they ran what other tasks handed back."
    chart = Chart("tasks over time", caption, FULL)
    by_host: dict[str, list[_Bar]] = defaultdict(list)
    for bar in _bars(step):
        by_host[bar.task["host"] if step.has_nodes else ""].append(bar)
    hosts = sorted(by_host, key=node_order)
    lanes = {host: _lanes([bar.task for bar in by_host[host]]) for host in hosts}
    all_lanes = sum(max(used) + 1 for used in lanes.values())
    lane = min(max(360 / all_lanes, 2), 20)
    ticks = _ticks(
        max(task["start"] + task["seconds"] for task in [*step.maps, *step.reducers, *step.slices]), 8
    )
    left = max(_margin(hosts), 2 * _LETTER)  # the first tick has a label too
    scale = (FULL - left - 32) / ticks[-1]
    y, last_label = 8.0, -math.inf
    for host in hosts:
        height = (max(lanes[host]) + 1) * lane
        if host and y + height / 2 - last_label >= _LINE:
            last_label = y + height / 2
            chart.labels.append(Label(left - 6, last_label + 4, _clip(host), "end"))
        for (task, role, hint), place in zip(by_host[host], lanes[host]):
            x, length = left + max(task["start"], 0) * scale, max(task["seconds"] * scale - 1, 1)
            chart.boxes.append(Box(x, y + place * lane, length, lane * 0.85, role, hint))
        y += height + lane / 3
    for tick in ticks:
        x = left + tick * scale
        chart.grid.append(Line(x, 4, x, y, "grid"))
        chart.labels.append(Label(x, y + _LINE + 2, f"{tick:g} s"))
    chart.height = y + _LINE + 8
    return chart


def _bars(step: Step) -> Iterator[_Bar]:
    for phase, planned in (("map", step.maps), ("reduce", step.reducers)):
        role, item = WORDS[phase].role, WORDS[phase].item
        for number, task in enumerate(planned):
            done = f"{amount(task['records'])} records"
            yield _Bar(task, role, f"{role} {number}, {_about(step, task, done, item)}")
        for task in step.slices_of(phase):
            name = f"a slice of {role} {', '.join(map(str, task['of']))} in round {task['round']}"
            done = counted(task["done"], item)
            yield _Bar(task, f"{role}-slice", f"{name}, {_about(step, task, done, item)}")


def _about(step: Step, task: Task, done: str, item: str) -> str:
    said = f"{task['task_id']} on {task['host']}" if step.has_nodes else task["task_id"]
    said += f": {wall_and_cpu(task['seconds'], task['cpu_seconds'])}, {done}"
    return f"{said}; handed back {counted(task['handed_back'], item)}" if task.get("handed_back") else said


def _lanes(tasks: Sequence[Task]) -> list[int]:
    """Each task's lane, in as few lanes as keep the tasks apart."""
    lanes = [0] * len(tasks)
    ends: list[tuple[float, int]] = []
    for place in sorted(range(len(tasks)), key=lambda place: tasks[place]["start"]):
        start = tasks[place]["start"]
        lanes[place] = heapq.heappop(ends)[1] if ends and ends[0][0] <= start else len(ends)
        heapq.heappush(ends, (start + tasks[place]["seconds"], lanes[place]))
    return lanes


def _ticks(top: float, about: int) -> list[float]:
    """Round figures from 0 to `top` or just above."""
    top = max(top, 1e-3)
    step = _round_up(top / about)
    return [place * step for place in range(math.ceil(top / step) + 1)]


def _every(pitch: float, room: float) -> int:
    return round(_round_up(max(room / pitch, 1)))


def _round_up(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next((factor * power for factor in (1, 2, 5) if factor * power >= least), 10 * power)


def _margin(names: Sequence[str]) -> float:
    return max((len(_clip(name)) for name in names), default=0) * _LETTER + 10


def _clip(name: str, letters: int = _NAME) -> str:
    """Keeps both ends, since hosts are numbered at one or the other."""
    tail = (letters - 1) // 2
    return name if len(name) <= letters else f"{name[: letters - 1 - tail]}…{name[-tail:]}"
