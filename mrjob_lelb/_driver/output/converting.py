"""Converting large parts side by side, where the result's columns were not known while the reducers ran.

That is a job with a map for each part and no shuffle. Rows that name their own fields are surveyed by another
such job first.
"""

from __future__ import annotations

import os
from dataclasses import replace
from operator import itemgetter
from typing import Any, Sequence

from mrjob_lelb._core.limit import Limit
from mrjob_lelb._driver.job import submit
from mrjob_lelb._driver.output.form import for_the_driver
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.step import Step
from mrjob_lelb._engine.converting import Converting
from mrjob_lelb._engine.spec import Code, Shuffle
from mrjob_lelb._io.files import Entry
from mrjob_lelb._io.splits import Split
from mrjob_lelb._io.writing import Output

# About what one core converts. Lines go through Python, and batches through Arrow.
_LINE_BYTES_PER_SECOND, _BATCH_BYTES_PER_SECOND = 10e6, 200e6
_LEAST_SAVING = 0.1  # seconds


def pays_to_convert(run: Run, step: Step, parts: Sequence[Entry]) -> bool:
    sizes = [part.size for part in parts]
    longest = max(*sizes, sum(sizes) / run.backend.topology.workers, 0)
    pace = _BATCH_BYTES_PER_SECOND if step.work.layout.in_batches else _LINE_BYTES_PER_SECOND
    return (sum(sizes) - longest) / pace > run.backend.round_seconds + _LEAST_SAVING


def surveys_of(run: Run, step: Step, parts: Sequence[Entry], output: Output, directory: str) -> list[Any]:
    """In the order of the parts."""
    plain = Output(rows=output.rows, settings=output.settings)
    tasks = _run(run, step, parts, plain, directory, surveys=True)
    return [task["findings"]["survey"] for task in sorted(tasks, key=itemgetter("number"))]


def converted(run: Run, step: Step, parts: Sequence[Entry], output: Output, directory: str) -> str:
    """Return the directory of the new parts."""
    _run(run, step, parts, output, directory, surveys=False)
    run.record.notes.append("the parts were converted by a job of their own, once their columns were known")
    return f"{directory}/parts"


def _run(
    run: Run, step: Step, parts: Sequence[Entry], output: Output, directory: str, surveys: bool
) -> list[dict[str, Any]]:
    settings = {"parts": parts, "format": for_the_driver(step.work.layout).format, "surveys": surveys}
    spec = replace(
        step.spec,
        code=Code(f"{Converting.__module__}:{Converting.__name__}", settings),
        sources=(),
        splits=[Split(number % len(step.spec.hosts), ()) for number in range(len(parts))],
        shuffle=Shuffle(),
        map_only=True,
        limit=Limit(),
        output=output,
        profile=False,
        job_id=os.urandom(8).hex(),
    )
    return [task for stats in submit(run, step.work, spec, directory) for task in stats["maps"]]
