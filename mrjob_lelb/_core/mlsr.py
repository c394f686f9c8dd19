"""MLSR (map, local reduce, shuffle, final reduce): the test of whether a local reduce pays."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Callable

from mrjob_lelb._core.errors import UsageError

if TYPE_CHECKING:
    from mrjob_lelb._core.plan import Unit

Cost = Callable[[float], float]

COMBINE_MODES = ("auto", "paper", "always", "never")
# Packing, moving and unpacking a record costs about as much as reducing it four times.
_TRANSFER_COST = 4.0
# Together these keep n^K, and sums of it, within a float.
_HIGHEST_POWER, _MOST_RECORDS = 16, 1e18


def cost_function(complexity: str) -> Cost:
    """The paper's f: what reducing n records costs."""
    named: dict[str, Cost] = {
        "1": lambda n: 1.0,
        "logn": lambda n: math.log(max(n, 1)),
        "n": lambda n: n,
        "nlogn": lambda n: n * math.log(max(n, 1)),
    }
    if complexity in named:
        return named[complexity]
    if re.fullmatch(r"n\^\d+(\.\d+)?", complexity) and 0 < float(complexity[2:]) <= _HIGHEST_POWER:
        power = float(complexity[2:])
        return lambda n: math.pow(min(n, _MOST_RECORDS), power)
    raise UsageError(
        f"--complexity {complexity!r}: use 1, logn, n, nlogn or n^K, with 0 < K <= {_HIGHEST_POWER}"
    )


def alpha_bound(f: Cost, N: float, beta: float) -> float:
    """The MLSR test: a key of N records is reduced locally when alpha < 1 - f(beta N) / f(N)."""
    return 1 - f(beta * N) / f(N) if f(N) > 0 else 0.0


def reduces_locally(mode: str, f: Cost, unit: Unit, merging: bool) -> bool:
    """Whether the maps should reduce a unit. With `merging`, that means sorting a run."""
    if mode in ("always", "never"):
        return mode == "always"
    if not unit.records:  # the plan knows nothing, so `auto` tries and sees
        return mode == "auto" and not merging
    if merging:
        N = unit.records
        return N > 1 and math.log(unit.holders) / math.log(N) < alpha_bound(f, N, unit.share)
    N = unit.records / max(unit.keys, 1)
    left = unit.reduced / unit.records
    alpha = f(left * N) / f(N) if f(N) > 0 else 1.0
    transfer_saved = _TRANSFER_COST * (1 - left) if mode == "auto" else 0.0
    return alpha < alpha_bound(f, N, unit.share) + transfer_saved
