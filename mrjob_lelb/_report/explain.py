"""`explain`: a plan or a report as text, JSON, LELB's trace or a page."""

from __future__ import annotations

import json
from typing import Any, Mapping

from mrjob_lelb._core.documents import read_document
from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.keytext import escape, unescape
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._core.plan_files import plans_in
from mrjob_lelb._report.advice import advise
from mrjob_lelb._report.reading import of_plans, of_report
from mrjob_lelb._report.subject import Step, Subject
from mrjob_lelb._report.text import as_text
from mrjob_lelb._report.trace import as_trace

FORMS = ("text", "json", "trace", "html")


def explain(path: str, form: str = "text") -> str:
    """Explain the plan or report in a file. The result ends with a line break."""
    _check_form(path, form)
    kind, document = read_document(path, "plan", "report")
    if kind == "report":
        return explain_report(path, document, form)
    plans = plans_in(path, document)
    subject = of_plans(path, plans)
    if form != "json":
        return _rendered(path, subject, form)
    steps = [_plan_fields(plan, step) for plan, step in zip(plans, subject.steps)]
    heaviest = max(steps, key=lambda step: step["total"], default={})
    return _dump({**heaviest, "steps": steps} if len(steps) != 1 else heaviest)


def explain_report(name: str, report: Mapping[str, Any], form: str = "text") -> str:
    """The same for a report at hand. `name` is for error messages."""
    _check_form(name, form)
    subject = of_report(name, report)
    if form != "json":
        return _rendered(name, subject, form)
    return _dump({**report, "advice": [str(advice) for step in subject.steps for advice in advise(step)]})


def describe_plan(plan: Plan) -> str:
    """What `explain` prints for a file that holds this plan."""
    return as_text(of_plans("the plan", [plan]))


def _check_form(name: str, form: str) -> None:
    if form not in FORMS:
        raise UsageError(f"{name}: cannot explain as {form!r}: use one of {', '.join(FORMS)}")


def _rendered(name: str, subject: Subject, form: str) -> str:
    if form == "text":
        return as_text(subject)
    if form == "html":
        from mrjob_lelb._report.page import as_page

        return as_page(subject)
    if not any("trace" in step.facts for step in subject.steps):
        raise LELBError(f"{name}: there is no trace, because LELB did not run; use --algorithm lelb")
    return as_trace(subject)


def _plan_fields(plan: Plan, step: Step) -> dict[str, Any]:
    unplanned = {"loads": [0] * len(plan.nodes), "local": 0, "total": 0, "lower_bound": 0}
    # The plan's own facts, since checking turns whole numbers into floats.
    facts = {name: value for name, value in plan.facts.items() if name not in ("keys", "trace", "trace_cut")}
    if facts:
        facts = {"in_key_order": None, "ltv": None, **facts}
    nodes = [plan.nodes[plan.owner(unit)] for unit in range(len(plan.units))]
    owners = {escape(unit.key): node for unit, node in zip(plan.units, nodes) if unit.key is not None}
    owners.update((escape(key), nodes[unit]) for key, unit in plan.placed.items())
    owners.update((key, nodes[plan.unit_of(unescape(key))]) for key in step.facts.get("keys") or ())
    ranges = [
        {
            "start": escape(unit.start),
            "node": node,
            "reducer": unit.reducer,
            "load": unit.load,
            "stripe": unit.stripe,
        }
        for unit, node in zip(plan.units, nodes)
    ]
    return {
        "algorithm": plan.algorithm,
        "key": plan.key,
        **unplanned,
        **facts,
        "nodes": list(plan.nodes),
        "reducers": [plan.nodes[node] for node in plan.reducers],
        "owners": dict(sorted(owners.items())),
        "ranges": [] if plan.hashed else ranges,
        "advice": [str(advice) for advice in advise(step)],
    }


def _dump(fields: Mapping[str, Any]) -> str:
    return json.dumps(fields, indent=1) + "\n"
