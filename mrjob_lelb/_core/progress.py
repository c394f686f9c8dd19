"""A running step, as the progress display gets it."""

from __future__ import annotations

from typing import NamedTuple, Sequence


class Phase(NamedTuple):
    """The maps or the reducers of a step."""

    name: str
    done: float
    total: float
    unit: str  # of those two: "bytes" or "records"
    finished_tasks: int
    tasks: int
    seconds: float  # since its first task began
    least_seconds_left: float = 0  # by the pace of its slowest running task


class Snapshot(NamedTuple):
    """The phases that have begun, and the task that will keep the step waiting longest."""

    phases: Sequence[Phase]
    waiting_for: str
