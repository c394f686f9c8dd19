"""What a user can do about what a plan or a report shows."""

from __future__ import annotations

import math
from typing import Iterator

from mrjob_lelb._report.findings import baseline_name
from mrjob_lelb._report.numbers import amount, counted, percent, skew
from mrjob_lelb._report.subject import Step

_UNEVEN = 1.1  # times the mean load
_DRIFT = 0.1  # of the mean load
_LITTLE_LOCALITY = 0.05  # of the records
_FEW_RECORDS = 1000  # for each reducer: below this, balance and drift cost no time worth advice


def advise(step: Step) -> list[str]:
    too_big = list(_key_too_big(step))
    return [*(too_big or _better_algorithm(step)), *_drift(step), *_misplaced(step), *_mixed(step)]


def _key_too_big(step: Step) -> Iterator[str]:
    facts, reducers = step.facts, step.measured.get("reducers")
    # After local reduces, a key's measured records are no longer its load.
    if reducers and step.measured["shuffled_records"] >= step.measured["map_output_records"]:
        loads = [reducer["records"] for reducer in reducers]
        hot = [(top["records"], top["key"]) for reducer in reducers for top in reducer["top_keys"]]
    elif facts:
        loads = facts["reducer_loads"]
        hot = [(key["load"], key["key"]) for key in facts["hot_keys"]]
    else:
        return
    load, key = max(hot, default=(0, ""))
    total, trivial = sum(loads), bool(reducers) and load < _FEW_RECORDS
    if trivial or step.traits.ordered or not 0 < _UNEVEN * total / len(loads) < load:
        return
    if facts.get("combine") in ("never", "paper"):
        remedy = "Use --combine auto, so that the maps reduce it locally"
    else:
        remedy = "Reduce it locally, with a combiner and --combine always"
    yield (
        f"The key '{key}' is too big to balance: it is {percent(load, total)} of the load, and one reducer "
        f"must take all of it, so more than {counted(math.ceil(total / load), 'reducer')} gain nothing. "
        f"{remedy}. If that cannot shrink it, add a suffix to the key in the mapper, and merge the partial "
        "results in a second step."
    )


def _better_algorithm(step: Step) -> Iterator[str]:
    facts, reducers = step.facts, step.measured.get("reducers", ())
    if step.algorithm not in ("hash", "lelb"):
        return
    if facts and facts["heaviest"] > _UNEVEN * facts["lower_bound"]:
        yield (
            f"The heaviest node has {amount(facts['heaviest'])}, and the bound is "
            f"{amount(facts['lower_bound'])}. Try --algorithm refined."
        )
    elif not facts:
        loads = [reducer["records"] for reducer in reducers]
        if skew(loads) > _UNEVEN and sum(loads) > _FEW_RECORDS * len(loads):
            yield "Hashing left the reducers uneven. Try --algorithm refined."


def _drift(step: Step) -> Iterator[str]:
    """Compares shares, since a plan serves a larger input of the same kind just as well."""
    reducers = step.measured.get("reducers", ())
    predicted = sum(reducer["predicted_records"] for reducer in reducers)
    measured = sum(reducer["records"] for reducer in reducers)
    if not predicted or measured <= _FEW_RECORDS * len(reducers):
        return
    shares = [
        (reducer["records"] / measured, reducer["predicted_records"] / predicted) for reducer in reducers
    ]
    got, expected = max(shares)
    if got - max(share for _, share in shares) > _DRIFT / len(reducers):
        yield (
            f"The loads have drifted from the plan: reducer {shares.index((got, expected))} got {got:.1%} of "
            f"the records, where {expected:.1%} was predicted. Plan again from this input, or raise "
            "--sample-bytes."
        )


def _misplaced(step: Step) -> Iterator[str]:
    reducers = step.measured.get("reducers", ())
    moved = sum(reducer["planned_host"] not in (None, "", reducer["host"]) for reducer in reducers)
    if moved and step.algorithm in ("refined", "lelb"):
        yield (
            f"{moved:,} of {counted(len(reducers), 'reducer')} ran on another node than planned, which costs "
            "locality. Leave a reduce slot free on every node for each of its reducers."
        )


def _mixed(step: Step) -> Iterator[str]:
    facts = step.facts
    if not facts or len(facts["nodes"]) == 1 or not facts["total"]:
        return
    if facts["in_key_order"]:
        yield "Each node got one stretch of keys: any more locality was too little to pay for more parts."
    elif facts["local_bound"] - facts["hash"]["local"] < _LITTLE_LOCALITY * facts["total"]:
        yield (
            f"No plan keeps much more local than {baseline_name(step)}. Locality is won where keys cluster "
            "by node, as in logs split by time or one file per source."
        )
