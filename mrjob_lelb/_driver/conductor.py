"""The one place that knows the order of a run."""

from __future__ import annotations

import contextlib
from typing import Any, Sequence

from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.limit import Limit
from mrjob_lelb._core.plan_files import save_plans
from mrjob_lelb._core.whole_files import write_whole
from mrjob_lelb._driver.checkpoint.steps import Checkpoint, checkpointing
from mrjob_lelb._driver.inputs.bad_files import naming_all_damage
from mrjob_lelb._driver.inputs.listing import Inputs, input_after
from mrjob_lelb._driver.inputs.raised import check_max_errors, tell_of_errors
from mrjob_lelb._driver.output.finishing import Finished, finish
from mrjob_lelb._driver.output.handing_over import publish
from mrjob_lelb._driver.output.publishing import result_staging, staging
from mrjob_lelb._driver.output.task_files import release_task_files
from mrjob_lelb._driver.output.written_files import check_written_files
from mrjob_lelb._driver.planning import plan_step
from mrjob_lelb._driver.plans import Plans
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.step import Step, describe_step, prepare_work
from mrjob_lelb._driver.submitting import dry_run_text, run_step, run_stock_step
from mrjob_lelb._engine.parts import part_name
from mrjob_lelb._io.files import write_file
from mrjob_lelb._io.splits import Source
from mrjob_lelb._report.numbers import counted

_REDUCERS_FOR_KEPT_COUNTS = 64  # kept counts may be planned for more reducers than this machine would use


def run_job(run: Run, paths: Sequence[str], stdout: Any) -> None:
    """Run every step, and publish the result: as `options.output`, to `stdout`, or both."""
    options = run.options
    plans = Plans(options.plan)
    inputs = _start(run, paths, None)
    with result_staging(run, inputs, stdout) as stage:
        try:
            parts, checkpoint = _run_steps(run, inputs, plans, stage.directory)
        except (LELBError, KeyboardInterrupt) as error:
            if options.save_plan and plans.used:
                with contextlib.suppress(LELBError):  # the run's own error matters more
                    save_plans(options.save_plan, plans.used)
            if isinstance(error, LELBError):
                inputs.check_unchanged()  # the likelier cause
            raise
        inputs.check_unchanged()
        if options.save_plan:
            save_plans(options.save_plan, plans.used)
        if parts:
            tell_of_errors(run)
            publish(run, stage, parts, stdout)
            checkpoint.release()
    run.runner.set_succeeded()


def sample_job(run: Run, paths: Sequence[str], path: str | None, stdout: Any) -> None:
    """Run only the sampling job of the first step. The counts go to `path`, or are its result."""
    from mrjob_lelb._driver.sampling import take_sample
    from mrjob_lelb._planning.counts import format_counts

    reason = run.kind.stock_reason(0, run.runner)
    if reason or "reducer" not in run.runner.steps[0]:
        raise UsageError(f"the job's first step cannot be planned: {reason or 'it has no reducer'}")
    inputs = _start(run, paths, path)
    work = prepare_work(run, 0, inputs.sources(), None)
    step = describe_step(run, 0, work, None, Plans(None))
    reducers = run.options.reducers or max(_REDUCERS_FOR_KEPT_COUNTS, len(step.spec.hosts))
    counts = take_sample(run, step, reducers, in_time=False)
    inputs.check_unchanged()
    keys = counted(len(counts.cells), "key")
    run.record.notes.append(f"sampled {counts.fraction:.1%} of the input; the counts have {keys}")
    if path:
        write_whole(path, format_counts(counts))
    else:
        with staging(run, run.options.output, inputs, is_result=True) as stage:
            write_file(run.files, f"{stage.directory}/counts/{part_name(0)}", format_counts(counts))
            publish(run, stage, Finished(f"{stage.directory}/counts"), stdout)
    run.runner.set_succeeded()


