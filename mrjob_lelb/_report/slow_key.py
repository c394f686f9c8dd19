"""The cure for a key that holds a job up: which declaration may fit its reducer, and what that would gain."""

from __future__ import annotations

from typing import NamedTuple

from mrjob_lelb._report.growth import Growth, growth_of
from mrjob_lelb._report.handing_back import DividedPhase
from mrjob_lelb._report.keys import Key, slow_keys
from mrjob_lelb._report.numbers import amount, counted, seconds
from mrjob_lelb._report.subject import Advice, Step

# A gain is worth a change to the job from this many seconds, and these shares of the reducing and of the job.
_LEAST_SECONDS, _OF_REDUCING, _OF_THE_JOB = 0.5, 0.1, 0.02
_ROUND_SECONDS = 30  # the most that a cluster needs to start another job
_SUMS_UP, _PASSES_ON = 0.1, 0.5  # rows for each value
FINER_GROUPS = "If the function can work on a part of that group, add a key that divides it."


class Form(NamedTuple):
    """A declaration: what the user vouches for, and the lines to add."""

    condition: str
    code: str


_PAIRWISE = Form(
    "it works on each pair of values, and no pair depends on another",
    """@pairwise
def reducer(self, key, left, right):  # called once for each unordered pair of the key's values
    ...                               # your inner loop's body; a next step can add up its rows""",
)
_CONCATENATE = Form(
    "it treats each value by itself",
    """@splittable()  # for a join, @splittable(shared=f): values with a true f(value) go to every piece
def reducer(self, key, values): ...  # as it is""",
)
_MERGE = Form(
    "its results for pieces of the values can be merged into that of all",
    """def merge(key, pieces):  # outside the class; a piece is a list of the pairs that the reducer yielded
    yield key, sum(value for piece in pieces for _, value in piece)  # or max, or what else fits

@splittable(merge=merge)
def reducer(self, key, values): ...  # as it is""",
)


def cure_for_a_slow_key(step: Step) -> Advice | None:
    key = next(iter(slow_keys(step)), None)
    if not key or key.records < 2 or not step.traits.users_code or _has_other_remedy(step):
        return None
    took = reducing_seconds(step)
    reachable = _seconds_if_split(step, took)
    job = max(step.job_seconds, took)
    if min(key.load, took) - reachable < max(_LEAST_SECONDS, _OF_REDUCING * took, _OF_THE_JOB * job):
        return None
    if step.traits.whole_keys:
        return Advice(
            f"The group {key.name} alone takes {seconds(key.load)}, for {amount(key.records)} rows. "
            f"With that shared out, the job would take about {seconds(job - took + reachable)}, "
            f"not {seconds(job)}. {FINER_GROUPS}"
        )
    evidence, forms = _forms_that_may_fit(step, key)
    conditions = ", or else that ".join(form.condition for form in forms)
    text = (
        f"The key {key.name} alone takes {seconds(key.load)}, for {amount(key.records)} values. "
        f"{evidence} With the key shared out, the job would take about {seconds(job - took + reachable)}, "
        f"not {seconds(job)}. Declare that on the reducer if you can vouch that {conditions}."
    )
    if forms != [_PAIRWISE]:
        text += " @splittable is tried on a sample, which is no proof."
    names = dict.fromkeys("pairwise" if form is _PAIRWISE else "splittable" for form in forms)
    imports = f"from mrjob_lelb import {', '.join(names)}"
    return Advice(text, "\n\n".join([imports, *(form.code for form in forms)]))


def reducing_seconds(step: Step) -> float:
    return DividedPhase(step, "reduce").seconds if step.slices_of("reduce") else max(step.reducer_seconds)


def _has_other_remedy(step: Step) -> bool:
    traits = step.traits
    return traits.splittable or traits.pairwise or (traits.shrinks and step.combine in ("never", "paper"))


def _seconds_if_split(step: Step, took: float) -> float:
    """A plan shares a key among the reducers, and handing back shares it among all workers."""
    measured, work = step.measured, sum(step.reducer_seconds)
    workers = measured.get("workers") or len(step.reducers)
    ways = [work / min(len(step.reducers), workers) if step.facts else took]
    if "reduce" in measured.get("divisible", ()):
        another_round = min(max(step.job_seconds - took, 0), _ROUND_SECONDS) if step.on_cluster else 0
        ways.append(work / workers + another_round)
    cpu_seconds = sum(task["cpu_seconds"] for task in (*step.reducers, *step.slices_of("reduce")))
    return float(max(min(ways), cpu_seconds / measured["cores"] if measured.get("cores") else 0))


def _forms_that_may_fit(step: Step, key: Key) -> tuple[str, list[Form]]:
    """What the measurements say, and the declarations that agree with them."""
    growth = growth_of(step, key)
    if growth is Growth.SQUARE:
        return "Over the keys, time grows with the square of the values.", [_PAIRWISE]
    said, forms = [], [_CONCATENATE, _MERGE]
    if key.rows is not None:
        said.append(f"It gave {counted(key.rows, 'row')}.")
        if key.rows <= max(_SUMS_UP * key.records, 1):
            forms = [_MERGE]
        elif key.rows >= _PASSES_ON * key.records:
            forms = [_CONCATENATE]
    if growth is Growth.UNKNOWN:
        said.append("This run cannot tell whether time grows with the square of the values.")
        return " ".join(said), [_PAIRWISE, *forms]
    return " ".join([*said, "Time does not grow with the square of the values."]), forms
