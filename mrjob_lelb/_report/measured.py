"""What a run measured, and the report that holds it."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from operator import itemgetter
from typing import Any, Iterator, Mapping, Sequence

from mrjob_lelb._core.documents import seal
from mrjob_lelb._core.keytext import escape
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._engine.slices import Run
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._report.drift import drift
from mrjob_lelb._report.numbers import counted

Measured = dict[str, Any]  # one step's entry in the report

_TASK_FIELDS = ("host", "task_id", "planned_host", "kernel", "profile", "finished")
_UNIT_FIELDS = ("records", "cpu_seconds", "seconds")  # only a user's reducer measures the last


class Record:
    """What the driver learns during a run. The summary and the report are made of it."""

    def __init__(self, job: str, runner: str) -> None:
        self.job, self.runner = job, runner
        self.notes: list[str] = []
        self.steps: list[Measured] = []
        self.counters: Sequence[Mapping[str, Mapping[str, int]]] = []
        self.rows: int | None = None  # where the driver cut the reducers' output
        self.bad_files: list[dict[str, str]] = []  # each skipped `file`, with the `cause`
        self.dry_run = ""
        self.reader_left = False
        self.result: Any = None  # reads the published rows, for `Result.rows`
        self.published = False  # whether the output is in its place
        self.seconds = dict.fromkeys(("total", "sample", "plan", "job", "publish"), 0.0)
        self._began = time.time()
        self._ending: dict[str, str | None] = {}

    @contextlib.contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.seconds[phase] += time.monotonic() - began

    def end(self, status: str, error: str | None) -> None:
        self._ending = {"status": status, "error": error and error[:4000]}
        self.seconds["total"] = time.time() - self._began

    def add_stock_step(self, number: int) -> None:
        self.steps.append({**_empty_step(), "step": number + 1, "algorithm": "stock"})

    def add_step(
        self, spec: Spec, stats: Sequence[Mapping[str, Any]], simulated: bool, bound: bool
    ) -> Measured:
        """`stats` are the files that the step's last tasks left."""
        by_number = itemgetter("number")
        maps = sorted((task for some in stats for task in some["maps"]), key=by_number)
        reducers = sorted((some["reducer"] for some in stats if "reducer" in some), key=by_number)
        traffic: Counter[tuple[str, str]] = Counter()
        for task in reducers:
            for origin, size in task["bytes_from"].items():
                traffic[origin, task["host"]] += size

        def total(name: str) -> int:
            return sum(task["tally"].get(name, 0) for task in maps)

        plan = spec.plan
        predicted = plan.predicted_records()
        self.steps.append(
            {
                **_empty_step(),
                "step": spec.step + 1,
                "key": plan.key,
                "traits": plan.traits._asdict(),
                "algorithm": plan.algorithm,
                "combine": spec.shuffle.combine,
                "simulated_nodes": simulated,
                "input_bytes": total("input_bytes"),
                "input_records": total("input_records"),
                "map_output_records": total("records"),
                "shuffled_records": sum(task["records"] for task in reducers),
                "shuffled_bytes": sum(traffic.values()),
                "remote_bytes": sum(size for (origin, host), size in traffic.items() if origin != host),
                "output_records": sum(some["output_records"] for some in stats),
                "overlap_seconds": round(sum(task.get("overlap_seconds", 0) for task in maps), 3),
                "bound": bound,
                "traffic": [
                    {"from": origin, "to": host, "bytes": size}
                    for (origin, host), size in sorted(traffic.items())
                    if size
                ],
                "maps": [self._map(task) for task in maps],
                "reducers": [self._reducer(task, plan, predicted[task["number"]]) for task in reducers],
                "facts": plan.facts,
            }
        )
        return self.steps[-1]

    def add_slices(self, step: Measured, slices: Sequence[Mapping[str, Any]], workers: int) -> None:
        """The tasks that ran what others had handed back."""
        step.update(workers=workers, rounds=max((task["round"] for task in slices), default=1))
        for task in slices:
            own = {name: task[name] for name in ("phase", "round", "of")}
            step["slices"].append({**self._task(task), **own, "done": task.get("items", 0)})
            step["input_records"] += task["tally"].get("input_records", 0)
            step["map_output_records"] += task["tally"].get("records", 0)

    def report(self) -> dict[str, Any]:
        heaviest = max(self.steps, key=lambda step: step["shuffled_bytes"], default=_empty_step())
        return seal(
            "report",
            {
                **self._ending,
                "published": self.published,
                "job": self.job,
                "runner": self.runner,
                "seconds": {phase: round(seconds, 3) for phase, seconds in self.seconds.items()},
                "notes": self.notes,
                "counters": list(self.counters),
                **({"bad_files": self.bad_files} if self.bad_files else {}),
                **heaviest,
                "steps": self.steps,
            },
        )

    def _map(self, task: Mapping[str, Any]) -> dict[str, Any]:
        tally = task["tally"]
        return {
            **self._task(task),
            "input_bytes": tally.get("input_bytes", 0),
            "records": tally.get("records", 0),
        }

    def _reducer(self, task: Mapping[str, Any], plan: Plan, predicted: float) -> dict[str, Any]:
        units = [
            {"start": escape(plan.units[int(unit)].start), **dict(zip(_UNIT_FIELDS, figures))}
            for unit, figures in task["units"].items()
        ]
        return {
            **self._task(task),
            "records": task["records"],
            "bytes": sum(task["bytes_from"].values()),
            "predicted_records": round(predicted) if task.get("has_prediction", True) else 0,
            "top_keys": task["top_keys"],
            "slowest_keys": task.get("slowest_keys", []),
            "units": units,
        }

    def _task(self, task: Mapping[str, Any]) -> dict[str, Any]:
        return {
            **{name: task[name] for name in _TASK_FIELDS if name in task},
            "start": round(max(task["start"] - self._began, 0), 3),
            "seconds": round(max(task["seconds"], 0), 3),
            "cpu_seconds": round(max(task["cpu_seconds"], 0), 3),
            "handed_back": sum(Run(*run).items for run in task.get("left", ())),
        }


def drift_note(step: Measured) -> str | None:
    return drift(step["reducers"])


def placement_note(step: Measured) -> str:
    """For a job that waited for its reducers: whether that worked, and if not, what would help."""
    astray = {
        kind: sum(task["host"] != task["planned_host"] for task in step[kind])
        for kind in ("maps", "reducers")
    }
    if not step["bound"]:
        return "the plan was not bound: the reducers did not start in time; free some slots, or lower --maps"
    if not any(astray.values()):
        return "the plan was bound, and every task ran on its planned host"
    return (
        "the plan was bound, but locality was lost: "
        f"{counted(astray['maps'], 'map')} and {counted(astray['reducers'], 'reducer')} "
        "ran off their planned hosts, as Hadoop placed or retried them"
    )


def _empty_step() -> Measured:
    return {
        "step": 0,
        "algorithm": "none",
        "resumed": False,
        "simulated_nodes": False,
        "input_bytes": 0,
        "input_records": 0,
        "map_output_records": 0,
        "shuffled_records": 0,
        "shuffled_bytes": 0,
        "remote_bytes": 0,
        "output_records": 0,
        "overlap_seconds": 0,
        "bound": False,
        "traffic": [],
        "maps": [],
        "reducers": [],
        "rounds": 1,
        "slices": [],
        "facts": {},
    }
