"""Following a running step through its tasks' status files."""

from __future__ import annotations

import contextlib
import json
import time
from dataclasses import replace
from typing import Any, Iterator

from mrjob_lelb._core.progress import Phase, Snapshot
from mrjob_lelb._driver.run import Run
from mrjob_lelb._engine.spec import Spec, Watch
from mrjob_lelb._io.files import Entry, read_file

TaskStatus = dict[str, Any]

_LOCAL_SECONDS, _CLUSTER_SECONDS = 0.25, 3.0
_CLUSTER_WRITES_PER_SECOND = 20  # by all tasks together, to spare the NameNode


@contextlib.contextmanager
def watched(run: Run, spec: Spec) -> Iterator[Spec]:
    """The spec to run. If the run is interrupted meanwhile, the tasks so far are put on record."""
    slots = run.backend.topology.map_slots
    interval = max(_CLUSTER_SECONDS, slots / _CLUSTER_WRITES_PER_SECOND) if run.on_cluster else _LOCAL_SECONDS
    watch = Watch(f"{run.backend.scratch}/status-{spec.job_id}", interval)
    watcher = _Watcher(run, spec, watch)
    run.backend.caller.follow(watcher.snapshot)
    try:
        yield replace(spec, watch=watch)
    except KeyboardInterrupt:
        watcher.record_tasks_so_far()
        raise
    finally:
        run.backend.caller.follow(None)


class _Watcher:
    """Reads the files only when it is asked, and then only those that have changed."""

    def __init__(self, run: Run, spec: Spec, watch: Watch) -> None:
        self._run = run
        self._spec = spec
        self._watch = watch
        self._read: dict[str, Entry] = {}
        self._tasks: dict[str, dict[int, TaskStatus]] = {"map": {}, "reducer": {}}
        self._due = 0.0

    def snapshot(self) -> Snapshot:
        if time.monotonic() >= self._due:
            self._refresh()
        spec, maps, reducers = self._spec, self._tasks["map"], self._tasks["reducer"]
        step = f"step {spec.step + 1} " if len(self._run.steps) > 1 else ""
        phases = [_phase(f"{step}map", maps, len(spec.splits), "bytes")._replace(total=spec.input_bytes)]
        if reducers:
            phases.append(_phase(f"{step}reduce", reducers, spec.reducers, "records"))
        return Snapshot(phases, self._straggler("reducer" if reducers else "map"))

    def record_tasks_so_far(self) -> None:
        self._refresh()
        stats: list[dict[str, Any]] = [{"maps": list(self._tasks["map"].values()), "output_records": 0}]
        stats += [
            {"maps": [], "reducer": task, "output_records": 0} for task in self._tasks["reducer"].values()
        ]
        self._run.record.add_step(self._spec, stats, simulated=not self._run.on_cluster, bound=False)

    def _refresh(self) -> None:
        self._due = time.monotonic() + self._watch.interval
        files = self._run.files
        with contextlib.suppress(OSError):  # no task has begun
            for entry in files.children(self._watch.directory):
                if self._read.get(entry.name) != entry:
                    with contextlib.suppress(ValueError, OSError):  # it is being written
                        self._take(entry.name.partition("-")[0], json.loads(read_file(files, entry.path)))
                        self._read[entry.name] = entry

    def _take(self, role: str, status: TaskStatus) -> None:
        """Of several attempts at one task, the furthest counts."""
        known = self._tasks[role].setdefault(status["number"], status)
        if (status["finished"], status["done"]) >= (known["finished"], known["done"]):
            self._tasks[role][status["number"]] = status

    def _straggler(self, role: str) -> str:
        def seconds_left(task: TaskStatus) -> float:
            share = max(task["done"] / max(task["total"], 1), 0.01)
            return float((time.time() - task["start"]) * (1.01 - share) / share)

        running = [task for task in self._tasks[role].values() if not task["finished"]]
        if not running:
            return ""
        task = max(running, key=seconds_left)
        host = f" on {task['host']}" if self._run.on_cluster else ""
        key = f", at key {task['key']}" if task["key"] else ""
        return f"{role} {task['number']}{host} ({max(time.time() - task['start'], 0):.0f} s){key}"


def _phase(name: str, begun: dict[int, TaskStatus], tasks: int, unit: str) -> Phase:
    """Tasks that have not begun are taken to be like those that have."""
    total = sum(task["total"] for task in begun.values()) * tasks / max(len(begun), 1)
    finished = sum(task["finished"] for task in begun.values())
    ends = [task["start"] + task["seconds"] if finished == tasks else time.time() for task in begun.values()]
    seconds = max(ends) - min(task["start"] for task in begun.values()) if begun else 0
    return Phase(name, sum(task["done"] for task in begun.values()), total, unit, finished, tasks, seconds)
