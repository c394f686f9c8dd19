"""A step's plan: stored, made from a sample, or none where planning cannot pay."""

from __future__ import annotations

from dataclasses import replace

from mrjob_lelb._core.options import Options
from mrjob_lelb._core.plan import Plan, save_plans, unplanned
from mrjob_lelb._driver.plans import Plans
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.sampling import mean_record_bytes, take_sample
from mrjob_lelb._driver.side_files import check_side_file
from mrjob_lelb._driver.sizing import SMALL_INPUT
from mrjob_lelb._driver.step import Step, has_small_limit
from mrjob_lelb._planning.counts import read_counts
from mrjob_lelb._planning.planner import Goal, make_plan


def plan_step(run: Run, step: Step, plans: Plans) -> Step:
    work, spec = step.work, step.spec
    if spec.map_only:
        return step
    stored = plans.stored_for(work)
    reason = None if stored else _reason_not_to_plan(run, step)
    if stored or reason:
        if work.checks_combiner and spec.shuffle.combine != "never":
            take_sample(run, step, reducers=1)
        plan = stored or unplanned(work.key, spec.hosts, step.reducers, work.traits)
    else:
        plan = _from_a_sample(run, step)
    if reason:
        run.note(spec.step, f"no sampling or planning: {reason}")
    if plan.hashed and spec.limit.cuts and not work.merges:
        run.note(spec.step, "one reducer, since hashing loses the key order that the limit needs")
        plan = unplanned(work.key, spec.hosts, 1, work.traits)
    plans.used.append(plan)
    return step._replace(spec=replace(spec, plan=plan))


def plan_counts_file(counts: str, output: str, options: Options) -> Plan:
    """The `plan` command."""
    check_side_file(output, [counts])
    plan = make_plan(read_counts(counts), _goal_of(options))
    save_plans(output, [plan])
    return plan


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


def _from_a_sample(run: Run, step: Step) -> Plan:
    spec = step.spec
    counts = take_sample(run, step, step.reducers)
    run.progress("planning")
    with run.record.timing("plan"):
        goal = replace(
            _goal_of(run.options),
            reducers=step.reducers,
            combine=spec.shuffle.combine,
            unit_bytes=spec.budget.unit_bytes(spec.input_bytes, mean_record_bytes(counts)),
        )
        return make_plan(counts, goal)


def _reason_not_to_plan(run: Run, step: Step) -> str | None:
    options, work = run.options, step.work
    if options.save_plan:
        return None
    if options.algorithm:
        hashes = options.algorithm == "hash" and not work.traits.ordered
        return "hashing needs no counts" if hashes else None
    if step.reducers == 1 and has_small_limit(run, step.spec):
        return "one reducer is enough for so small a limit"
    needs_ranges = step.reducers > 1 and step.spec.output.ordered and not work.merges
    if step.spec.input_bytes < SMALL_INPUT and not needs_ranges and options.nodes == 1:
        return "the input is too small for it to pay"
    return None
