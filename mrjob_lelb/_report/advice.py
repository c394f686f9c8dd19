"""What a user can do about what a plan or a report shows. Advice fits the job, and says what it gains."""

from __future__ import annotations

import heapq
import math
from typing import Iterator, Sequence

from mrjob_lelb._report.drift import drift
from mrjob_lelb._report.findings import baseline_name
from mrjob_lelb._report.keys import expensive_keys, hot_keys, planned_keys, slow_keys
from mrjob_lelb._report.numbers import amount, counted, percent, seconds, skew
from mrjob_lelb._report.slow_key import FINER_GROUPS, cure_for_a_slow_key, reducing_seconds
from mrjob_lelb._report.subject import Advice, Step
from mrjob_lelb._report.timing import Cause, slowest_tasks

_UNEVEN = 1.1  # times the mean load
_LITTLE_LOCALITY = 0.05  # of the records
_FEW_RECORDS = 1000  # for each reducer: below this, balance costs no time worth advice
_HOW_TO_SPLIT = "If the reducer can work on a part of a key's values, put one of these above it:"
_DECLARATIONS = """from mrjob_lelb import pairwise, splittable

@splittable()                      # if the pieces' outputs can simply be put together
@splittable(shared=is_small_side)  # or, for a join: these values go to every piece
@splittable(merge=stitch)          # or stitch(key, outputs) makes the result of the pieces' outputs
@pairwise                          # or reducer(self, key, left, right) gets each pair of the values"""


def advise(step: Step) -> list[Advice]:
    cure = cure_for_a_slow_key(step)
    balance = [cure] if cure else [*_learn(step), *_key_too_big(step)]
    return [
        *(balance or _better_algorithm(step)),
        *_by_cause(step),
        *_drift(step),
        *_misplaced(step),
        *_mixed(step),
    ]


def _learn(step: Step) -> Iterator[Advice]:
    """Where expensive keys share a reducer, or share it with much else."""
    if step.balance == "time" or not expensive_keys(step):
        return
    times, took = step.reducer_seconds, reducing_seconds(step)
    whole_keys = [] if step.traits.splittable else [key.load for key in slow_keys(step)]
    reachable = max(sum(times) / len(times), _heaviest_if_dealt(whole_keys, len(times)))
    if took > _UNEVEN * reachable:
        yield Advice(
            "A sample cannot see what a key costs, but this report can. Planned by it, reducing "
            f"would take about {seconds(reachable)}, not {seconds(took)}. Add to the command:",
            f"--learn-from {step.report}",
        )


def _heaviest_if_dealt(falling: Sequence[float], reducers: int) -> float:
    loads = [0.0] * reducers
    for load in falling:
        heapq.heapreplace(loads, loads[0] + load)
    return max(loads)


def _key_too_big(step: Step) -> Iterator[Advice]:
    if step.reducers and step.balance == "records" and step.counts_arriving_records:
        keys, loads = hot_keys(step), [reducer["records"] for reducer in step.reducers]
    else:
        keys, loads = planned_keys(step), step.facts.get("reducer_loads", ())
    key = next((key for key in keys if key.pieces == 1), None)
    if not key or step.traits.ordered or (step.reducers and step.balance == "time"):
        return
    trivial = step.reducers and step.balance == "records" and key.load < _FEW_RECORDS
    total = sum(loads)
    if not trivial and 0 < _UNEVEN * total / len(loads) < key.load:
        useful = counted(math.ceil(total / key.load), "reducer")
        name = key.name if step.traits.users_code else f"'{key.name}'"  # a user's has its own quotes
        yield _remedy(
            step,
            f"The key {name} is too big to balance: it is {percent(key.load, total)} of the "
            f"load, and one reducer must take all of it, so more than {useful} gain nothing.",
            f"the heaviest reducer could fall from {skew(loads):.2f}x the mean to about the mean",
        )


