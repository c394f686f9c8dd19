"""Asking the planner, for a step or for the `plan` command. A run that needs no plan never loads it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping

from mrjob_lelb._core.options import Options
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.sampling import mean_record_bytes, take_sample
from mrjob_lelb._driver.step import Step
from mrjob_lelb._planning.costs import Costs, read_costs
from mrjob_lelb._planning.counts import Counts, read_counts
from mrjob_lelb._planning.planner import Goal, make_plan
from mrjob_lelb._planning.staleness import checked

_LONG_MERGE = 250_000  # records that reach the reducers


def from_a_file(path: str, options: Options) -> Plan:
    counts = read_counts(path)
    return make_plan(counts, replace(_goal_of(options), costs=_costs(options, counts.key)))


def from_a_sample(run: Run, step: Step, stripes: bool) -> Plan:
    costs = _costs(run.options, step.work.key)
    counts = take_sample(run, step, step.reducers)
    run.progress("planning")
    stripes = stripes and not _ranges_save_a_long_merge(run, step, counts)
    with run.record.timing("plan"):
        return make_plan(counts, replace(_goal_for(run, step, counts, stripes), costs=costs))


def checked_by_a_sample(run: Run, step: Step, stored: Plan, stripes: bool) -> Plan:
    counts = take_sample(run, step, step.reducers)
    with run.record.timing("plan"):
        plan, note = checked(stored, counts, _goal_for(run, step, counts, stripes))
    if note:
        run.note(step.spec.step, note)
    return plan


def _ranges_save_a_long_merge(run: Run, step: Step, counts: Counts) -> bool:
    """The driver merges stripes alone, and for a row that takes as long as a built-in job's reducer does.

    Ranges are safe there: after a local reduce all keys weigh and cost alike, and this sample is fresh.
    """
    traits, spec = step.work.traits, step.spec
    reduces_locally = traits.shrinks and spec.shuffle.combine in ("auto", "always")
    if not spec.output.ordered or not reduces_locally or traits.users_code or traits.splittable:
        return False
    if counts.heads_only or run.options.save_plan:
        return False
    return sum(cell.reduced for row in counts.cells.values() for cell in row.values()) > _LONG_MERGE


def _goal_of(options: Options) -> Goal:
    return Goal(
        reducers=options.reducers,
        algorithm=options.algorithm or "refined",
        ltv=options.ltv,
        tolerance=options.tolerance,
        combine=options.combine,
        complexity=options.complexity,
        balance=options.balance,
        capacities=options.capacities,
    )


def _goal_for(run: Run, step: Step, counts: Counts, stripes: bool) -> Goal:
    spec, budget = step.spec, step.spec.budget
    shuffled = sum(cell.bytes for by_node in counts.cells.values() for cell in by_node.values())
    fitting = budget.unit_bytes(spec.input_bytes, mean_record_bytes(counts))
    return replace(
        _goal_of(run.options),
        reducers=step.reducers,
        combine=spec.shuffle.combine,
        unit_bytes=max(fitting, budget.least_unit_bytes(shuffled, step.work.block_bytes)),
        stripes=stripes,
    )


def _costs(options: Options, key: Mapping[str, Any]) -> Costs | None:
    return read_costs(options.learn_from, key) if options.learn_from else None
