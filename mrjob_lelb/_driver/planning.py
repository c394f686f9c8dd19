"""A step's plan: stored, made from a sample, or none where planning cannot pay."""

from __future__ import annotations

from dataclasses import replace

from mrjob_lelb._core.errors import TooSlowError
from mrjob_lelb._core.options import Options
from mrjob_lelb._core.plan import Plan, unplanned
from mrjob_lelb._core.plan_files import save_plans
from mrjob_lelb._driver.output.side_files import check_side_file
from mrjob_lelb._driver.plans import Plans
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.sizing import SMALL_INPUT
from mrjob_lelb._driver.step import Step, has_small_limit
from mrjob_lelb._engine.spec import Spec

_FEW_ROWS = 100_000


def plan_step(run: Run, step: Step, plans: Plans) -> Step:
    work, spec = step.work, step.spec
    if spec.map_only:
        return step
    stored = plans.stored_for(work)
    hashing = unplanned(work.key, spec.hosts, step.reducers, work.traits)
    reason = None if stored else _reason_not_to_plan(run, step)
    if reason:
        run.note(spec.step, f"no sampling or planning: {reason}")
    try:
        if reason or (stored and _needs_no_sample(step, stored)):
            plan = replace(stored, traits=work.traits) if stored else hashing
            spec = _tried(run, step)
        else:
            plan = _stored_or_better(run, step, stored) if stored else _from_a_sample(run, step)
    except TooSlowError:
        run.note(
            spec.step, "no sample: the mapper is too slow for a useful one; --seed takes it all the same"
        )
        plan = (
            replace(stored, traits=work.traits)
            if stored and not _reason_not_to_follow(step, stored)
            else hashing
        )
        spec = replace(spec, shuffle=spec.shuffle._replace(untried=_has_trials(step)))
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

    reason = _reason_not_to_follow(step, stored)
    if reason:
        run.note(step.spec.step, f"this run was planned anew: {reason}")
        return _from_a_sample(run, step)
    plan = checked_by_a_sample(run, step, stored, stripes=not _needs_ranges(step))
    return replace(plan, traits=step.work.traits)  # the job may have changed since


def _needs_no_sample(step: Step, stored: Plan) -> bool:
    from mrjob_lelb._planning.staleness import bets_on_its_sample

    return not _reason_not_to_follow(step, stored) and not bets_on_its_sample(stored)


def _reason_not_to_follow(step: Step, stored: Plan) -> str | None:
    if stored.pieces and not step.work.traits.splittable:
        return "the plan splits keys, and this run cannot"
    if _needs_ranges(step) and not stored.in_key_order and not stored.hashed:
        return "the plan's stripes lose the key order that the output needs"
    return None


def _tried(run: Run, step: Step) -> Spec:
    """A user's combiner and `@splittable` get their trial even where no counts are needed.

    A slow mapper often has side effects, so a small input is not sampled: the step tries them on its records.
    """
    if _has_trials(step) and _is_small(step):
        return replace(step.spec, shuffle=step.spec.shuffle._replace(untried=True))
    if _has_trials(step):
        from mrjob_lelb._driver.sampling import take_sample

        take_sample(run, step, reducers=1)
    return step.spec


def _has_trials(step: Step) -> bool:
    traits, combines = step.work.traits, step.spec.shuffle.combine != "never"
    return traits.users_code and (combines or (traits.splittable and not traits.pairwise))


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
