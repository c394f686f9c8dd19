"""Following a running step through its tasks' status files."""

from __future__ import annotations

import contextlib
import json
import os
import threading
import time
from dataclasses import replace
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from mrjob_lelb._core.progress import Phase, Snapshot
from mrjob_lelb._driver.run import Run
from mrjob_lelb._engine import slices
from mrjob_lelb._engine.slices import MAP, REDUCE, Round
from mrjob_lelb._engine.spec import Spec, Watch
from mrjob_lelb._io.files import Entry, read_file
from mrjob_lelb._report.numbers import counted

TaskStatus = Mapping[str, Any]
TaskName = tuple[str, int]  # "map", "reducer" or "slice", and its number

_CLUSTER_WRITES_PER_SECOND = 20  # by all tasks together, to spare the NameNode


class _Share(NamedTuple):
    """What a slice has of its phase."""

    phase: str
    tasks: Sequence[int]  # the planned ones whose work it is
    weight: float  # in that phase's bytes or records


@contextlib.contextmanager
def watching(run: Run, spec: Spec, divides: Sequence[str] = ()) -> Iterator[Watcher]:
    """If the run is interrupted meanwhile, the tasks so far are put on record."""
    watcher = Watcher(run, spec, divides)
    run.backend.caller.follow(watcher.snapshot)
    try:
        yield watcher
    except KeyboardInterrupt:
        watcher.record_tasks_so_far()
        raise
    finally:
        run.backend.caller.follow(None)


