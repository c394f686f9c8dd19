"""The one rule for when a run's loads have drifted from its plan."""

from __future__ import annotations

from typing import Sequence

from mrjob_lelb._report.numbers import skew
from mrjob_lelb._report.subject import Task

_DRIFT = 1.1  # the heaviest reducer's share of the records, over the highest share that was predicted
_FEW_RECORDS = 250  # for each reducer: fewer are uneven by chance, and cost no time


def drift(reducers: Sequence[Task]) -> str | None:
    """What to tell the user, if anything. Shares are compared, since a plan serves a larger input as well."""
    records = [reducer["records"] for reducer in reducers]
    predictions = [reducer["predicted_records"] for reducer in reducers]
    if not all(reducer.get("finished", True) for reducer in reducers):
        return None
    if not any(predictions) or sum(records) < _FEW_RECORDS * len(reducers):
        return None
    measured, predicted = skew(records), skew(predictions)
    if measured <= predicted * _DRIFT:
        return None
    heaviest = records.index(max(records))
    return (
        f"loads have drifted from the plan: reducer {heaviest} got {measured:.2f}x the mean, where at most "
        f"{predicted:.2f}x was predicted; plan again from this input, or raise --sample-bytes"
    )
