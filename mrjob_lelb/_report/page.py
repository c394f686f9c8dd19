"""A plan or a report as one page, with no script and nothing to fetch. The markup is in page.html."""

from __future__ import annotations

import functools
from importlib.resources import files
from typing import Any, Iterator

import jinja2

from mrjob_lelb._report import charts, findings
from mrjob_lelb._report.advice import advise
from mrjob_lelb._report.numbers import times_mean
from mrjob_lelb._report.subject import Step, Subject

_SIDE_BY_SIDE = 32  # reducers; more need the whole width


def as_page(subject: Subject) -> str:
    steps = [_shown(step) for step in subject.steps]
    return _template().render(subject=subject, style=_read("page.css"), steps=steps)


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    return environment.from_string(_read("page.html"))


def _read(name: str) -> str:
    return files("mrjob_lelb._report").joinpath(name).read_text("utf-8")


def _shown(step: Step) -> dict[str, Any]:
    nodes, sent = findings.traffic(step)
    return {
        "heading": findings.heading(step),
        "figures": findings.figures(step),
        "advice": advise(step),
        "loads": list(_load_charts(step)),
        "traffic": charts.traffic(nodes, sent) if nodes else None,
        "tables": findings.tables(step),
        "timeline": charts.timeline(step) if step.maps or step.reducers else None,
    }


def _load_charts(step: Step) -> Iterator[charts.Chart]:
    every = findings.series(step)
    few_reducers = len(step.hosts) <= _SIDE_BY_SIDE
    hosts = step.hosts if step.has_nodes else ()
    for series in every:
        caption = f"{series.name.capitalize()}, in {series.measure}: "
        caption += f"the highest is {times_mean(series.loads)} (dashed)."
        if series.predicted:
            caption += " Black marks are the predictions."
        odd_one_out = len(every) % 2 and series is every[0]
        width = charts.HALF if few_reducers and not odd_one_out else charts.FULL
        yield charts.loads(series, hosts, findings.top_of(series, every), width, caption)
