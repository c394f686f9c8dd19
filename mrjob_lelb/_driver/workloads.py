"""What the driver must know of each kind of job."""

from __future__ import annotations

import re
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from mrjob.job import MRJob

from mrjob_lelb._backends.backend import Runner
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._engine.spec import UserJob
from mrjob_lelb._io.splits import Source
from mrjob_lelb._kinds.wordcount.tokens import rank_of, word_of

_TASK_METHODS = ("run_mapper", "run_combiner", "run_reducer", "map_pairs", "combine_pairs", "reduce_pairs")


class Prepared(NamedTuple):
    key: dict[str, Any]  # the key definition
    sources: Sequence[Source]
    header: bytes = b""


class Workload:
    name: str
    top: int | None = None
    ships_job = False  # whether tasks need the job's own code

    def prepare(self, runner: Runner, step: int, sources: Sequence[Source]) -> Prepared:
        raise NotImplementedError

    def stock_reason(self, runner: Runner, step: int) -> str | None:
        """What keeps a step off the tuned path."""
        return None

    def reads_text(self, runner: Runner) -> bool:
        return True

    def combines(self, runner: Runner, step: int) -> bool:
        """Whether the step has a local reduce."""
        return True

    def user_job(self, runner: Runner) -> UserJob | None:
        return None

    def pushdown_obstacle(self, runner: Runner) -> str | None:
        """What may change the number of rows between the last shuffle and the limit."""
        return None

    def merge_key(self, hashed: bool) -> Callable[[bytes], Any] | None:
        """How to merge parts that are each in order, but not one after the other."""
        return None

    def verify(self, tally: Mapping[str, int]) -> list[str]:
        """Raise if what the maps saw shows that the result would mislead. Return lesser doubts as notes."""
        return []


class Words(Workload):
    name = "wordcount"

    def __init__(self, lower: bool, pattern: str | None, top: int | None) -> None:
        if top is not None and top < 0:
            raise UsageError(f"--top {top}: use 0 or more")
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"--pattern {pattern!r}: {error}") from None
        self.top = top
        self._key = {"job": "wordcount", "lower": lower, "pattern": pattern}

    def prepare(self, runner: Runner, step: int, sources: Sequence[Source]) -> Prepared:
        return Prepared(self._key, sources)

    def pushdown_obstacle(self, runner: Runner) -> str | None:
        return None if self.top is None else "--top orders by count, so each reducer picks after summing"

    def merge_key(self, hashed: bool) -> Callable[[bytes], Any] | None:
        return rank_of if self.top is not None else word_of if hashed else None


class UsersJob(Workload):
    ships_job = True

    def __init__(self, job: Any) -> None:
        self.name = type(job).__name__
        self._job = job
        self._rows = getattr(job, "REDUCER_ROWS", None)
        if self._rows not in (None, "per_key", "per_value"):
            raise UsageError(f"{self.name}.REDUCER_ROWS is {self._rows!r}: use 'per_key' or 'per_value'")

    def prepare(self, runner: Runner, step: int, sources: Sequence[Source]) -> Prepared:
        from mrjob_lelb._kinds.user.step import shuffle_protocol

        protocol = shuffle_protocol(self._job, step) if "reducer" in runner.steps[step] else None
        return Prepared({"job": "user", "class": self.name, "step": step + 1, "protocol": protocol}, sources)

    def stock_reason(self, runner: Runner, step: int) -> str | None:
        job, described = self._job, runner.steps[step]
        if described["type"] != "streaming":
            return f"it is a {described['type']} step"
        phases = [described[name] for name in ("mapper", "combiner", "reducer") if name in described]
        overridden = [name for name in _TASK_METHODS if getattr(type(job), name) is not getattr(MRJob, name)]
        own_keys = ("stream.num.map.output.key.fields", "mapreduce.job.output.key.comparator.class")
        reasons = {
            "it runs a command": any(phase["type"] == "command" or "pre_filter" in phase for phase in phases),
            "it uses mapper_raw": described.get("input_manifest"),
            "the job has its own partitioner": job.partitioner() and "reducer" in described,
            "the job has its own input format": job.hadoop_input_format() and step == 0,
            "the job has its own output format": job.hadoop_output_format() and step == len(runner.steps) - 1,
            "its jobconf sets Hadoop's keys or order": any(
                any(runner.jobconf(step, name)) for name in own_keys
            ),
            "it has a combiner and no reducer": "combiner" in described and "reducer" not in described,
            f"the job overrides {', '.join(overridden)}": overridden,
        }
        return next((reason for reason, applies in reasons.items() if applies), None)

    def reads_text(self, runner: Runner) -> bool:
        first = runner.steps[0]
        own_format = self._job.hadoop_input_format() or first.get("input_manifest")
        return first["type"] == "streaming" and not own_format

    def combines(self, runner: Runner, step: int) -> bool:
        return "combiner" in runner.steps[step]

    def user_job(self, runner: Runner) -> UserJob | None:
        script, origin, args = runner.script_and_args()
        return UserJob(script, origin, self.name, args, self._rows)

    def pushdown_obstacle(self, runner: Runner) -> str | None:
        last = runner.steps[-1]
        if self.stock_reason(runner, len(runner.steps) - 1):
            return "the last step runs as stock mrjob"
        if "reducer" not in last:
            return "the last step has no shuffle"
        if self._rows is None:
            return "the job does not declare REDUCER_ROWS, so its reducer may emit any number of rows"
        if self._rows == "per_value" and "combiner" in last:
            return "its combiner changes the number of values"
        return None
