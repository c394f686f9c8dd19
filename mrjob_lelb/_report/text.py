"""A plan or a report as text for a terminal."""

from __future__ import annotations

import heapq
from typing import Sequence

from mrjob_lelb._report import findings
from mrjob_lelb._report.advice import advise
from mrjob_lelb._report.findings import Series, Table
from mrjob_lelb._report.numbers import amount, counted, size
from mrjob_lelb._report.subject import Step, Subject

_BAR = 20
_EIGHTHS = " ▏▎▍▌▋▊▉"
_MOST_ROWS = 32
_MOST_TRAFFIC_NODES = 8


def as_text(subject: Subject) -> str:
    blocks = [[subject.title, *subject.remarks]]
    for number, step in enumerate(subject.steps, 1):
        if len(subject.steps) > 1:
            blocks.append([f"Step {number}: {findings.heading(step)}"])
        else:
            blocks[0].insert(1, findings.heading(step))
        blocks += [table(findings.figures(step), "<<<"), _loads(step), _traffic(step)]
        blocks += map(_named_rows, findings.tables(step))
        blocks += [advice.lines() for advice in advise(step)]
    return paragraphs(blocks)


def paragraphs(blocks: Sequence[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def table(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, alignments, widths)).rstrip()
        for row in rows
    ]


def _loads(step: Step) -> list[str]:
    # A run's own two series fill the line. The figures above it have the baseline.
    every = findings.series(step)[:2]
    if not every:
        return []
    first = every[0].loads
    shown = sorted(heapq.nlargest(_MOST_ROWS, range(len(first)), key=first.__getitem__))
    columns, alignments = [["reducer", *map(str, shown)]], ">"
    if step.has_nodes:
        hosts = dict(enumerate(step.hosts))
        columns.append(["node", *(hosts.get(reducer, "") for reducer in shown)])
        alignments += "<"
    for series in every:
        top = findings.top_of(series, every)
        loads = [series.loads[reducer] if reducer < len(series.loads) else 0 for reducer in shown]
        columns.append([series.name, *(_bar(load, top) for load in loads)])
        columns.append([series.measure, *map(amount, loads)])
        alignments += "<>"
        if series.role == "time":
            columns.append(_beside_the_time(step, shown))
            alignments += ">"
        if series.predicted:
            columns.append(["predicted", *(amount(series.predicted[reducer]) for reducer in shown)])
            columns.append(["off by", *(_deviation(series, reducer) for reducer in shown)])
            alignments += ">>"
    lines = table(list(zip(*columns)), alignments)
    if len(shown) < len(first):
        rest = counted(len(first) - len(shown), "lighter reducer")
        lines.append(f"and {rest}, down to {amount(min(first))}; --json and --html show them all")
    return lines


def _beside_the_time(step: Step, shown: Sequence[int]) -> list[str]:
    reducers = [step.reducers[number] for number in shown]
    if step.slices_of("reduce"):
        return ["keys handed back", *(amount(reducer.get("handed_back", 0)) for reducer in reducers)]
    return ["of CPU", *(amount(reducer["cpu_seconds"]) for reducer in reducers)]


def _bar(load: float, top: float) -> str:
    whole, eighths = divmod(round(load / top * _BAR * 8) if top else 0, 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()


def _deviation(series: Series, reducer: int) -> str:
    predicted = series.predicted[reducer]
    return f"{series.loads[reducer] / predicted - 1:+.1%}" if predicted else ""


def _traffic(step: Step) -> list[str]:
    nodes, sent = findings.traffic(step)
    if not 1 < len(nodes) <= _MOST_TRAFFIC_NODES:
        return []
    rows = [[name, *(size(sent[row, to]) for to in range(len(nodes)))] for row, name in enumerate(nodes)]
    return table([["from, to", *nodes], *rows], "<" + ">" * len(nodes))


def _named_rows(found: Table) -> list[str]:
    """The name comes last, under the title, because a terminal may draw it wider than its length."""
    header = [*found.header[1:], found.title[0].lower() + found.title[1:]]
    rows = [[*figures, name] for name, *figures in found.rows]
    sides = "".join("<" if name == "node" else ">" for name in found.header[1:])
    return table([header, *rows], sides + "<")
