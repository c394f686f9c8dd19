"""What a run measured, and the report that holds it."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from typing import Any, Iterator, Mapping, Sequence

from mrjob_lelb._core.documents import seal
from mrjob_lelb._engine.spec import Spec

Step = dict[str, Any]

_DRIFT = 1.2  # the heaviest reducer over what the plan predicted for it
_TASK_FIELDS = ("host", "task_id", "planned_host", "kernel")


class Record:
    def __init__(self, job: str, runner: str) -> None:
        self.job, self.runner = job, runner
        self.notes: list[str] = []
        self.steps: list[Step] = []
        self.counters: Sequence[Mapping[str, Mapping[str, int]]] = []
        self.rows: int | None = None  # where the driver cut the reducers' output
        self.dry_run = ""
        self.reader_left = False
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

    def add_step(self, spec: Spec, stats: Sequence[Mapping[str, Any]], simulated: bool, bound: bool) -> Step:
        maps = sorted((task for some in stats for task in some["maps"]), key=lambda task: task["number"])
        reducers = sorted(
            (some["reducer"] for some in stats if "reducer" in some), key=lambda task: task["number"]
        )
        traffic: Counter[tuple[str, str]] = Counter()
        for task in reducers:
            traffic.update(
                {(origin, task["host"]): size for origin, size in task["bytes_from"].items() if size}
            )

        def total(name: str) -> int:
            return sum(task["tally"].get(name, 0) for task in maps)

        self.steps.append(
            {
                "step": spec.step + 1,
                "algorithm": spec.plan.algorithm,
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
                "traffic": [{"from": a, "to": b, "bytes": size} for (a, b), size in sorted(traffic.items())],
                "maps": [
                    {
                        **self._task(task),
                        **{name: task["tally"].get(name, 0) for name in ("input_bytes", "records")},
                    }
                    for task in maps
                ],
                "reducers": [
                    {
                        **self._task(task),
                        "records": task["records"],
                        "bytes": sum(task["bytes_from"].values()),
                        "predicted_records": round(predicted),
                        "top_keys": task["top_keys"],
                    }
                    for task, predicted in zip(reducers, spec.plan.predicted_records())
                ],
                "facts": spec.plan.facts,
            }
        )
        return self.steps[-1]

    def report(self) -> dict[str, Any]:
        heaviest = max(self.steps, key=lambda step: step["shuffled_bytes"], default=_empty_step())
        return seal(
            "report",
            {
                **self._ending,
                "job": self.job,
                "runner": self.runner,
                "seconds": {phase: round(seconds, 3) for phase, seconds in self.seconds.items()},
                "notes": self.notes,
                "counters": list(self.counters),
                **heaviest,
                "steps": self.steps,
            },
        )

    def _task(self, task: Mapping[str, Any]) -> dict[str, Any]:
        times = {
            "start": task["start"] - self._began,
            "seconds": task["seconds"],
            "cpu_seconds": task["cpu_seconds"],
        }
        return {
            **{name: task[name] for name in _TASK_FIELDS},
            **{name: round(max(t, 0), 3) for name, t in times.items()},
        }


def skew(step: Step, figure: str = "records") -> float:
    """The heaviest reducer over the mean."""
    loads = [reducer[figure] for reducer in step["reducers"]]
    return float(max(loads) * len(loads) / sum(loads)) if any(loads) else 1.0


def drift_note(step: Step) -> str | None:
    measured, predicted = skew(step), skew(step, "predicted_records")
    if measured <= predicted * _DRIFT:
        return None
    return (
        f"loads have drifted from the plan: the heaviest reducer got {measured:.2f}x the mean, "
        f"where it predicted {predicted:.2f}x; make a new plan"
    )


def placement_note(step: Step) -> str:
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
        f"the plan was bound, but locality was lost: {astray['maps']} maps and {astray['reducers']} reducers "
        "ran off their planned hosts, as Hadoop placed or retried them; on YARN, tasks spread better with "
        "yarn.scheduler.capacity.per-node-heartbeat.multiple-assignments-enabled=false"
    )


def _empty_step() -> Step:
    figures = ("input_bytes", "input_records", "map_output_records", "shuffled_records", "shuffled_bytes")
    return {
        **dict.fromkeys(("step", *figures, "remote_bytes", "output_records", "overlap_seconds"), 0),
        **{"algorithm": "none", "simulated_nodes": False, "bound": False},
        **{"traffic": [], "maps": [], "reducers": [], "facts": {}},
    }
