"""The slowest task of a step, and why it was slow."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple, Sequence

from mrjob_lelb._report.keys import expensive_keys, name_in
from mrjob_lelb._report.numbers import amount, seconds
from mrjob_lelb._report.subject import Step, Task

_STRAGGLING = 1.25  # times the mean wall time
# It also takes this much more CPU time, or this much more wall time, which a busy machine blurs.
_MORE_CPU_SECONDS, _MORE_SECONDS = 0.1, 0.5
EXPLAINED = 0.5  # of a straggler's extra time: what a cause must account for


class Cause(Enum):
    """Why a task took longer than the others."""

    NONE = auto()  # it hardly did
    ROWS = auto()
    KEY = auto()  # a few keys that cost much for their rows
    BYTES = auto()
    HOST = auto()
    WAITING = auto()
    UNKNOWN = auto()


class Slowest(NamedTuple):
    """The slowest map or reducer."""

    role: str  # map or reducer
    number: int
    task: Task
    seconds: float  # of wall time
    mean: float
    cause: Cause
    reason: str  # the cause in words, with its figures

    @property
    def times_mean(self) -> float:
        return self.seconds / self.mean if self.mean else 1.0


def slowest_tasks(step: Step) -> list[Slowest]:
    """The slowest reducer, and the slowest map if it straggled or nothing was reduced. The worse is first.

    Where tasks handed work back, their own times say nothing of balance, so `handing_back` judges that phase.
    """
    found = []
    if step.reducers and not step.slices_of("reduce"):
        found.append(_slowest(step, "reducer", step.reducers))
    if step.maps and not step.slices_of("map"):
        slowest_map = _slowest(step, "map", step.maps)
        if not step.reducers or slowest_map.cause is not Cause.NONE:
            found.append(slowest_map)
    return sorted(found, key=lambda slowest: slowest.mean - slowest.seconds)


def straggles(seconds: float, mean: float, more_cpu_seconds: float = 0) -> bool:
    """Whether a wall time is far enough above the mean to look for a cause."""
    is_noticeable = more_cpu_seconds >= _MORE_CPU_SECONDS or seconds - mean >= _MORE_SECONDS
    return is_noticeable and seconds >= _STRAGGLING * mean > 0


def _slowest(step: Step, role: str, tasks: Sequence[Task]) -> Slowest:
    number, task = max(enumerate(tasks), key=lambda numbered: numbered[1]["seconds"])
    slowest = Slowest(role, number, task, task["seconds"], _mean(tasks, "seconds"), Cause.NONE, "")
    if not straggles(slowest.seconds, slowest.mean, task["cpu_seconds"] - _mean(tasks, "cpu_seconds")):
        return slowest
    cause, reason = _cause(step, slowest, tasks)
    return slowest._replace(cause=cause, reason=reason)


def _cause(step: Step, slowest: Slowest, tasks: Sequence[Task]) -> tuple[Cause, str]:
    """The first cause that accounts for enough of the extra time."""
    task, is_reducer = slowest.task, slowest.role == "reducer"
    enough = 1 + EXPLAINED * (slowest.times_mean - 1)
    enough_seconds = EXPLAINED * (slowest.seconds - slowest.mean)

    rows = _times_mean(task, tasks, "records")
    if rows >= enough:
        return Cause.ROWS, f"rows: it had {rows:.2f}x the mean{_hot_key_in(step, task)}"

    keys = [key for key in expensive_keys(step) if is_reducer and slowest.number in key.reducers]
    key_seconds = sum(key.load / key.pieces for key in keys)
    if key_seconds >= enough_seconds:
        which = (
            f"one expensive key: {keys[0].name}" if len(keys) == 1 else f"{len(keys)} expensive keys: they"
        )
        return Cause.KEY, f"{which} took {seconds(key_seconds)}"

    size = _times_mean(task, tasks, "bytes" if is_reducer else "input_bytes")
    if size >= enough:
        return Cause.BYTES, f"bytes: it had {size:.2f}x the mean"

    slowness = _host_slowness(task, tasks) if step.on_cluster else 0
    if slowness >= enough:
        return (
            Cause.HOST,
            f"its host: other tasks on {task['host']} took {slowness:.2f}x as long for a record",
        )
    if task["cpu_seconds"] - _mean(tasks, "cpu_seconds") < enough_seconds:
        where = f" on {task['host']}" if step.on_cluster else ""
        return Cause.WAITING, f"waiting{where}, for a core or for something outside the job"
    return Cause.UNKNOWN, "not in its rows or bytes: its records cost more than the others'"


def _mean(tasks: Sequence[Task], figure: str) -> float:
    return float(sum(task[figure] for task in tasks) / len(tasks))


def _times_mean(task: Task, tasks: Sequence[Task], figure: str) -> float:
    mean = _mean(tasks, figure)
    return float(task[figure] / mean) if mean else 1.0


def _hot_key_in(step: Step, task: Task) -> str:
    top = max(task.get("top_keys", ()), key=lambda key: key["records"], default=None)
    if top and step.counts_arriving_records and task["records"] < 2 * top["records"]:
        return f", and key {name_in(top)} alone has {amount(top['records'])}"
    return ""


def _host_slowness(task: Task, tasks: Sequence[Task]) -> float:
    """The time for a record in the other tasks on this task's host, over that on the other hosts."""
    beside = [other for other in tasks if other["host"] == task["host"] and other is not task]
    elsewhere = [other for other in tasks if other["host"] != task["host"]]
    return _rate(beside) / _rate(elsewhere) if _rate(elsewhere) else 0


def _rate(tasks: Sequence[Task]) -> float:
    return float(sum(task["seconds"] for task in tasks) / max(sum(task["records"] for task in tasks), 1))
