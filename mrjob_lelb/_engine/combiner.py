"""The conditional combiner: which units a map reduces locally."""

from __future__ import annotations

from mrjob_lelb._core.mlsr import cost_function, reduces_locally
from mrjob_lelb._engine.spec import Spec

# A unit that did not shrink is tried again in one flush of this many.
_PROBE_EVERY = 8


class ConditionalCombiner:
    """Starts from the plan's MLSR test. Under `auto` it repeats the test on what the task sees."""

    def __init__(self, spec: Spec, merging: bool = False) -> None:
        self._units = spec.plan.units
        self._f = cost_function(spec.shuffle.complexity)
        self._adaptive = spec.shuffle.combine == "auto" and not merging
        mode = spec.shuffle.combine
        self._passed = [reduces_locally(mode, self._f, unit, merging) for unit in self._units]
        self._flushes = 0
        self._revived = False

    @property
    def wants_most(self) -> bool:
        """Whether it pays to reduce a batch before its rows are routed."""
        return sum(self._passed) * 2 > len(self._passed) if self._adaptive else all(self._passed)

    def wants(self, unit: int) -> bool:
        return self._passed[unit] or (self._adaptive and self._probes(unit))

    def observe(self, unit: int, records: int, reduced: int) -> None:
        if self._adaptive and records:
            seen = self._units[unit]._replace(records=records, reduced=reduced, keys=reduced)
            passed = reduces_locally("auto", self._f, seen, merging=False)
            self._revived |= passed and not self._passed[unit]
            self._passed[unit] = passed

    def flushed(self) -> None:
        self._flushes += 1
        if self._revived and not self.wants_most:  # the input has turned: try every unit again
            self._passed = [True] * len(self._passed)
        self._revived = False

    def _probes(self, unit: int) -> bool:
        """Staggered, so that every flush probes a few units."""
        return (unit + self._flushes) % _PROBE_EVERY == _PROBE_EVERY - 1
