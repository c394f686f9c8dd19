"""A user's own job in the driver."""

from __future__ import annotations

from typing import Any, Sequence

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.splits import Source
from mrjob_lelb._kinds.kind import Kind, Work
from mrjob_lelb._kinds.user.loading import UserJob
from mrjob_lelb._mrjob.runner import Runner

# isort: split
from mrjob.job import MRJob

from mrjob_lelb._kinds.user.step import shuffle_protocol

_TASK_METHODS = ("run_mapper", "run_combiner", "run_reducer", "map_pairs", "combine_pairs", "reduce_pairs")
_OWN_KEYS = ("stream.num.map.output.key.fields", "mapreduce.job.output.key.comparator.class")


class UserKind(Kind):
    """Any `MRJob`. It is its own definition, and has its own options."""

    ships_job = True

    def __init__(self, job: Any) -> None:
        self.name = type(job).__name__
        self._job = job
        self._rows = getattr(job, "REDUCER_ROWS", None)
        if self._rows not in (None, "per_key", "per_value"):
            raise UsageError(f"{self.name}.REDUCER_ROWS is {self._rows!r}: use 'per_key' or 'per_value'")

    def step_count(self, runner: Runner) -> int:
        return len(runner.steps)

    def prepare(self, step: int, sources: Sequence[Source], files: Files, runner: Runner) -> Work:
        described = runner.steps[step]
        protocol = shuffle_protocol(self._job, step) if "reducer" in described else None
        script, args = runner.script_in_tasks()
        return Work(
            {"job": "user", "class": self.name, "step": step + 1, "protocol": protocol},
            "mrjob_lelb._kinds.user.kernel:UserKernel",
            sources,
            settings=UserJob(script, runner.script, self.name, args, self._rows)._asdict(),
            shuffles="reducer" in described,
            combines="combiner" in described,
            checks_combiner=True,
            pushdown_obstacle=self._pushdown_obstacle(described),
        )

    def stock_reason(self, step: int, runner: Runner) -> str | None:
        job, described = self._job, runner.steps[step]
        if described["type"] != "streaming":
            return f"it is a {described['type']} step"
        phases = [described[name] for name in ("mapper", "combiner", "reducer") if name in described]
        overridden = [name for name in _TASK_METHODS if getattr(type(job), name) is not getattr(MRJob, name)]
        reasons = {
            "it runs a command": any(phase["type"] == "command" or "pre_filter" in phase for phase in phases),
            "it uses mapper_raw": described.get("input_manifest"),
            "the job has its own partitioner": job.partitioner() and "reducer" in described,
            "the job has its own input format": job.hadoop_input_format() and step == 0,
            "the job has its own output format": job.hadoop_output_format() and step == len(runner.steps) - 1,
            "its jobconf sets Hadoop's keys or order": any(any(runner.jobconf(step, n)) for n in _OWN_KEYS),
            "it has a combiner and no reducer": "combiner" in described and "reducer" not in described,
            f"the job overrides {', '.join(overridden)}": overridden,
        }
        return next((reason for reason, applies in reasons.items() if applies), None)

    def reads_rows(self, runner: Runner) -> bool:
        first = runner.steps[0]
        own_format = self._job.hadoop_input_format() or first.get("input_manifest")
        return first["type"] == "streaming" and not own_format

    def _pushdown_obstacle(self, described: dict[str, Any]) -> str | None:
        if "reducer" not in described:
            return "the last step has no shuffle"
        if self._rows is None:
            return "the job does not declare REDUCER_ROWS, so its reducer may emit any number of rows"
        if self._rows == "per_value" and "combiner" in described:
            return "its combiner changes the number of values"
        return None
