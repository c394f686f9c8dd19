"""What every part of the driver works with."""

from __future__ import annotations

from typing import NamedTuple

from mrjob_lelb._backends.backend import Backend
from mrjob_lelb._core.options import Options
from mrjob_lelb._io.files import Files, is_uri
from mrjob_lelb._kind import Alert, Kind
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

    def note(self, step: int, *texts: str) -> None:
        """Add lines to the summary."""
        for text in texts:
            if isinstance(text, Alert):
                self.backend.caller.warn(text)
            self.record.notes.append(f"step {step + 1}: {text}" if len(self.steps) > 1 else str(text))

    def tasks_reach(self, path: str) -> bool:
        return is_uri(path) or not self.on_cluster

    def is_run_by_hadoop(self, step: int) -> bool:
        """Whether Hadoop's own formats and codecs read and write the step's files."""
        return self.on_cluster and bool(self.kind.stock_reason(step, self.runner))
