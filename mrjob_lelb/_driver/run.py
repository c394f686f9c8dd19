"""What every part of the driver works with."""

from __future__ import annotations

from typing import NamedTuple

from mrjob_lelb._backends.backend import Backend
from mrjob_lelb._core.options import Options
from mrjob_lelb._io.files import Files
from mrjob_lelb._kind import Kind
from mrjob_lelb._mrjob.runner import Runner
from mrjob_lelb._report.measured import Record


class Run(NamedTuple):
    """One run of a job: what is done, where, how, and what was measured."""

    kind: Kind
    backend: Backend
    options: Options
    record: Record

    @property
    def runner(self) -> Runner:
        runner: Runner = self.backend.runner
        return runner

    @property
    def files(self) -> Files:
        return self.backend.files

    @property
    def on_cluster(self) -> bool:
        return not self.backend.topology.simulated

    @property
    def steps(self) -> range:
        return range(self.kind.step_count(self.runner))

    def progress(self, text: str) -> None:
        self.backend.caller.progress(text)

    def note(self, step: int, text: str) -> None:
        """Add a line to the summary."""
        self.record.notes.append(f"step {step + 1}: {text}" if len(self.steps) > 1 else text)
