"""From the runs that tasks have handed back to the slices of the next round."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

from mrjob_lelb._engine.slices import Run

# A task's guess at its time may be far off, so its work goes to this many times as many slices as it needs.
_SPREAD = 8
# Each of them must set the job up for it, which should be at most about this share of their time.
_SHARE_FOR_SETUP = 0.1


class Leftover(NamedTuple):
    """What one task has handed back."""

    runs: Sequence[Run]
    seconds: float  # that it would have taken
    setup_seconds: float


def slices_of(leftovers: Sequence[Leftover], workers: int, least_seconds: float) -> list[list[Run]]:
    """Runs are dealt out in turn, since slow rows come in stretches. No slice is meant to be very short."""
    total = max(sum(each.seconds for each in leftovers), 1e-9)
    shortest = max(least_seconds, *(each.setup_seconds for each in leftovers))
    count = max(min(workers, int(total / shortest)), 1)
    slices: list[list[Run]] = [[] for _ in range(count)]
    loads = [0.0] * count
    for runs, seconds, setup_seconds in sorted(leftovers, key=lambda each: -each.seconds):
        needed = math.ceil(count * seconds / total)
        affordable = int(seconds * _SHARE_FOR_SETUP / max(setup_seconds, 1e-9))
        chosen = sorted(range(count), key=loads.__getitem__)[
            : max(min(_SPREAD * needed, affordable), needed, 1)
        ]
        # Evenly by its own items: beside another task's far larger guess, its load would count for nothing.
        given = dict.fromkeys(chosen, 0)
        for run in runs:
            lightest = min(chosen, key=given.__getitem__)
            slices[lightest].append(run)
            given[lightest] += max(run.items, 1)
        per_item = max(seconds, 1e-9) / sum(given.values())
        for number, items in given.items():
            loads[number] += per_item * items
    return [sorted(runs) for runs in slices if runs]
