"""The finished work that a checkpoint keeps of a step that is still running.

A task writes what the job's code gives to a *journal* file. Now and then it closes that file and writes an
index beside it, which lists the stretches of rows or keys that it holds. Only an index makes them count.
A later run gives those stretches' output again, in place of calling the job's code.
"""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

INDEX_SUFFIX = ".index"


class Keeping(NamedTuple):
    """What the tasks of a step are told under `--checkpoint`."""

    directory: str  # for their journals
    run_id: str  # with which their journals' names begin
    began: float  # the time at which this run began the step
    first_instance: int = 0  # task numbers start here, past those of earlier runs
    lists: str = ""  # the directory that has, for each planned task, the stretches that were kept
    stretches: int = 0  # in all those lists

    def list_of(self, phase: str, task: int) -> str:
        return f"{self.lists}/{phase}-{task}"


class Stretch(NamedTuple):
    """Consecutive rows of one file, or consecutive keys, that one instance of the job has finished."""

    phase: str
    task: int  # the planned map or reducer
    file: int
    first: Any  # a position in the split, or a key in hexadecimal
    last: Any  # likewise, and included
    items: int  # its rows or keys
    is_whole: bool  # it is all that the instance did, with its init and its final
    counters: Mapping[str, Mapping[str, int]]
    journal: str  # the file's name
    start: int  # in bytes
    end: int
