"""The page's three charts, as SVG. Each thins its labels, so that they never run into each other."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from html import escape
from typing import Any, Iterable, Mapping, Sequence

from mrjob_lelb._report.findings import Series, node_order
from mrjob_lelb._report.numbers import amount, brief, size

FULL, HALF = 1000, 484  # widths, as in page.css
_LETTER, _LINE = 7.7, 17  # the room that a label needs, in the charts' fixed-width font
_NAME = 14  # letters of a node's name
MOST_CELLS = 48  # on a side of the traffic matrix; more nodes share cells

Task = Mapping[str, Any]


def loads(series: Series, hosts: Sequence[str], top: float, width: int) -> str:
    """A column for each reducer, on a scale that reaches `top`."""
    left, base, height = 56, 170, 156
    ticks = _ticks(top, 4)
    scale = height / ticks[-1]
    slot = (width - left - 16) / max(len(series.loads), 1)
    thick = min(slot * 0.8, 90) if slot > 2 else slot
    marks = []
    for tick in ticks:
        marks.append(_line(left, base - tick * scale, width, base - tick * scale, "grid"))
        marks.append(_label(left - 6, base - tick * scale + 4, brief(tick), "end"))
    every = _every(slot, (len(str(len(series.loads))) + 1) * _LETTER)
    for reducer, load in enumerate(series.loads):
        middle, host = left + (reducer + 0.5) * slot, hosts[reducer] if reducer < len(hosts) else ""
        x, hint = middle - thick / 2, f"reducer {reducer} on {host}: {amount(load)}"
        if series.predicted:
            hint += f", predicted {amount(series.predicted[reducer])}"
        marks.append(_rect(x, base - load * scale, thick, load * scale, series.role, hint))
        if series.predicted:
            y = base - series.predicted[reducer] * scale
            marks.append(_line(x, y, x + thick, y, "predicted"))
        if reducer % every == 0:
            marks.append(_label(middle, base + _LINE, str(reducer)))
        if slot > 6 * _LETTER:
            marks.append(_label(middle, base + 2 * _LINE, _clip(host, int(slot / _LETTER) - 1)))
    mean = base - sum(series.loads) / max(len(series.loads), 1) * scale
    marks.append(_line(left, mean, width, mean, "mean"))
    return _svg(width, base + (2 if slot > 6 * _LETTER else 1) * _LINE + 6, f"{series.name} loads", marks)


def traffic(nodes: Sequence[str], sent: Mapping[tuple[int, int], float]) -> str:
    together = math.ceil(len(nodes) / MOST_CELLS) or 1
    cells: dict[tuple[int, int], float] = defaultdict(float)
    for (sender, receiver), count in sent.items():
        cells[sender // together, receiver // together] += count
    firsts = nodes[::together]
    names = firsts if together == 1 else [f"{name} and the next {together - 1}" for name in firsts]
    left, top = _margin(firsts), _LINE + 4
    wide = (HALF - left) / max(len(firsts), 1)
    high = max(min(wide, 220 / max(len(firsts), 1), 72), 7)
    most = max(cells.values(), default=0) or 1
    marks = []
    for (row, column), count in cells.items():
        x, y = left + column * wide, top + row * high
        role, hint = "local" if row == column else "remote", f"{names[row]} to {names[column]}: {size(count)}"
        shade = 0.08 + 0.62 * count / most
        marks.append(_rect(x, y, wide - 1, high - 1, role, hint, f' fill-opacity="{shade:.2f}"'))
        if wide > 8 * _LETTER and high > _LINE:
            marks.append(_label(x + wide / 2, y + high / 2 + 4, size(count)))
    rows, columns = _every(high, _LINE), _every(wide, left)
    for place, name in enumerate(firsts):
        if place % rows == 0:
            marks.append(_label(left - 6, top + (place + 0.5) * high + 4, _clip(name), "end"))
        middle = left + (place + 0.5) * wide
        if place % columns == 0 and middle + (left - 10) / 2 <= HALF:
            marks.append(_label(middle, top - 7, _clip(name)))
    return _svg(HALF, top + high * len(firsts) + 8, "traffic between nodes", marks)


def timeline(maps: Sequence[Task], reducers: Sequence[Task]) -> str:
    """A band for each node, with as many lanes as it had tasks at once."""
    by_host: dict[str, list[tuple[str, Task]]] = {}
    for role, tasks in (("map", maps), ("reducer", reducers)):
        for task in tasks:
            by_host.setdefault(task["host"], []).append((role, task))
    hosts = sorted(by_host, key=node_order)
    lanes = {host: _lanes([task for _, task in by_host[host]]) for host in hosts}
    lane = min(max(360 / sum(max(used) + 1 for used in lanes.values()), 2), 20)
    ticks = _ticks(max(task["start"] + task["seconds"] for task in [*maps, *reducers]), 8)
    left = _margin(hosts)
    scale = (FULL - left - 32) / ticks[-1]
    marks, y, labelled = [], 8.0, -math.inf
    for host in hosts:
        height = (max(lanes[host]) + 1) * lane
        if y + height / 2 - labelled >= _LINE:
            labelled = y + height / 2
            marks.append(_label(left - 6, labelled + 4, _clip(host), "end"))
        for (role, task), place in zip(by_host[host], lanes[host]):
            hint = f"{task['task_id']} on {host}: {task['seconds']:.2f} s, {amount(task['records'])} records"
            x, long = left + max(task["start"], 0) * scale, max(task["seconds"] * scale - 1, 1)
            marks.append(_rect(x, y + place * lane, long, lane * 0.85, role, hint))
        y += height + lane / 3
    axis = [_line(left + tick * scale, 4, left + tick * scale, y, "grid") for tick in ticks]
    axis += [_label(left + tick * scale, y + _LINE + 2, f"{tick:g} s") for tick in ticks]
    return _svg(FULL, y + _LINE + 8, "tasks over time", axis + marks)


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


def _svg(width: float, height: float, name: str, marks: Iterable[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height:.0f}" role="img" aria-label="{name}">{"".join(marks)}</svg>'


def _rect(x: float, y: float, width: float, height: float, role: str, hint: str, more: str = "") -> str:
    place = f'x="{x:.2f}" y="{y:.2f}" width="{width:.2f}" height="{height:.2f}"'
    return f'<rect class="{role}" {place}{more}><title>{escape(hint)}</title></rect>'


def _line(x1: float, y1: float, x2: float, y2: float, role: str) -> str:
    return f'<line class="{role}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def _label(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'
