"""From a stored plan or report to the subject that is explained."""

from __future__ import annotations

import os
import shlex
from typing import Any, Mapping, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import printable
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._report.schema import Facts, Report, checked
from mrjob_lelb._report.subject import Step, Subject


def of_plans(name: str, plans: Sequence[Plan]) -> Subject:
    steps = []
    for plan in plans:
        try:
            facts = _checked_facts(plan.facts)
        except ValueError as error:
            raise LELBError(f"{name}: malformed plan: in its facts: {error}") from None
        hosts = [printable(plan.nodes[node]) for node in plan.reducers]
        steps.append(Step(printable(plan.algorithm), hosts, facts, units=len(plan.units)))
    if not plans:
        return Subject("Plan for a job with no shuffle", [], steps)
    job = "your job" if plans[0].traits.users_code else printable(plans[0].key["job"])
    return Subject(f"Plan for {job}", [], steps)


def of_report(name: str, stored: Mapping[str, Any]) -> Subject:
    try:
        report = checked(stored, Report)
        file = printable(shlex.quote(name)) if os.path.isfile(name) else "REPORT"
        steps = [
            Step.of_run({**step, "facts": _checked_facts(step["facts"])}, file, report["seconds"]["total"])
            for step in report["steps"]
        ]
    except ValueError as error:
        raise LELBError(f"{name}: malformed report: {error}") from None
    seconds: dict[str, Any] = dict(report["seconds"])
    title = (
        f"{report['job']} on the {report['runner']} runner: {report['status']}, {seconds.pop('total'):,.2f} s"
    )
    phases = ", ".join(f"{phase} {spent:,.2f} s" for phase, spent in seconds.items() if round(spent, 2))
    error_lines = [printable(line) for line in str(stored.get("error") or "").splitlines()]
    return Subject(title, [line for line in (*error_lines, phases, *report["notes"]) if line], steps)


def _checked_facts(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    if not stored:
        return {}
    facts = checked(stored, Facts)
    if len(facts["loads"]) != len(facts["nodes"]):
        raise ValueError("the loads do not match the nodes")
    if any(visit["node"] >= len(facts["nodes"]) for visit in facts.get("trace", ())):
        raise ValueError("a pick of the trace is on no node")
    return facts
