"""How a slow key's time grows with its records, judged by the step's other keys.

If time is c·n^p, any other key gives p: the log of the ratio of the times, over that of the records.
"""

from __future__ import annotations

import heapq
import math
import statistics
from enum import Enum, auto
from operator import itemgetter

from mrjob_lelb._report.keys import Key, name_in
from mrjob_lelb._report.subject import Step

_COMPARED = 9  # keys, those with most records: their times owe least to the cost of a call
_OTHER_SIZE = 1.5  # times as many records: with less, noise in the times would decide the power
_FAR_QUICKER = 4  # times
_COMPUTES = 0.1  # of a key's wall time: with this much CPU, the rest may be a busy machine's doing
_SQUARE = (1.6, 2.5)  # powers. What every key and record costs besides its pairs pulls the estimate down.


class Growth(Enum):
    """What the times say."""

    SQUARE = auto()
    OTHER = auto()  # in step with the records, or the key is dear for a reason of its own
    UNKNOWN = auto()


def growth_of(step: Step, key: Key) -> Growth:
    computes = key.cpu_seconds >= _COMPUTES * key.load
    seconds = key.cpu_seconds if computes else key.load
    others = _largest_others(step, key, "cpu_seconds" if computes else "seconds")
    powers = [
        math.log(seconds / took) / math.log(key.records / records)
        for records, took in others
        if max(key.records / records, records / key.records) >= _OTHER_SIZE
    ]
    if not powers:
        return Growth.OTHER if any(_FAR_QUICKER * took < seconds for _, took in others) else Growth.UNKNOWN
    power = statistics.median(powers)
    if power < _SQUARE[0]:
        # Cheap pairs do not show in the time of a small key. Only a like cost for a record rules them out.
        usual = statistics.median(took / records for records, took in others)
        return Growth.OTHER if seconds / key.records < _FAR_QUICKER * usual else Growth.UNKNOWN
    if all(records == 1 for records, _ in others):
        return Growth.UNKNOWN  # no other key has a pair
    return Growth.SQUARE if power <= _SQUARE[1] else Growth.OTHER


def _largest_others(step: Step, key: Key, clock: str) -> list[tuple[float, float]]:
    """Their records and seconds. Only a slow key has a CPU time, but the others hardly ever had to wait."""
    timed = {
        name_in(entry): (entry["records"], entry.get(clock) or entry.get("seconds"))
        for listing in ("top_keys", "slowest_keys")
        for reducer in step.reducers
        for entry in reducer.get(listing, ())
    }
    others = [figures for name, figures in timed.items() if name != key.name and all(figures)]
    largest = heapq.nlargest(_COMPARED, others, key=itemgetter(0))
    # Where a few keys are large, the many small ones would only outvote them.
    return [(records, took) for records, took in largest if records * records >= largest[0][0]]
