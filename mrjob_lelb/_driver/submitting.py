"""Handing a step to the backend, and taking in what its tasks measured."""

from __future__ import annotations

import contextlib
import json
import shlex
from collections import Counter
from dataclasses import replace
from typing import Any, Iterator, Mapping, Sequence

from mrjob_lelb._backends.backend import Outcome
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.interrupts import uninterrupted
from mrjob_lelb._core.limit import Limit
from mrjob_lelb._core.plan import unplanned
from mrjob_lelb._driver import sizing
from mrjob_lelb._driver.inputs import naming_places, parts_as_sources
from mrjob_lelb._driver.plans import Plans
from mrjob_lelb._driver.profiles import keep_profiles
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.step import Step, describe_step
from mrjob_lelb._driver.watching import watched
from mrjob_lelb._engine.context import Counters
from mrjob_lelb._engine.parts import lay_out, part_name
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import open_store
from mrjob_lelb._io.files import read_file, side_by_side, visible_files
from mrjob_lelb._io.splits import Source
from mrjob_lelb._report.measured import drift_note, placement_note

Stats = Mapping[str, Any]  # what one task left: its `maps`, its `reducer` and its `output_records`


def run_step(run: Run, step: Step, directory: str) -> str:
    """Return the directory of the step's parts."""
    spec = step.spec
    with run.record.timing("job"), _store(run, spec), naming_places(run.files, step.work.sources):
        outcome = _run_watched(run, spec, directory)
    stats = _stats_of(run, spec, directory)
    keep_profiles(run, spec, _tasks(stats))
    tally = sum((Counter(task["tally"]) for task in _tasks(stats)), Counter())
    notes = [*outcome.notes, *step.work.verify(tally)]
    measured = run.record.add_step(spec, stats, simulated=not run.on_cluster, bound=bool(outcome.bound))
    if drift := drift_note(measured):
        notes.append(drift)
    if outcome.bound is not None:
        notes.append(placement_note(measured))
    for note in notes:
        run.note(spec.step, note)
    if run.files.stat(f"{directory}/pending"):
        later = _run_next_stage(run, step, directory)
        measured["output_records"] += sum(task["output_records"] for task in later)
        stats += later
    run.runner.step_counters.append(_summed_counters(stats))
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
    return text.rstrip("\n") + "\n" + (f"\n{shlex.join(command)}\n" if command else "")


def _run_watched(run: Run, spec: Spec, directory: str) -> Outcome:
    with watched(run, spec) as watched_spec:
        return run.backend.run(watched_spec, directory)


def _run_next_stage(run: Run, step: Step, directory: str) -> list[Stats]:
    """Finish what the tasks left pending, such as the pieces of a split key. Its parts follow the step's."""
    number, own = step.spec.step, f"{directory}/stage"
    work = step.work.next_stage(parts_as_sources(run.files, f"{directory}/pending", f"step {number + 1}"))
    stage = describe_step(run, number, work, None, Plans(None))
    spec = replace(stage.spec, limit=step.spec.limit._replace(pushed_down=False))
    spec = replace(spec, output=step.spec.output._replace(header=""))
    if work.shuffles:  # there is little left, and the kind merges where order is wanted
        spec = replace(spec, plan=unplanned(work.key, spec.hosts, stage.reducers, work.traits))
    with run.record.timing("job"), _store(run, spec), naming_places(run.files, work.sources):
        run.backend.run(spec, own)
    stats = _stats_of(run, spec, own)
    first = len(visible_files(run.files, f"{directory}/parts"))
    for place, part in enumerate(visible_files(run.files, f"{own}/parts"), first):
        run.files.rename(part.path, f"{directory}/parts/{part_name(place)}{spec.output.suffix}")
    return stats


def _stats_of(run: Run, spec: Spec, directory: str) -> list[Stats]:
    """What the tasks measured, once it is clear that all of them have left their parts."""
    tasks = len(spec.splits) if spec.map_only else spec.reducers
    parts = tasks if spec.map_only else len(lay_out(spec.plan, spec.output.ordered)[1])
    parts_found = visible_files(run.files, f"{directory}/parts")
    stats_found = visible_files(run.files, f"{directory}/stats")
    if (len(parts_found), len(stats_found)) != (parts, tasks):
        raise LELBError(
            f"the job left {len(parts_found)} of {parts} parts, from {len(stats_found)} of {tasks} tasks"
        )
    return side_by_side(
        lambda entry: json.loads(read_file(run.files, entry.path)), stats_found, run.on_cluster
    )


def _tasks(stats: Sequence[Stats]) -> list[dict[str, Any]]:
    maps = [task for some in stats for task in some["maps"]]
    return maps + [some["reducer"] for some in stats if "reducer" in some]


def _summed_counters(stats: Sequence[Stats]) -> Counters:
    counters: Counters = {}
    for task in _tasks(stats):
        for group, amounts in task["counters"].items():
            summed = counters.setdefault(group, {})
            for name, amount in amounts.items():
                summed[name] = summed.get(name, 0) + amount
    return counters


@contextlib.contextmanager
def _store(run: Run, spec: Spec) -> Iterator[None]:
    """Check the user's store before the job, and empty it afterwards."""
    if not spec.shuffle.store:
        yield
        return
    store = open_store(spec.shuffle.store, spec.job_id, run.files if run.on_cluster else None)
    hosts = [spec.address_of(reducer) for reducer in range(spec.reducers)]
    store.check(hosts)
    try:
        yield
    finally:
        try:
            with uninterrupted():
                store.clear(hosts)
        except LELBError as error:
            run.note(spec.step, f"the job's data could not be removed from {error}")
