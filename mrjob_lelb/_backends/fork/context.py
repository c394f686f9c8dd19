"""The surroundings of a task under `-r inline`."""

from __future__ import annotations

from dataclasses import dataclass

from mrjob_lelb._engine.context import TaskContext


@dataclass
class InlineContext(TaskContext):
    """The task shares the driver's machine, so a job's script is run where the user keeps it."""

    driver_directory: str = "."
    in_process: bool = False  # it even runs in the driver
