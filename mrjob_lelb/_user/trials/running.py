"""The trials of one step, within a bound on wall time.

A process and an instance for each run of the job's code take far longer than the run. So a quick search
shares them, and only the groups that it suspects get a careful trial. Both run in a child process, which is
killed when its time is over, since one call of the job's code may take any time.
"""

from __future__ import annotations

import contextlib
import time
from typing import Any, Iterator, Sequence

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._user.process.child import Emit, run_in_child
from mrjob_lelb._user.step import JobStep
from mrjob_lelb._user.trials.combiner import CombinerTrial
from mrjob_lelb._user.trials.splitting import SplittingTrial
from mrjob_lelb._user.trials.trial import Reach, Rows, Trial, Weighted, ignore

_SECONDS = 1.0  # for the searches of a step, together
_SECONDS_TO_CONFIRM = 5.0  # only a job that is about to be refused, or is random, needs any
_NO_PROOF = "a trial is no proof, so compare a run with one under stock mrjob"


def run_trials(
    step: JobStep, rows: Sequence[bytes], heavy: Weighted, combines: bool, splits: bool
) -> list[str]:
    """Raise if a trial fails, and else return notes for the summary.

    `rows` are a few small groups. `heavy` are rows of the heavy keys, each with how many it stands for.
    """
    kinds: list[type[Trial]] = [
        kind for kind, on in ((CombinerTrial, combines), (SplittingTrial, splits)) if on
    ]
    end = time.monotonic() + _SECONDS
    notes = []
    for number, kind in enumerate(kinds):
        now = time.monotonic()
        notes.append(
            _run(kind, step, rows, heavy, now + max(end - now, _SECONDS / 4) / (len(kinds) - number))
        )
    return [f"the trial of {kind.subject} {note}; {_NO_PROOF}" for kind, note in zip(kinds, notes) if note]


def _run(kind: type[Trial], step: JobStep, rows: Sequence[bytes], heavy: Weighted, due: float) -> str | None:
    """Return what the trial fell short in."""
    suspects: list[Rows] = []
    reached: list[Reach] = []

    def search(_: Iterator[Any], emit: Emit) -> None:
        for found in kind(step, is_careful=False).search(rows, heavy, due):
            emit(tuple(found) if isinstance(found, Reach) else found)

    def take(found: Any) -> None:
        if isinstance(found, tuple):
            reached.append(Reach(*found))
        else:
            suspects.append(found)

    def confirm(*_: Any) -> None:
        careful = kind(step, is_careful=True)
        for group in suspects:
            if careful.is_repeatable(group):
                careful.refuse_if_different(group)
            elif time.monotonic() > due:
                return

    is_finished = False
    with contextlib.suppress(TimeoutError):
        run_in_child("a trial", search, iter(()), take, ignore, due)
        is_finished = True
    try:
        if suspects:
            run_in_child("a trial", confirm, iter(()), ignore, ignore, time.monotonic() + _SECONDS_TO_CONFIRM)
    except TimeoutError:
        return "saw two results that differ, but was cut short before it could confirm that"
    if reached:
        return _shortfall(reached[-1])
    return None if is_finished else "was cut short, since the job's code is slow"


def _shortfall(reach: Reach) -> str | None:
    if reach.tried >= reach.size:
        return None
    tried = f"{reach.tried:,} of the about {reach.size:,} values of key {shorten(reach.key)}"
    if reach.is_silent and reach.compares:
        raise DataError(
            f"the reducer does not look splittable: it gave no rows for {tried}, and its work grows as if it "
            "compared values with each other. Pieces would lose the pairs that lie across them. "
            "A trial is no proof, but this one cannot vouch for @splittable, so remove that."
        )
    if reach.is_silent:
        return f"showed little: the reducer gave no rows for {tried}"
    doubt = ", and the reducer seems to compare values with each other, which it cannot do across pieces"
    return f"was cut short at {tried}" + doubt * reach.compares
