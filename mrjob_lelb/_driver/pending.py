"""Finishing what a step's tasks left in `pending/`, such as the pieces of a split key."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Mapping

from mrjob_lelb._core.plan import unplanned
from mrjob_lelb._driver.inputs.listing import parts_as_sources
from mrjob_lelb._driver.job import Stats, submit
from mrjob_lelb._driver.plans import Plans
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.step import Step, describe_step
from mrjob_lelb._engine.parts import Part, lay_out, listed_parts, part_name
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.writing.rows import Piece


def finish_pending(run: Run, step: Step, directory: str) -> list[Stats]:
    """Add the finished rows to the step's parts: in the driver where they are few, or else by another job."""
    if not run.files.stat(f"{directory}/pending"):
        return []
    rows = step.work.settled(step.spec, run.files, f"{directory}/pending")
    if rows is None:
        return _run_next_stage(run, step, directory)
    _insert_rows(run, step.spec, directory, rows)
    return [{"maps": [], "output_records": len(rows)}]


def _run_next_stage(run: Run, step: Step, directory: str) -> list[Stats]:
    number, own = step.spec.step, f"{directory}/stage"
    work = step.work.next_stage(parts_as_sources(run.files, f"{directory}/pending", f"step {number + 1}"))
    stage = describe_step(run, number, work, None, Plans(None))
    spec = replace(
        stage.spec,
        # There is little left, so it is hashed. The kind merges where order is wanted.
        plan=unplanned(work.key, stage.spec.hosts, max(stage.reducers, 1), work.traits),
        limit=step.spec.limit._replace(pushed_down=False),
        output=step.spec.output._replace(header=""),
    )
    with run.record.timing("job"):
        stats = submit(run, work, spec, own)
    first = len(listed_parts(run.files, f"{directory}/parts"))
    for place, part in enumerate(listed_parts(run.files, f"{own}/parts"), first):
        run.files.rename(part.path, _part_path(spec, directory, place))
    return stats


def _insert_rows(run: Run, spec: Spec, directory: str, rows: Mapping[int, Piece]) -> None:
    """Each row becomes a part, and the later parts move up. So all stay in order, and none is copied."""
    part_of_unit, _ = lay_out(spec.plan, spec.output.ordered)
    written = listed_parts(run.files, f"{directory}/parts")
    # Each as the part that it is or follows, the unit that it follows, and its path.
    parts = [(number, -1, part.path) for number, part in enumerate(written)]
    for unit, row in rows.items():
        path = f"{directory}/settled/{unit}"
        part = Part(
            run.files, path, spec.output, spec.output.load_rows(), spec.budget, run.runner.local_scratch
        )
        with contextlib.closing(part.open(first=False)) as writer:
            writer.write(row)
        parts.append((part_of_unit[unit], unit, path))
    for place, (number, _, path) in reversed(list(enumerate(sorted(parts)))):
        if place != number:
            run.files.rename(path, _part_path(spec, directory, place))


def _part_path(spec: Spec, directory: str, number: int) -> str:
    return f"{directory}/parts/{part_name(number)}{spec.output.suffix}"
