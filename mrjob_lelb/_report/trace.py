"""LELB's picks, in the order that the paper marks them."""

from __future__ import annotations

from mrjob_lelb._report.numbers import amount
from mrjob_lelb._report.subject import Step, Subject
from mrjob_lelb._report.text import paragraphs, table

_HEADER = ["pick", "key", "node", "locality", "load", "total", "excess", "test"]


def as_trace(subject: Subject) -> str:
    blocks = []
    for number, step in enumerate(subject.steps, 1):
        if step.facts.get("trace") is not None:
            heading = [f"Step {number}"] if len(subject.steps) > 1 else []
            blocks += [heading + _legend(step), _visits(step)]
    return paragraphs(blocks)


def _legend(step: Step) -> list[str]:
    lines = [
        f"LELB with LTV {amount(step.facts.get('ltv', 0))} visits the cells by falling locality.",
        "A node takes a key when excess = load + total - average is below LTV.",
    ]
    if step.algorithm != "lelb":
        lines.append(f"{step.algorithm} started from these picks, and may have moved any of them.")
    return lines


def _visits(step: Step) -> list[str]:
    rows, picks = [_HEADER], 0
    for visit in step.facts["trace"]:
        picks += visit["taken"]
        left_over = visit["locality"] is None
        passed = "< LTV: taken" if visit["taken"] else ">= LTV: refused"
        rows.append(
            [
                str(picks) if visit["taken"] else "",
                visit["key"],
                step.facts["nodes"][visit["node"]],
                "" if left_over else f"{visit['locality']:.4g}",
                *(amount(visit[name]) for name in ("load", "total", "excess")),
                "no node took it: to the least loaded" if left_over else passed,
            ]
        )
    cut = (
        [f"The plan keeps only these first {len(rows) - 1:,} visits."] if step.facts.get("trace_cut") else []
    )
    return table(rows, "><<>>>><") + cut
