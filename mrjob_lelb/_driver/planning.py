"""A step's plan: stored, made from a sample, or none where planning cannot pay."""

from __future__ import annotations

from dataclasses import replace

from mrjob_lelb._core.options import Options
from mrjob_lelb._core.plan import Plan, save_plans, unplanned
from mrjob_lelb._driver.output.side_files import check_side_file
from mrjob_lelb._driver.plans import Plans
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.sizing import SMALL_INPUT
from mrjob_lelb._driver.step import Step, has_small_limit

_FEW_ROWS = 100_000


def plan_step(run: Run, step: Step, plans: Plans) -> Step:
    work, spec = step.work, step.spec
    if spec.map_only:
        return step
    stored = plans.stored_for(work)
    if stored:
        plan = _stored_or_better(run, step, stored)
    elif reason := _reason_not_to_plan(run, step):
        _run_trials(run, step)
        run.note(spec.step, f"no sampling or planning: {reason}")
        plan = unplanned(work.key, spec.hosts, step.reducers, work.traits)
    else:
        plan = _from_a_sample(run, step)
    if plan.hashed and spec.limit.cuts and not work.merges:
        run.note(spec.step, "one reducer, since hashing loses the key order that the limit needs")
        plan = unplanned(work.key, spec.hosts, 1, work.traits)
    plan = work.completed(plan)
    plans.used.append(plan)
    return step._replace(spec=replace(spec, plan=plan))


def plan_counts_file(path: str, output: str, options: Options) -> Plan:
    """The `plan` command."""
    from mrjob_lelb._driver.planning_from_counts import from_a_file

    check_side_file(output, [path, *filter(None, [options.learn_from])])
    plan = from_a_file(path, options)
    save_plans(output, [plan])
    return plan


def _from_a_sample(run: Run, step: Step) -> Plan:
    from mrjob_lelb._driver.planning_from_counts import from_a_sample

    return from_a_sample(run, step, stripes=not _needs_ranges(step))


def _stored_or_better(run: Run, step: Step, stored: Plan) -> Plan:
    """The plan that the user gave, unless it cannot serve this job or would be worse than hashing."""
    from mrjob_lelb._driver.planning_from_counts import checked_by_a_sample
    from mrjob_lelb._planning.staleness import bets_on_its_sample

    reason = _reason_not_to_follow(step, stored)
    if reason:
        run.note(step.spec.step, f"this run was planned anew: {reason}")
        return _from_a_sample(run, step)
    plan = stored
    if bets_on_its_sample(stored):
        plan = checked_by_a_sample(run, step, stored, stripes=not _needs_ranges(step))
    else:
        _run_trials(run, step)
    return replace(plan, traits=step.work.traits)  # the job may have changed since


def _reason_not_to_follow(step: Step, stored: Plan) -> str | None:
    if stored.pieces and not step.work.traits.splittable:
        return "the plan splits keys, and this run cannot"
    if _needs_ranges(step) and not stored.in_key_order and not stored.hashed:
        return "the plan's stripes lose the key order that the output needs"
    return None


def _run_trials(run: Run, step: Step) -> None:
    """The sampling job tries a user's combiner and `@splittable`, so it runs even if no counts are needed."""
    work = step.work
    tries_combiner = work.checks_combiner and step.spec.shuffle.combine != "never"
    if tries_combiner or (work.traits.splittable and work.traits.users_code):
        from mrjob_lelb._driver.sampling import take_sample

        take_sample(run, step, reducers=1)


def _needs_ranges(step: Step) -> bool:
    return step.reducers > 1 and step.spec.output.ordered and not step.work.merges


def _reason_not_to_plan(run: Run, step: Step) -> str | None:
    options, work = run.options, step.work
    if options.save_plan or options.learn_from:
        return None
    if options.algorithm:
        hashes = options.algorithm == "hash" and not work.traits.ordered
        return "hashing needs no counts" if hashes else None
    if step.reducers == 1 and has_small_limit(run, step.spec):
        return "one reducer is enough for so small a limit"
    if _is_small(step) and not _needs_ranges(step) and options.nodes == 1:
        return "the input is too small for it to pay"
    return None


def _is_small(step: Step) -> bool:
    if step.work.outgrows_input and step.reducers > 1:
        return False
    rows = sum(source.rows for source in step.work.sources)  # Parquet packs them tightly
    return step.spec.input_bytes < SMALL_INPUT and rows < _FEW_ROWS
