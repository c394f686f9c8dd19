"""Converting large parts side by side, where the result's columns were not known while the reducers ran.

That is a job with a map for each part and no shuffle. Rows that name their own fields are surveyed by another
such job first.
"""

from __future__ import annotations

import os
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple, Sequence

from mrjob_lelb._core.limit import Limit
from mrjob_lelb._driver.job import submit
from mrjob_lelb._driver.output.form import for_the_driver, is_one_file
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.step import Step
from mrjob_lelb._engine.converting import Converting
from mrjob_lelb._engine.parts import listed_parts
from mrjob_lelb._engine.spec import Code, Shuffle
from mrjob_lelb._io.files import Entry
from mrjob_lelb._io.splits import Split
from mrjob_lelb._io.writing import Output
from mrjob_lelb._io.writing.compression import ONE_STREAM

# About what one core converts. Lines go through Python, and batches through Arrow.
_LINE_BYTES_PER_SECOND, _BATCH_BYTES_PER_SECOND = 10e6, 200e6
_LEAST_SAVING = 0.1  # seconds


class Converter(NamedTuple):
    """Starts those jobs."""

    run: Run
    step: Step
    parts: Sequence[Entry]
    directory: str

    @classmethod
    def of(
        cls, run: Run, step: Step | None, parts: str | None, output: Output, directory: str
    ) -> Converter | None:
        """None where the driver is as quick alone."""
        if not (step and parts and output.format):
            return None
        in_batches = step.work.layout.in_batches
        if is_one_file(run, output) and (in_batches or output.compression in ONE_STREAM):
            return None  # joining the new parts would be the same work again
        listed = listed_parts(run.files, parts)
        sizes = [part.size for part in listed]
        saved = sum(sizes) - max([*sizes, sum(sizes) / run.backend.topology.workers])
        seconds = saved / (_BATCH_BYTES_PER_SECOND if in_batches else _LINE_BYTES_PER_SECOND)
        return (
            cls(run, step, listed, directory) if seconds > run.backend.round_seconds + _LEAST_SAVING else None
        )

    def surveys(self, output: Output) -> list[Any]:
        """In the order of the parts."""
        plain = Output(rows=output.rows, settings=output.settings)
        tasks = self._tasks(plain, f"{self.directory}-survey", surveys=True)
        return [task["findings"]["survey"] for task in sorted(tasks, key=itemgetter("number"))]

    def converted(self, output: Output) -> str:
        """Return the directory of the new parts."""
        self._tasks(output, self.directory, surveys=False)
        self.run.record.notes.append(
            "the parts were converted by a job of their own, once their columns were known"
        )
        return f"{self.directory}/parts"

    def _tasks(self, output: Output, directory: str, surveys: bool) -> list[dict[str, Any]]:
        run, step, parts, _ = self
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
