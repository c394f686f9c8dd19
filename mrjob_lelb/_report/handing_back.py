"""How well the workers shared a phase whose tasks handed work back, and what was handed back.

A task that hands back ends early, and slices finish its work. So the measure of balance is no task's time,
but how long the whole phase took beside an even share of its work for each worker.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

from mrjob_lelb._report.keys import Key, slow_keys
from mrjob_lelb._report.numbers import counted, seconds, wall_and_cpu
from mrjob_lelb._report.subject import Step, Task
from mrjob_lelb._report.timing import EXPLAINED, straggles


class Words(NamedTuple):
    """What a phase's parts are called."""

    activity: str
    role: str
    item: str


WORDS = {"map": Words("mapping", "map", "row"), "reduce": Words("reducing", "reducer", "key")}


class DividedPhase:
    """The planned tasks of one phase, and their slices."""

    def __init__(self, step: Step, phase: str) -> None:
        self.phase, self.words = phase, WORDS[phase]
        self._step = step
        self._planned = step.maps if phase == "map" else step.reducers
        self._slices = step.slices_of(phase)
        self._tasks = [*self._planned, *self._slices]
        self.workers: int = step.measured.get("workers") or 1
        self.seconds: float = max(map(_end, self._tasks)) - min(task["start"] for task in self._tasks)
        self._work = sum(task["seconds"] for task in self._tasks)
        self._even_share = self._work / self.workers

    def balance(self) -> str:
        """In words, with the cause if it is poor."""
        ratio = self.seconds / self._even_share if self._even_share else 1
        work = wall_and_cpu(self._work, sum(task["cpu_seconds"] for task in self._tasks))
        cause = self._cause() if straggles(self.seconds, self._even_share) else None
        return f"{ratio:.2f}x an even share of {work}" + (f"; the cause is {cause}" if cause else "")

    def handed_back(self) -> str:
        given = [task["handed_back"] for task in self._planned if task.get("handed_back")]
        said = f"{len(given):,} of {counted(len(self._planned), self.words.role)} handed back "
        in_pieces = self.phase == "reduce" and self._step.traits.splittable
        items = counted(sum(given), self.words.item) + (" or pieces of keys" if in_pieces else "")
        said += f"{items}, which ran as {counted(len(self._slices), 'slice')}"
        if self._step.on_cluster:  # only there does a round cost anything
            said += f" in {counted(len({task['round'] for task in self._slices}), 'more round')}"
        return said

    def _cause(self) -> str | None:
        """The larger of two, if it accounts for enough of the extra time."""
        pauses = _time_with_no_task(self._tasks)
        causes = [(pauses, f"starting tasks: none ran for {seconds(pauses)}")]
        causes += [
            (key.load, f"a slow key: {key.name} took {seconds(key.load)}") for key in self._last_keys()
        ]
        lost, cause = max(causes)
        return cause if lost >= EXPLAINED * (self.seconds - self._even_share) else None

    def _last_keys(self) -> list[Key]:
        """The slow keys that the last task to end may have had."""
        if self.phase == "map":
            return []
        place, last = max(enumerate(self._tasks), key=lambda placed: _end(placed[1]))
        reducers = last.get("of", [place])
        return [key for key in slow_keys(self._step) if key.pieces == 1 and key.reducers[0] in reducers]


def divided_phases(step: Step) -> list[DividedPhase]:
    return [DividedPhase(step, phase) for phase in WORDS if step.slices_of(phase)]


def _end(task: Task) -> float:
    return float(task["start"] + task["seconds"])


def _time_with_no_task(tasks: Sequence[Task]) -> float:
    in_order = sorted(tasks, key=lambda task: task["start"])
    idle, busy_until = 0.0, in_order[0]["start"]
    for task in in_order:
        idle += max(task["start"] - busy_until, 0)
        busy_until = max(busy_until, _end(task))
    return idle
