"""How a job is run. None of this changes its answer, but for `limit` and `offset`."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Sequence

from mrjob_lelb._core.ceilings import MAX_MAPS, MAX_NODES, MAX_REDUCERS
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.flags import CHOICES, flag_of
from mrjob_lelb._core.mlsr import cost_function

if TYPE_CHECKING:
    from mrjob_lelb._planning.goal import Goal

_RANGES = {
    "reducers": (1, MAX_REDUCERS),
    "maps": (1, MAX_MAPS),
    "nodes": (1, MAX_NODES),
    "workers": (1, math.inf),
    "memory": (1024, math.inf),
    "sample_bytes": (1, math.inf),
    "limit": (0, math.inf),
    "offset": (0, math.inf),
    "ltv": (0, math.inf),
    "tolerance": (0, 1000),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is the command-line option of that name. Sizes are bytes."""

    runner: str = "inline"
    output: str | None = None
    overwrite: bool = False
    reducers: int | None = None
    maps: int | None = None
    nodes: int = 1
    workers: int | None = None
    memory: int | None = None
    plan: str | None = None
    save_plan: str | None = None
    algorithm: str | None = None
    ltv: float | None = None
    tolerance: float = 0.05
    combine: str = "auto"
    complexity: str | None = None
    balance: str | None = None
    capacities: Sequence[float] | None = None
    limit: int | None = None
    offset: int = 0
    shuffle: str | None = field(default=None, repr=False)  # may hold a password
    no_overlap: bool = False
    compress: bool = False
    kernel: str = "auto"
    report: str | None = None
    seed: int = 0
    sample_bytes: int | None = None
    sample_on: str | None = None
    dry_run: bool = False
    mrjob_args: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (*choices, None):
                raise UsageError(f"{flag_of(name)} {getattr(self, name)!r}: use one of {', '.join(choices)}")
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (least <= value <= most and value < math.inf):
                allowed = f"{least:,} or more" if most == math.inf else f"{least:,} to {most:,}"
                raise UsageError(f"{flag_of(name)} {value}: use {allowed}")
        for name in ("output", "plan", "save_plan", "report", "shuffle"):
            if getattr(self, name) == "":
                raise UsageError(f"{flag_of(name)}: the name is empty")
        cost_function(self.complexity or "n")
        if self.plan and self.algorithm:
            raise UsageError(
                "--plan and --algorithm contradict each other: a partition file is planned already"
            )
        if self.nodes > 1 and self.runner == "hadoop":
            raise UsageError("--nodes simulates nodes, and -r hadoop uses the cluster's own")

    def _goal(self, reducers: int | None) -> Goal:
        from mrjob_lelb._planning.goal import Goal

        shared = ("ltv", "tolerance", "combine", "complexity", "balance", "capacities")
        return Goal(reducers, self.algorithm or "refined", **{name: getattr(self, name) for name in shared})
