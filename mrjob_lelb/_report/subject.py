"""What is being explained: the steps of a plan or of a run."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Mapping, NamedTuple, Sequence

from mrjob_lelb._core.traits import Traits, traits_in_version_1

Task = Mapping[str, Any]  # a map, a reducer or a slice, as `schema` describes them

_WIDTH = 100


@dataclass(frozen=True)
class Step:
    """What one step's plan predicted, and what its run measured. `schema` lists the fields of both."""

    algorithm: str
    hosts: Sequence[str]  # each reducer's node
    facts: Mapping[str, Any]  # empty where nothing was planned
    measured: Mapping[str, Any] = field(default_factory=dict)  # empty for a plan
    units: int | None = None
    report: str = "REPORT"  # the file that it was measured in
    job_seconds: float = 0  # of the whole run

    @classmethod
    def of_run(cls, measured: Mapping[str, Any], report: str = "REPORT", job_seconds: float = 0) -> Step:
        hosts = [reducer["host"] for reducer in measured["reducers"]]
        return cls(
            measured["algorithm"], hosts, measured["facts"], measured, report=report, job_seconds=job_seconds
        )

    @property
    def maps(self) -> Sequence[Task]:
        return self.measured.get("maps") or ()

    @property
    def reducers(self) -> Sequence[Task]:
        return self.measured.get("reducers") or ()

    @property
    def slices(self) -> Sequence[Task]:
        return self.measured.get("slices") or ()

    def slices_of(self, phase: str) -> list[Task]:
        return [task for task in self.slices if task["phase"] == phase]

    @cached_property
    def reducer_seconds(self) -> list[float]:
        """The wall time of each reducer's keys, whoever reduced them. A slice counts for those it served."""
        seconds = [reducer["seconds"] for reducer in self.reducers]
        for task in self.slices_of("reduce"):
            for number in task["of"]:
                if number < len(seconds):  # a failed run lists only some reducers
                    seconds[number] += task["seconds"] / len(task["of"])
        return seconds

    @cached_property
    def nodes(self) -> set[str]:
        hosts = {task["host"] for task in (*self.maps, *self.reducers, *self.slices)}
        return hosts or set(self.facts.get("nodes") or self.hosts)

    @property
    def on_cluster(self) -> bool:
        return bool(self.measured) and not self.measured["simulated_nodes"]

    @property
    def has_nodes(self) -> bool:
        """On one machine without `--nodes`, there is nothing to say of nodes or locality."""
        return self.on_cluster or len(self.nodes) > 1

    @property
    def balance(self) -> str:
        """What a load counts."""
        return str(self.facts.get("balance", "records"))

    @property
    def local_share_unplanned(self) -> float:
        """The share of the records that `--algorithm hash` would keep on their node."""
        baseline = self.facts["hash"]
        return float(baseline["local"] / (baseline.get("total", self.facts["total"]) or 1))

    @property
    def combine(self) -> str | None:
        return self.measured.get("combine") or self.facts.get("combine")

    @property
    def counts_arriving_records(self) -> bool:
        """Whether a reducer's `top_keys` are its load. A built-in job counts from before the local reduce."""
        nothing_reduced = self.measured["shuffled_records"] >= self.measured["map_output_records"]
        return bool(nothing_reduced or self.traits.users_code)

    @property
    def traits(self) -> Traits:
        stated = self.measured.get("traits") or self.facts.get("traits")
        if stated:
            return Traits(**stated)
        traits = traits_in_version_1(self.facts.get("job", ""))
        # Version 1 wrote `never` for a job with no combiner, too.
        return traits._replace(shrinks=False) if traits.users_code and self.combine == "never" else traits


class Advice(NamedTuple):
    """A paragraph, and the lines to add if there are any."""

    text: str
    code: str = ""

    def __str__(self) -> str:
        return f"{self.text}\n{self.code}" if self.code else self.text

    def lines(self) -> list[str]:
        """For a terminal."""
        code = textwrap.indent(self.code, "    ").splitlines()
        return textwrap.wrap(self.text, _WIDTH, break_on_hyphens=False) + code


@dataclass(frozen=True)
class Subject:
    """A whole plan or report. All of its text is printable, so no renderer has to check."""

    title: str
    remarks: Sequence[str]
    steps: Sequence[Step]
