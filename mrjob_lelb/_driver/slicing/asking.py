"""Which running tasks to ask for their work: only those where that saves clearly more than it costs."""

from __future__ import annotations

from typing import NamedTuple, Sequence

#: Until a step has shown that it is slow, a smaller saving is within the noise of a quick job's tasks.
FIRST_SAVING = 1.5  # seconds
_LEAST_SHARE_SAVED = 0.15  # of the time left, where all tasks must stop: the estimates are no better


class Outlook(NamedTuple):
    """What a running task says of itself, in seconds."""

    seconds_left: float = 0  # for the work that it has not begun
    setup_seconds: float = 0  # that the job takes to start, and would take again in each slice
    copy_seconds: float = 0  # to hand that work back
    is_whole: bool = False  # it has refused


def to_relieve(tasks: Sequence[Outlook], idle: int, round_seconds: float, least_saving: float) -> list[int]:
    """Where slices start at once: the slowest tasks, at most one for each idle worker."""

    def saving(task: Outlook) -> float:
        cost = round_seconds + task.setup_seconds + task.copy_seconds
        saved = task.seconds_left * idle / (idle + 1) - cost
        return saved if saved > max(cost, least_saving) and not task.is_whole else 0

    slowest_first = sorted(range(len(tasks)), key=lambda number: -saving(tasks[number]))
    return [number for number in slowest_first[:idle] if saving(tasks[number])]


def is_round_worthwhile(tasks: Sequence[Outlook], workers: int, round_seconds: float) -> bool:
    """Where slices must wait for the job to end: whether all tasks should stop, and share the rest evenly."""
    divisible = [task for task in tasks if not task.is_whole]
    if not divisible or len(tasks) >= workers:
        return False
    as_it_is = max(task.seconds_left for task in tasks)
    cost = round_seconds + max(task.setup_seconds + task.copy_seconds for task in divisible)
    waiting = max((task.seconds_left for task in tasks if task.is_whole), default=0)
    shared = waiting + cost + sum(task.seconds_left for task in divisible) / workers
    return as_it_is - shared > max(cost / 2, _LEAST_SHARE_SAVED * as_it_is)