def _start(run: Run, paths: Sequence[str], counts: str | None) -> Inputs:
    if not run.runner.steps:
        raise UsageError(f"{run.kind.name} has no steps")
    check_max_errors(run)
    check_written_files(run, paths, counts)
    run.record.counters = run.runner.step_counters
    has_stock_steps = any(run.kind.stock_reason(step, run.runner) for step in run.steps)
    if run.options.requirements:
        from mrjob_lelb._backends.packages.supplying import supply_tasks

        supply_tasks(run.backend, run.options.requirements)
    run.backend.start(run.kind.ships_job, has_stock_steps)
    run.progress("reading the input")
    return Inputs(run, paths)


def _run_steps(run: Run, inputs: Inputs, plans: Plans, directory: str) -> tuple[Finished | None, Checkpoint]:
    """Return the finished parts, or None after a dry run."""
    sources = inputs.sources()
    *earlier, last = run.steps
    with naming_all_damage(run, sources), checkpointing(run, inputs.entries, sources) as checkpoint:
        plans.used += checkpoint.plans
        for number in earlier:
            parts = checkpoint.finished(number)
            if not parts:
                parts = _run_earlier_step(run, number, sources, inputs, plans, checkpoint)
            if not parts:
                run.record.dry_run += "\nLater steps are planned on their own input.\n"
                return None, checkpoint
            sources = input_after(run, number, parts)
        limit = Limit.of(run.options.limit, run.options.offset, run.kind.top)
        parts, step = _run_one(run, last, sources, limit, plans, checkpoint, directory)
    if run.options.dry_run:
        return None, checkpoint
    return finish(run, step, parts, limit, f"{directory}/finished"), checkpoint


def _run_earlier_step(
    run: Run, number: int, sources: Sequence[Source], inputs: Inputs, plans: Plans, checkpoint: Checkpoint
) -> str | None:
    kept_output, plans_before = run.runner.kept_output(number), len(plans.used)
    with staging(run, kept_output, inputs) as stage:
        parts, _ = _run_one(run, number, sources, None, plans, checkpoint, stage.directory)
        if not parts:
            return None
        release_task_files(run.files, parts, parts)
        if run.options.checkpoint:  # it must not keep a result of neither the old input nor the new
            inputs.check_unchanged()
        return checkpoint.keep(number, stage.publish(parts), plans.used[plans_before:], not kept_output)


def _run_one(
    run: Run,
    number: int,
    sources: Sequence[Source],
    limit: Limit | None,
    plans: Plans,
    checkpoint: Checkpoint,
    stage: str,
) -> tuple[str | None, Step | None]:
    """Return the directory of the step's parts, if there was anything to run. Only the last has a `limit`."""
    directory = f"{stage}/step-{number + 1}"
    reason = run.kind.stock_reason(number, run.runner)
    if reason:
        run.record.notes.append(f"step {number + 1} runs as stock mrjob runs it: {reason}")
        _note_pushdown(run, limit, "the last step runs as stock mrjob")
        return None if run.options.dry_run else run_stock_step(run, number, sources, limit, directory), None
    work = prepare_work(run, number, sources, limit)
    _note_pushdown(run, limit, work.pushdown_obstacle)
    step = describe_step(run, number, work, limit, plans)
    if limit and limit.length == 0:
        return None, step
    if resumed := checkpoint.resumed(step):
        plans.used += [resumed.spec.plan] * work.shuffles
    step = resumed or plan_step(run, step, plans)
    if run.options.dry_run:
        run.record.dry_run = dry_run_text(run, step)
        return None, step
    with checkpoint.keeping(step) as kept:
        return run_step(run, kept, directory), step


def _note_pushdown(run: Run, limit: Limit | None, obstacle: str | None) -> None:
    if limit and run.options.limit is not None:
        run.record.notes.append(
            f"the limit was not pushed down: {obstacle}" if obstacle else "the limit was pushed down"
        )
