"""A plan or a report as one page, with no script and nothing to fetch."""

from __future__ import annotations

from html import escape
from importlib.resources import files
from typing import Iterable, Iterator

from mrjob_lelb._report import charts, findings
from mrjob_lelb._report.advice import advise
from mrjob_lelb._report.numbers import times_mean
from mrjob_lelb._report.subject import Step, Subject

_SIDE_BY_SIDE = 32  # reducers; more need the whole width
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""


def as_page(subject: Subject) -> str:
    style = files("mrjob_lelb._report").joinpath("page.css").read_text("utf-8")
    body = [_text("h1", subject.title), *(_text("p", remark, "remark") for remark in subject.remarks)]
    for number, step in enumerate(subject.steps, 1):
        prefix = f"Step {number}: " if len(subject.steps) > 1 else ""
        body.append(_box("article", [_text("p", prefix + findings.heading(step), "heading"), *_step(step)]))
    return "\n".join([_HEAD, _text("title", subject.title), _box("style", [style]), _box("main", body), ""])


def _step(step: Step) -> Iterator[str]:
    cards = [
        _box("div", [_text("dt", label), _text("dd", value, "value"), _text("dd", remark)])
        for label, value, remark in findings.figures(step)
    ]
    yield _box("dl", cards)
    yield _section("advice", "What to do", [_text("p", advice) for advice in advise(step)])
    yield _section("loads", "Load of each reducer", list(_loads(step)))
    nodes, sent = findings.traffic(step)
    green = "stayed local" if len(nodes) <= charts.MOST_CELLS else "stayed among the nodes that share a cell"
    matrix = [_figure(f"Rows send and columns receive. Green {green}.", charts.traffic(nodes, sent))]
    sections = [
        _section("traffic", "Bytes from node to node", matrix if nodes else []),
        _section("keys", "Hottest keys", list(_hot_keys(step))),
    ]
    yield _box("div", sections, "pair")
    maps, reducers = step.measured.get("maps", []), step.measured.get("reducers", [])
    if maps or reducers:
        caption = "Maps are orange and reducers blue, in seconds since the run began."
        yield _section("timeline", "Tasks over time", [_figure(caption, charts.timeline(maps, reducers))])


def _loads(step: Step) -> Iterator[str]:
    every = findings.series(step)
    paired = len(every) == 2 and len(every[0].loads) <= _SIDE_BY_SIDE
    drawn = []
    for series in every:
        alike = [other for other in every if other.measure == series.measure]
        top = max(load for other in alike for load in [0, *other.loads, *other.predicted])
        caption = f"{series.name.capitalize()}, in {series.measure}: the heaviest is "
        caption += f"{times_mean(series.loads)} (dashed)."
        caption += " Black marks are the predictions." if series.predicted else ""
        width = charts.HALF if paired else charts.FULL
        drawn.append(_figure(caption, charts.loads(series, step.hosts, top, width)))
    yield from [_box("div", drawn, "pair")] if paired else drawn


def _hot_keys(step: Step) -> Iterator[str]:
    rows = [[_text("td", cell) for cell in hot] for hot in findings.hot_keys(step)]
    if rows:
        header = [_text("th", name) for name in findings.HotKey._fields]
        yield _box("table", [_box("tr", row) for row in [header, *rows]])


def _section(name: str, title: str, content: list[str]) -> str:
    return _box("section", [_text("h2", title), *content], name) if content else ""


def _figure(caption: str, chart: str) -> str:
    return _box("figure", [chart, _text("figcaption", caption)])


def _text(tag: str, text: str, style: str = "") -> str:
    return _box(tag, [escape(text)], style)


def _box(tag: str, markup: Iterable[str], style: str = "") -> str:
    opening = f'<{tag} class="{style}">' if style else f"<{tag}>"
    return opening + "\n".join(markup) + f"</{tag}>"
