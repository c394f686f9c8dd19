"""What a plan is asked to achieve."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Sequence

from mrjob_lelb._core.ceilings import MAX_NODES, MAX_REDUCERS
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.mlsr import COMBINE_MODES, Cost, cost_function
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._planning.costs import Costs
from mrjob_lelb._planning.counts import Counts

ALGORITHMS = ("refined", "lelb", "hash")
BALANCES = ("records", "bytes", "complexity")
PAIRS = "pairs"  # the balance of a pairwise step, unless the user names another
_WIDEST_CAPACITY_RATIO = 1e6


@dataclass(frozen=True)
class Goal:
    """What to plan for."""

    reducers: int | None = None  # default: one per node
    algorithm: str = "refined"
    ltv: float | None = None  # default: 5% of the average load
    tolerance: float = 0.05
    combine: str = "auto"
    complexity: str | None = None  # default: nlogn for a sort, else n
    balance: str | None = None  # default: complexity if one is named, else records
    capacities: Sequence[float] | None = None  # relative, one per node; default: its number of reducers
    unit_bytes: int = 8 << 20  # ranges are cut to about this size or less, so that a reducer can hold one
    costs: Costs | None = None  # what an earlier run measured; with them, a load is time
    stripes: bool = True  # false where the units must be in key order, though the job only groups

    @property
    def measure(self) -> str:
        """What a load counts."""
        if self.costs:
            return "time"
        return self.balance or ("complexity" if self.complexity else "records")

    def fitted_to(self, traits: Traits) -> Goal:
        is_open = not self.balance and not self.complexity
        return replace(self, balance=PAIRS) if traits.pairwise and is_open else self

    def splits_keys(self, traits: Traits) -> bool:
        """Each piece of a pairwise key gets all its records, so pieces cannot balance records or bytes."""
        return traits.splittable and not (traits.pairwise and self.measure in ("records", "bytes"))

    def cost(self, traits: Traits) -> Cost:
        return cost_function(self.complexity or ("nlogn" if traits.ordered else "n"))

    def check(self, counts: Counts) -> None:
        """Refuse a goal that is wrong, or that these counts cannot serve."""
        for flag, value, choices in (
            ("--algorithm", self.algorithm, ALGORITHMS),
            ("--combine", self.combine, COMBINE_MODES),
            ("--balance", self.balance or "records", BALANCES),
        ):
            if value not in choices:
                raise UsageError(f"{flag} {value!r}: use one of {', '.join(choices)}")
        if not 1 <= len(counts.nodes) <= MAX_NODES:
            raise UsageError(f"{len(counts.nodes):,} nodes, where 1 to {MAX_NODES:,} are allowed")
        if self.reducers is not None and not 1 <= self.reducers <= MAX_REDUCERS:
            raise UsageError(f"--reducers {self.reducers}: use 1 to {MAX_REDUCERS:,}")
        if not 0 <= self.tolerance <= 1000:
            raise UsageError(f"--tolerance {self.tolerance}: use 0 to 1000; 0.05 allows 5% more load")
        if self.ltv is not None and not 0 <= self.ltv < math.inf:
            raise UsageError(f"--ltv {self.ltv}: use a load of 0 or more")
        if self.unit_bytes < 1:
            raise UsageError(f"a unit of {self.unit_bytes} bytes can hold nothing")
        if self.measure == "bytes" and counts.fraction is None:
            raise UsageError("--balance bytes: a table of counts gives no bytes; use `mrjob-lelb sample`")
        if self.capacities is not None:
            _check_capacities(self.capacities, len(counts.nodes))


def _check_capacities(capacities: Sequence[float], nodes: int) -> None:
    if len(capacities) != nodes:
        raise UsageError(f"--capacities: {len(capacities)} given for {nodes} nodes; give one for each")
    if not all(0 <= capacity < math.inf for capacity in capacities) or not any(capacities):
        raise UsageError("--capacities: use numbers of 0 or more, and at least one above 0")
    if max(capacities) / min(filter(None, capacities)) > _WIDEST_CAPACITY_RATIO:
        raise UsageError("--capacities: one is over a million times another; use 0 to leave a node out")
