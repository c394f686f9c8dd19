"""One step's record of who was asked for work, what was handed back, and which slices have it."""

from __future__ import annotations

import contextlib
import json
import time
from collections import defaultdict
from typing import Any, Iterable, Mapping, Sequence

from mrjob_lelb._driver.run import Run as DriverRun
from mrjob_lelb._driver.slicing import asking
from mrjob_lelb._driver.slicing.asking import Outlook
from mrjob_lelb._driver.slicing.dealing import Leftover, slices_of
from mrjob_lelb._driver.watching import TaskName, Watcher, may_hand_back
from mrjob_lelb._engine.slices import MAP, MERGE, REDUCE, Round, Run, Slice
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.status import request_path
from mrjob_lelb._io.files import write_file

Figures = Mapping[str, Any]  # of one task

_ANSWER_SECONDS = 0.5  # after which a task that was asked is taken to be busy in one call


class Division:
    """It learns of running tasks from the `Watcher`, and is what a backend's `run_dividing` calls."""

    def __init__(self, run: DriverRun, spec: Spec, watcher: Watcher) -> None:
        self._run, self._spec, self._watcher = run, spec, watcher
        self._workers, self._round_seconds = run.backend.topology.workers, run.backend.round_seconds
        self._asked: dict[TaskName, float] = {}  # and when
        self._dealt: set[TaskName] = set()
        self._rounds: dict[int, int] = {}  # of each slice
        files = max((len({span.source for span in split.spans}) for split in spec.splits), default=0)
        self._next_instance = {MAP: max(files, 1) * len(spec.splits), REDUCE: spec.reducers}
        self._job = spec  # the one that runs
        self._began = 0.0  # that job
        self._start_seconds: float | None = None  # until all its tasks ran
        self._uneven_since: float | None = None  # when another round first looked worthwhile in it

    def begin(self, job: Spec) -> None:
        self._job, self._began = job, time.monotonic()
        self._start_seconds = self._uneven_since = None
        self._asked.clear()

    def ask(self) -> None:
        """Where a round is a job: have all tasks stop, if another job would pay."""
        job, statuses = self._job, self._watcher.refreshed()
        first = job.round.first_task
        maps = [("slice" if job.round.slices else "map", first + split) for split in range(len(job.splits))]
        for names in (maps, [("reducer", number) for number in range(job.reducers)]):
            if not all(name in statuses for name in names):  # some wait for a worker, so none is idle
                return
            running = {name: statuses[name] for name in names if not statuses[name]["finished"]}
            outlooks = list(map(_outlook, running.values()))
            self._start_seconds = self._start_seconds or time.monotonic() - self._began
            # The first job may also have started the application, so only a later one shows a round's cost.
            cost = max(self._round_seconds, self._start_seconds if job.round.slices else 0)
            if asking.is_round_worthwhile(outlooks, self._workers, cost) and self._has_waited(cost / 2):
                self._request(running, self._workers)

    def slices_for(self, idle: int) -> Round | None:
        """Where slices start at once: those for what was lately handed back, or else ask for some."""
        statuses = self._watcher.refreshed()
        if found := self.next_round(statuses, idle + 1):  # the task that gave them up is about to end
            return found
        unanswered = {name: task for name, task in statuses.items() if may_hand_back(task)}
        idle -= sum(self._asked.get(name, 0) > time.monotonic() - _ANSWER_SECONDS for name in unanswered)
        names = [name for name in unanswered if name not in self._asked]
        outlooks = [_outlook(statuses[name]) for name in names]
        least_saving = 0 if self._dealt else asking.FIRST_SAVING
        if idle > 0:
            chosen = asking.to_relieve(outlooks, idle, self._round_seconds, least_saving)
            self._request([names[number] for number in chosen], idle + 1)
        return None

    def next_round(self, tasks: Mapping[TaskName, Figures], workers: int) -> Round | None:
        """The slices for what these tasks have handed back, as far as that has not been dealt out."""
        givers = {name: task for name, task in tasks.items() if task.get("left") and name not in self._dealt}
        if not givers:
            return None
        self._dealt.update(givers)
        phase = self._watcher.phase_of(next(iter(givers)))
        number = 1 + max(self.round_of(name) for name in givers)
        first_task = len(self._spec.splits) + len(self._rounds)
        dealt = slices_of(
            list(map(_leftover, givers.values())), min(workers, self._workers), self._least_slice()
        )
        self._rounds.update(dict.fromkeys(range(first_task, first_task + len(dealt)), number))
        found = Round(number, phase, [self._slice(phase, runs) for runs in dealt], first_task)
        self._watcher.expect(found, givers)
        return found

    def merging_round(self, tasks: Iterable[Figures]) -> Round | None:
        """The last, for the keys whose pieces are in several tasks. A key's rows go to its first place."""
        runs_of_key: dict[str, list[Run]] = defaultdict(list)
        places: dict[str, tuple[int, int]] = {}
        for key, has_place, fields in (each for task in tasks for each in task.get("unmerged", ())):
            run = Run(*fields)
            runs_of_key[key].append(run)
            if has_place:
                places[key] = min(places.get(key, run[:2]), run[:2])
        if not runs_of_key:
            return None
        dealt: dict[int, list[Run]] = defaultdict(list)
        for (task, position), key in sorted((places[key], key) for key in runs_of_key):
            dealt[task % self._workers] += [
                run._replace(task=task, position=position) for run in runs_of_key[key]
            ]
        first_task, first_instance = len(self._spec.splits) + len(self._rounds), self._next_instance[REDUCE]
        slices = [Slice(runs, number) for number, runs in enumerate(dealt.values(), first_instance)]
        found = Round(max(self._rounds.values(), default=1) + 1, MERGE, slices, first_task)
        self._rounds.update(dict.fromkeys(range(first_task, first_task + len(slices)), found.number))
        self._watcher.expect(found, {})
        return found

    def round_of(self, name: TaskName) -> int:
        return self._rounds[name[1]] if name[0] == "slice" else 1

    def _has_waited(self, seconds: float) -> bool:
        """Slices have like shares. Once one has ended, others may be about to, whatever their pace says."""
        self._uneven_since = self._uneven_since or time.monotonic()
        return not self._job.round.slices or time.monotonic() - self._uneven_since >= seconds

    def _least_slice(self) -> float:
        """In seconds. Once a round is paid for, a further task in it costs little."""
        return min(2 * self._round_seconds, 1.0)

    def _slice(self, phase: str, runs: Sequence[Run]) -> Slice:
        first = self._next_instance[phase]
        self._next_instance[phase] += sum(run.instances for run in runs)
        return Slice(runs, first)

    def _request(self, names: Iterable[TaskName], workers: int) -> None:
        assert self._job.watch
        for name in [name for name in names if name not in self._asked]:
            self._asked[name] = time.monotonic()
            request = json.dumps({"workers": workers, "most_done": self._watcher.most_done[name]})
            with contextlib.suppress(OSError):  # the task then goes on as it would have
                write_file(self._run.files, request_path(self._job.watch, *name), request.encode())


def _outlook(task: Figures) -> Outlook:
    return Outlook(**task.get("pace", {}), is_whole="whole" in task or "pace" not in task)


def _leftover(task: Figures) -> Leftover:
    outlook = _outlook(task)
    return Leftover([Run(*run) for run in task["left"]], outlook.seconds_left, outlook.setup_seconds)
