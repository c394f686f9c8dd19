"""The partition files of a run."""

from __future__ import annotations

from mrjob_lelb._core.plan import Plan
from mrjob_lelb._core.plan_files import load_plans, plan_for
from mrjob_lelb._kind import Work


class Plans:
    """Those that `--plan` gives, and those that the steps have used, for `--save-plan`."""

    def __init__(self, path: str | None) -> None:
        self.used: list[Plan] = []
        self._path = path
        self._stored = load_plans(path) if path else []

    def stored_for(self, work: Work) -> Plan | None:
        return plan_for(self._path, self._stored, work.key) if self._path and work.shuffles else None