class Watcher:
    """Reads the files only when it is asked, and then only those that have changed."""

    def __init__(self, run: Run, spec: Spec, divides: Sequence[str]) -> None:
        self.slices: dict[int, _Share] = {}
        self.most_done: dict[TaskName, int] = {}  # by any attempt at a task of the running job
        self._run, self._spec = run, spec
        backend = run.backend
        interval = min(max(backend.round_seconds / 2, 0.1), 1.0)
        if not backend.starts_slices_at_once:
            interval = max(interval, backend.topology.map_slots / _CLUSTER_WRITES_PER_SECOND)
        window = max(backend.round_seconds / 6, 2 * interval)
        self._watch = Watch("", interval, divides, window, backend.starts_slices_at_once)
        self._read: dict[str, Entry] = {}
        self._earlier: dict[TaskName, TaskStatus] = {}  # of the jobs before this one
        self._tasks: dict[TaskName, TaskStatus] = {}
        self._due = 0.0
        self._lock = threading.Lock()  # the progress display has a thread of its own

    def watched(self, job: Spec) -> Spec:
        """The job, with a directory of its own for its tasks to report in."""
        with self._lock:
            self._watch = self._watch._replace(
                directory=f"{self._run.backend.scratch}/status-{os.urandom(8).hex()}"
            )
            self._earlier.update(self._tasks)
            self._read, self._tasks, self.most_done = {}, {}, {}
        return replace(job, watch=self._watch)

    def expect(self, round: Round, givers: Mapping[TaskName, TaskStatus]) -> None:
        """These slices will run what the `givers` have handed back."""
        weight_of_item = {}
        for name, task in givers.items():
            status = self._tasks.get(name) or {"done": 0, "total": 0}
            total = self.slices[name[1]].weight if name[0] == "slice" else status["total"]
            left = total * (1 - status["done"] / max(status["total"], 1))
            runs = [slices.Run(*run) for run in task["left"]]
            weight_of_item[runs[0].path] = left / max(sum(run.items for run in runs), 1)
        with self._lock:
            for number, (own, _) in enumerate(round.slices, round.first_task):
                weight = sum(run.items * weight_of_item.get(run.path, 0) for run in own)
                self.slices[number] = _Share(round.phase, sorted({run.task for run in own}), weight)

    def phase_of(self, name: TaskName) -> str:
        return self.slices[name[1]].phase if name[0] == "slice" else MAP if name[0] == "map" else REDUCE

    def describe_slice(self, number: int) -> dict[str, Any]:
        return {"phase": self.slices[number].phase, "of": self.slices[number].tasks}

    def refreshed(self) -> dict[TaskName, TaskStatus]:
        """The tasks of the running job that have begun. Of several attempts at one, the furthest counts."""
        files = self._run.files
        with self._lock, contextlib.suppress(OSError):  # no task has begun
            self._due = time.monotonic() + self._watch.interval
            for entry in files.children(self._watch.directory) if self._watch.directory else ():
                if self._read.get(entry.name) != entry:
                    with contextlib.suppress(ValueError, OSError):  # it is being written
                        self._take(entry.name.partition("-")[0], json.loads(read_file(files, entry.path)))
                        self._read[entry.name] = entry
        return dict(self._tasks)

    def snapshot(self) -> Snapshot:
        tasks = {**self._earlier, **(self.refreshed() if time.monotonic() >= self._due else self._tasks)}
        step = f"step {self._spec.step + 1} " if len(self._run.steps) > 1 else ""
        phases = [self._phase(MAP, step, tasks)._replace(total=self._spec.input_bytes)]
        if any(role == "reducer" for role, _ in tasks):
            phases.append(self._phase(REDUCE, step, tasks))
        return Snapshot(phases, self._straggler(tasks))

    def record_tasks_so_far(self) -> None:
        tasks = {**self._earlier, **self.refreshed()}
        maps = [task for (role, _), task in tasks.items() if role == "map"]
        stats: list[dict[str, Any]] = [{"maps": maps, "output_records": 0}]
        stats += [
            {"maps": [], "reducer": task, "output_records": 0}
            for (role, _), task in tasks.items()
            if role == "reducer"
        ]
        self._run.record.add_step(self._spec, stats, simulated=not self._run.on_cluster, bound=False)

    def _take(self, role: str, status: TaskStatus) -> None:
        name = role, status["number"]
        self.most_done[name] = max(self.most_done.get(name, 0), status["done"])
        known = self._tasks.setdefault(name, status)
        is_further = (status["finished"], status["done"]) >= (known["finished"], known["done"])
        # A later attempt that is behind mostly stands in for a dead one.
        is_later = not known["finished"] and _time_of(status) > _time_of(known) + 10 * self._watch.interval
        if is_further or is_later or status["task_id"] == known["task_id"] or "redo" in status:
            self._tasks[name] = status

    def _phase(self, phase: str, step: str, tasks: Mapping[TaskName, TaskStatus]) -> Phase:
        """Planned tasks that have not begun are taken to be like those that have."""
        own = {name: task for name, task in tasks.items() if self.phase_of(name) == phase}
        planned = [task for (role, _), task in own.items() if role != "slice"]
        count = len(self._spec.splits) if phase == MAP else self._spec.reducers
        total = sum(task["total"] for task in planned) * count / max(len(planned), 1)
        done = sum(task["done"] for task in planned) + sum(
            self.slices[number].weight * task["done"] / max(task["total"], 1)
            for (role, number), task in own.items()
            if role == "slice"
        )
        handed = sum(share.phase == phase for share in list(self.slices.values()))
        finished = sum(task["finished"] for task in own.values())
        end = max(map(_time_of, own.values())) if finished == count + handed else time.time()
        seconds = end - min(task["start"] for task in own.values()) if own else 0
        name = f"{step}{phase}" + (f", with {counted(handed, 'slice')} handed back" if handed else "")
        unit = "bytes" if phase == MAP else "records"
        working = filter(may_hand_back, own.values())
        left = max((task["pace"]["seconds_left"] for task in working if "pace" in task), default=0)
        return Phase(name, done, total, unit, finished, count + handed, seconds, left)

    def _straggler(self, tasks: Mapping[TaskName, TaskStatus]) -> str:
        def seconds_left(name: TaskName) -> float:
            share = max(tasks[name]["done"] / max(tasks[name]["total"], 1), 0.01)
            return float((time.time() - tasks[name]["start"]) * (1.01 - share) / share)

        running = [name for name, task in tasks.items() if not task["finished"]]
        if not running:
            return ""
        role, number = max(running, key=seconds_left)
        task = tasks[role, number]
        host = f" on {task['host']}" if self._run.on_cluster else ""
        key = f", at key {task['key']}" if task["key"] else ""
        return f"{role} {number}{host} ({max(time.time() - task['start'], 0):.0f} s){key}"


def may_hand_back(status: TaskStatus) -> bool:
    """It is running, and has not yet answered a request for its work."""
    return not status["finished"] and "left" not in status


def _time_of(status: TaskStatus) -> float:
    return float(status["start"] + status["seconds"])
