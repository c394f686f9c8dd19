"""The trials of one step, as the sampling job's reducer runs them."""

from __future__ import annotations

from typing import Sequence

from mrjob_lelb._user.step import JobStep
from mrjob_lelb._user.trials.combiner import check_combiner
from mrjob_lelb._user.trials.splitting import check_splitting


def run_trials(
    step: JobStep, rows: Sequence[bytes], heavy: Sequence[tuple[float, bytes]], combines: bool, splits: bool
) -> list[str]:
    """Raise if a trial fails, and else return notes for the summary.

    `rows` are a few small groups. `heavy` are rows of the heavy keys, each with how many it stands for.
    """
    if combines:
        check_combiner(step, rows)
    if splits:
        check_splitting(step, rows)
    return []
