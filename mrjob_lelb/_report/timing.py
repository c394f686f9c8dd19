"""The slowest task of a step, and why it was slow."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple, Sequence

from mrjob_lelb._report.keys import expensive_keys
from mrjob_lelb._report.numbers import amount, seconds
from mrjob_lelb._report.subject import Step, Task

# A straggler takes this many times the mean, and at least this many seconds more.
_STRAGGLING, _STRAGGLING_SECONDS = 1.25, 0.1
# Clocks include waiting for other tasks, so by the clock it takes more.
_WAITING, _WAITING_SECONDS = 1.5, 2.0
_EXPLAINED = 0.5  # of a straggler's extra time: what a cause must account for


class Cause(Enum):
    """Why a task took longer than the others."""

    NONE = auto()  # it hardly did
    ROWS = auto()
    KEY = auto()  # a few keys that cost much for their rows
    BYTES = auto()
    HOST = auto()
    UNKNOWN = auto()


class Slowest(NamedTuple):
    """The slowest map or reducer."""

    role: str  # map or reducer
    number: int
    task: Task
    seconds: float
    mean: float
    clock: str  # what the seconds are of
    cause: Cause
    reason: str  # the cause in words, with its figures

    @property
    def times_mean(self) -> float:
        return self.seconds / self.mean if self.mean else 1.0


def slowest_tasks(step: Step) -> list[Slowest]:
    """The slowest reducer, and the slowest map if it straggled or nothing was reduced. The worse is first."""
    found = [_slowest(step, "reducer", step.reducers)] if step.reducers else []
    if step.maps:
        slowest_map = _slowest(step, "map", step.maps)
        if not found or slowest_map.cause is not Cause.NONE:
            found.append(slowest_map)
    return sorted(found, key=lambda slowest: slowest.mean - slowest.seconds)


def _slowest(step: Step, role: str, tasks: Sequence[Task]) -> Slowest:
    """By CPU, which is the task's own doing. Where that is even, a real host may still have held one up."""
    by_cpu = _slowest_by(role, tasks, "cpu_seconds", "of CPU")
    if _stands_out(by_cpu, _STRAGGLING, _STRAGGLING_SECONDS):
        cause, reason = _cause(step, by_cpu, tasks)
        return by_cpu._replace(cause=cause, reason=reason)
    by_clock = _slowest_by(role, tasks, "seconds", "by the clock")
    if not step.measured["simulated_nodes"] and _stands_out(by_clock, _WAITING, _WAITING_SECONDS):
        host, busy = by_clock.task["host"], seconds(by_clock.task["cpu_seconds"])
        reason = f"its host: it used only {busy} of CPU on {host}, and waited for the rest"
        return by_clock._replace(cause=Cause.HOST, reason=reason)
    return by_cpu


def _slowest_by(role: str, tasks: Sequence[Task], figure: str, clock: str) -> Slowest:
    times = [task[figure] for task in tasks]
    number = times.index(max(times))
    return Slowest(role, number, tasks[number], times[number], sum(times) / len(times), clock, Cause.NONE, "")


def _stands_out(slowest: Slowest, times: float, more_seconds: float) -> bool:
    return slowest.times_mean >= times and slowest.seconds - slowest.mean >= more_seconds


def _cause(step: Step, slowest: Slowest, tasks: Sequence[Task]) -> tuple[Cause, str]:
    """The first cause that accounts for enough of the extra time."""
    task, is_reducer = slowest.task, slowest.role == "reducer"
    enough = 1 + _EXPLAINED * (slowest.times_mean - 1)

    rows = _times_mean(task, tasks, "records")
    if rows >= enough:
        return Cause.ROWS, f"rows: it had {rows:.2f}x the mean{_hot_key_in(step, task)}"

    keys = [key for key in expensive_keys(step) if is_reducer and slowest.number in key.reducers]
    key_seconds = sum(key.load / key.pieces for key in keys)
    if key_seconds >= _EXPLAINED * (slowest.seconds - slowest.mean):
        which = (
            f"one expensive key: {keys[0].name}" if len(keys) == 1 else f"{len(keys)} expensive keys: they"
        )
        return Cause.KEY, f"{which} took {seconds(key_seconds)}"

    size = _times_mean(task, tasks, "bytes" if is_reducer else "input_bytes")
    if size >= enough:
        return Cause.BYTES, f"bytes: it had {size:.2f}x the mean"

    slowness = 0 if step.measured["simulated_nodes"] else _host_slowness(task, tasks)
    if slowness >= enough:
        return (
            Cause.HOST,
            f"its host: other tasks on {task['host']} took {slowness:.2f}x as long for a record",
        )
    return Cause.UNKNOWN, "not in its rows or bytes: its records cost more than the others'"


def _times_mean(task: Task, tasks: Sequence[Task], figure: str) -> float:
    total = sum(other[figure] for other in tasks)
    return float(task[figure] * len(tasks) / total) if total else 1.0


def _hot_key_in(step: Step, task: Task) -> str:
    top = max(task.get("top_keys", ()), key=lambda key: key["records"], default=None)
    if top and step.counts_arriving_records and task["records"] < 2 * top["records"]:
        return f", and key {top['key']} alone has {amount(top['records'])}"
    return ""


def _host_slowness(task: Task, tasks: Sequence[Task]) -> float:
    """The CPU for a record in the other tasks on this task's host, over that on the other hosts."""
    beside = [other for other in tasks if other["host"] == task["host"] and other is not task]
    elsewhere = [other for other in tasks if other["host"] != task["host"]]
    return _rate(beside) / _rate(elsewhere) if _rate(elsewhere) else 0


def _rate(tasks: Sequence[Task]) -> float:
    return float(sum(task["cpu_seconds"] for task in tasks) / max(sum(task["records"] for task in tasks), 1))
