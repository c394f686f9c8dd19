"""Running a planned step or a stock one, and putting on record what its tasks measured."""

from __future__ import annotations

import shlex
from collections import Counter
from typing import Any, Sequence

from mrjob_lelb._backends.backend import usable_cores
from mrjob_lelb._core.limit import Limit
from mrjob_lelb._core.secrets import redacted
from mrjob_lelb._driver import sizing
from mrjob_lelb._driver.inputs.bad_records import gather_bad_records, warn_of_wide_rows
from mrjob_lelb._driver.inputs.raised import gather_errors
from mrjob_lelb._driver.job import Stats
from mrjob_lelb._driver.output.task_files import gather_task_files
from mrjob_lelb._driver.pending import finish_pending
from mrjob_lelb._driver.profiles import keep_profiles
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.slicing.rounds import run_in_rounds
from mrjob_lelb._driver.step import Step
from mrjob_lelb._engine.context import Counters, add_counters
from mrjob_lelb._engine.slices import MERGE
from mrjob_lelb._io.splits import Source
from mrjob_lelb._kind import Findings
from mrjob_lelb._report.measured import drift_note, placement_note
from mrjob_lelb._report.numbers import counted


def run_step(run: Run, step: Step, directory: str) -> str:
    """Return the directory of the step's parts."""
    spec = step.spec
    outcome, stats, slices, divisible = run_in_rounds(run, step.work, spec, directory)
    tasks = [*_tasks(stats), *slices]
    keep_profiles(run, spec, tasks)
    tally = sum((Counter(task["tally"]) for task in tasks), Counter())
    skipped = gather_bad_records(run, step.work.sources, tasks)
    errors = gather_errors(run, spec.step, step.work.sources, tasks)
    warn_of_wide_rows(run, step.work.sources, tasks)
    findings = Findings(tally, [task["findings"] for task in tasks])
    notes = [*outcome.notes, *step.work.verify(findings)]
    measured = run.record.add_step(spec, stats, simulated=not run.on_cluster, bound=bool(outcome.bound))
    run.record.add_slices(
        measured, [task for task in slices if task["phase"] != MERGE], run.backend.topology.workers
    )
    measured.update(bad_records=skipped, **({"errors": errors} if errors else {}))
    measured["divisible"] = list(divisible)
    if not run.on_cluster:
        measured["cores"] = usable_cores()
    if drift := drift_note(measured):
        notes.append(drift)
    if outcome.bound is not None:
        notes.append(placement_note(measured))
    run.note(spec.step, *notes)
    later = finish_pending(run, step, directory)
    measured["output_records"] += sum(some["output_records"] for some in later)
    if run.kind.ships_job:
        gather_task_files(run.files, directory, f"{directory}/parts")
        _warn_of_printed_rows(run, spec.step, tally, measured["output_records"])
    run.runner.step_counters.append(_summed_counters([*tasks, *_tasks(later)]))
    return f"{directory}/parts"


def run_stock_step(
    run: Run, number: int, sources: Sequence[Source], limit: Limit | None, directory: str
) -> str:
    reducers = 1 if limit and limit.cuts else sizing.asked_reducers(run, number)
    as_given = [source._replace(path=source.original or source.path) for source in sources]
    paths = [source.path for source in run.backend.upload(as_given)]
    with run.record.timing("job"):
        run.runner.step_counters.append(run.backend.run_stock(number, paths, f"{directory}/parts", reducers))
    run.record.add_stock_step(number)
    return f"{directory}/parts"


def dry_run_text(run: Run, step: Step) -> str:
    from mrjob_lelb._report.explain import describe_plan

    spec = step.spec
    text = "This step has no shuffle, so no plan." if spec.map_only else describe_plan(spec.plan)
    command = run.backend.command(spec)
    return text.rstrip("\n") + "\n" + (f"\n{shlex.join(map(redacted, command))}\n" if command else "")


def _warn_of_printed_rows(run: Run, number: int, tally: Counter[str], rows: int) -> None:
    """With no rows at all any line counts, since the job's subprocess may have printed it."""
    printed = tally["printed_rows"] if rows else tally["printed_lines"]
    if printed > rows:
        run.backend.caller.warn(
            f"step {number + 1} printed {counted(printed, 'line')} and gave {counted(rows, 'row')}: what a "
            "job prints goes to standard error, so yield its results, or write them to self.stdout"
        )


def _tasks(stats: Sequence[Stats]) -> list[dict[str, Any]]:
    maps = [task for some in stats for task in some["maps"]]
    return maps + [some["reducer"] for some in stats if "reducer" in some]


def _summed_counters(tasks: Sequence[dict[str, Any]]) -> Counters:
    counters: Counters = {}
    for task in tasks:
        add_counters(counters, task["counters"])
    return counters