def _remedy(step: Step, finding: str, gain: str) -> Advice:
    """For a key that is too big: the first remedy that this job has, and has not used."""
    traits = step.traits
    if traits.shrinks and step.facts and step.facts["fraction"] is None and not step.reducers:
        remedy = "The maps may still reduce it locally, which a table cannot tell: plan from `sample` to see."
        return Advice(f"{finding} {remedy}")
    if traits.shrinks and step.combine in ("never", "paper"):
        return Advice(f"{finding} If the maps reduce it locally, {gain}. Use:", "--combine auto")
    if traits.splittable and step.algorithm in ("hash", "none"):
        return Advice(f"{finding} A plan would split it, and {gain}. Use:", "--algorithm refined")
    if traits.splittable:
        return Advice(
            f"{finding} The job can split keys, but the sample missed this one or a limit forbade it."
        )
    if traits.whole_keys:
        return Advice(f"{finding} {FINER_GROUPS}")
    if traits.users_code:
        return Advice(f"{finding} With the key split, {gain}. {_HOW_TO_SPLIT}", _DECLARATIONS)
    return Advice(finding)


def _better_algorithm(step: Step) -> Iterator[Advice]:
    facts = step.facts
    if step.algorithm not in ("hash", "lelb"):
        return
    if facts and facts["heaviest"] > _UNEVEN * facts["lower_bound"]:
        yield Advice(
            f"The heaviest node has {amount(facts['heaviest'])}, and the bound is "
            f"{amount(facts['lower_bound'])}. Try --algorithm refined."
        )
    elif not facts:
        loads = [reducer["records"] for reducer in step.reducers]
        if skew(loads) > _UNEVEN and sum(loads) > _FEW_RECORDS * len(loads):
            yield Advice(f"Hashing left one reducer {skew(loads):.2f}x the mean. Try --algorithm refined.")


def _by_cause(step: Step) -> Iterator[Advice]:
    for slowest in slowest_tasks(step):
        name, is_map = f"{slowest.role.capitalize()} {slowest.number}", slowest.role == "map"
        gain = f"It took {seconds(slowest.seconds)}, and the mean is {seconds(slowest.mean)}."
        if slowest.cause is Cause.HOST:
            yield Advice(f"{name} was slowed by {slowest.task['host']}. {gain} See what else runs there.")
        elif slowest.cause is Cause.BYTES and is_map:
            yield Advice(
                f"{name} read more than the others. {gain} A file that cannot be split is one map's work."
            )
        elif slowest.cause is Cause.ROWS and is_map:
            more = f"--maps {4 * len(step.maps)}"
            yield Advice(
                f"{name} emitted more than the others. {gain} Smaller splits can share that out:", more
            )
        elif slowest.cause is Cause.BYTES and step.balance == "records":
            yield Advice(
                f"{name} got more bytes than the others. {gain} To even those out, use:", "--balance bytes"
            )
        elif slowest.cause in (Cause.WAITING, Cause.UNKNOWN) and "profile" not in slowest.task:
            yield Advice(
                f"{name} was slow for its size. {gain} To see where its time goes, add:", "--profile DIR"
            )


def _drift(step: Step) -> Iterator[Advice]:
    found = drift(step.reducers)
    if found:
        yield Advice(f"The {found}.")


def _misplaced(step: Step) -> Iterator[Advice]:
    moved = sum(reducer["planned_host"] not in (None, "", reducer["host"]) for reducer in step.reducers)
    if moved and step.algorithm in ("refined", "lelb") and _has_locality(step):
        yield Advice(
            f"{moved:,} of {counted(len(step.reducers), 'reducer')} ran on another node than planned, which "
            "costs locality. Leave a reduce slot free on every node for each of its reducers."
        )


def _has_locality(step: Step) -> bool:
    facts = step.facts
    return bool(facts) and facts["local"] >= (step.local_share_unplanned + _LITTLE_LOCALITY) * facts["total"]


def _mixed(step: Step) -> Iterator[Advice]:
    facts = step.facts
    if not facts or len(facts["nodes"]) == 1 or not facts["total"]:
        return
    if facts.get("in_key_order"):
        yield Advice(
            "Each node got one stretch of keys: any more locality was too little to pay for more parts."
        )
    elif facts["local_bound"] < (step.local_share_unplanned + _LITTLE_LOCALITY) * facts["total"]:
        yield Advice(
            f"No plan keeps much more local than {baseline_name(step)}. Locality is won where keys cluster "
            "by node, as in logs split by time or one file per source."
        )
