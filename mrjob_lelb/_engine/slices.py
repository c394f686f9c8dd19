"""Work that a slow task has handed back, as the driver and the tasks describe it to each other.

The task writes the input that it has not begun to a file, cut into *runs* of consecutive rows or keys. The
driver deals the runs out to *slices*, each of which is a new task. Tasks that start together are a *round*.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

MAP, REDUCE, MERGE = "map", "reduce", "merge"


class Run(NamedTuple):
    """Consecutive rows of a split, or consecutive keys of a reducer."""

    task: int  # the planned map or reducer whose input it is
    position: int  # of its first line in that input, which orders its records and its output
    lines: int  # the positions that it takes up
    items: int  # its rows or keys
    instances: int  # of the job that it needs: one for each file
    path: str  # of the file that holds it
    start: int  # in bytes
    end: int


class Slice(NamedTuple):
    """The work of one task of a later round."""

    runs: Sequence[Run]  # by task and position
    first_instance: int  # the task number of its first instance of the job; the others count on from it

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Slice:
        runs, first_instance = fields
        return cls([Run(*run) for run in runs], first_instance)


class Round(NamedTuple):
    """Which of a step's tasks a job runs. The first round runs the plan's own, and has no slices."""

    number: int = 1
    phase: str = MAP  # whose work the slices are. In any case a backend runs them as its maps.
    slices: Sequence[Slice] = ()
    first_task: int = 0  # maps and slices are numbered through all rounds
    #: For each reducer, the files in which it has kept the blocks of earlier rounds.
    kept: Sequence[Sequence[str]] = ()


class Unmerged(NamedTuple):
    """The outputs of some pieces of a key, which wait for the last round to merge them with the others."""

    key: str  # in hexadecimal
    has_place: bool  # the run's task and position say where the merged rows belong
    run: Run


class Segment(NamedTuple):
    """The output of one run. It belongs in its task's part, after the output of the runs before it."""

    task: int
    position: int
    path: str
    start: int
    end: int
