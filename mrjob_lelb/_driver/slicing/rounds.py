"""Running a step in rounds, until nothing is handed back, and again in order if dividing proves unsound."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any, NamedTuple, Sequence

from mrjob_lelb._backends.backend import Outcome
from mrjob_lelb._backends.failures import TaskFailed
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._driver import sizing
from mrjob_lelb._driver.inputs.listing import naming_places
from mrjob_lelb._driver.job import Stats, check_parts, stats_in, using_store
from mrjob_lelb._driver.output.task_files import move_contents
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.slicing.assembly import add_segments, check_each_once, with_slices_figures
from mrjob_lelb._driver.slicing.division import Division, Figures
from mrjob_lelb._driver.watching import TaskName, watching
from mrjob_lelb._engine.slices import MAP, REDUCE, Round
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._kind import Work

_MOST_TRIES = 3  # of a round whose reducers have read different attempts of a map


class Done(NamedTuple):
    """A step whose parts are complete."""

    outcome: Outcome
    stats: list[Stats]
    slices: list[dict[str, Any]]
    divisible: Sequence[str]  # the phases whose tasks were free to hand work back


class _UnsoundError(Exception):
    """Divided, this phase may not give the job's answer."""

    def __init__(self, phase: str, reason: str) -> None:
        self.phase, self.reason = phase, reason


def run_in_rounds(run: Run, work: Work, spec: Spec, directory: str) -> Done:
    divides = _divisible_phases(run, work, spec)
    with run.record.timing("job"):
        while True:
            try:
                return _Rounds(run, work, spec, directory).run(divides)
            except _UnsoundError as error:
                how = f", with its {error.phase} tasks whole" if error.phase else ""
                warning = f"step {spec.step + 1} runs again{how}: {error.reason}"
                run.backend.caller.warn(warning)
                run.record.notes.append(warning)
                divides = [phase for phase in divides if phase != error.phase]
                run.files.delete(directory)
                spec = replace(spec, job_id=os.urandom(8).hex())
                if spec.keeping:  # what was kept may be as unsound
                    run.files.delete(spec.keeping.directory)
                    spec = replace(spec, keeping=spec.keeping._replace(stretches=0))


def _divisible_phases(run: Run, work: Work, spec: Spec) -> list[str]:
    options = run.options
    if not work.traits.users_code or options.fixed_tasks or options.in_process:
        return []
    asked = {MAP: sizing.asked_maps(run, spec.step), REDUCE: sizing.asked_reducers(run, spec.step)}
    return [phase for phase, tasks in asked.items() if tasks != 1 and run.backend.topology.workers > 1]


class _Rounds:
    """One try at a step."""

    def __init__(self, run: Run, work: Work, spec: Spec, directory: str) -> None:
        self._run, self._work, self._spec, self._directory = run, work, spec, directory
        self._tasks: dict[TaskName, Figures] = {}
        self._kept: list[list[str]] = [[] for _ in range(spec.reducers)]
        self._rows = 0

    def run(self, divides: Sequence[str]) -> Done:
        run, spec = self._run, self._spec
        with using_store(run, spec), watching(run, spec, divides) as self._watcher:
            self._division = Division(run, spec, self._watcher)
            outcome = self._run_round(spec, self._directory)
            while later := self._division.next_round(self._tasks, run.backend.topology.workers):
                self._run_later(later._replace(kept=self._kept if later.phase == MAP else ()))
            if last := self._division.merging_round(self._tasks.values()):
                self._run_later(last)
        check_parts(run, spec, self._directory)
        if sum(role == "reducer" for role, _ in self._tasks) != spec.reducers:
            raise LELBError(f"the job left figures from only some of its {spec.reducers} reducers")
        by_phase = [(self._watcher.phase_of(name), name, task) for name, task in self._tasks.items()]
        check_each_once(by_phase)
        replayed = sum(task["tally"].get("replayed_stretches", 0) for task in self._tasks.values())
        if spec.keeping and replayed != spec.keeping.stretches:
            raise _UnsoundError("", "its keys are not those of the run that the checkpoint has")
        add_segments(run, spec, self._directory, self._tasks.values())
        return self._done(outcome, divides)

    def _run_later(self, later: Round) -> None:
        own = f"{self._directory}-round-{later.number}-{self._spec.job_id}"
        self._run_round(self._spec.for_round(later), own)
        move_contents(self._run.files, own, self._directory)

    def _run_round(self, job: Spec, directory: str) -> Outcome:
        for _ in range(_MOST_TRIES):
            outcome = self._run_job(self._watcher.watched(job), directory)
            stats = stats_in(self._run.files, directory)
            if _reducers_agree(stats):
                self._take(stats)
                self._run.files.delete(f"{directory}/stats")
                return outcome
            self._run.note(job.step, "a round ran again: a retried map had stopped at another row")
            self._run.files.delete(directory)
        raise _UnsoundError(MAP, "its maps keep being retried, and each attempt stops at another row")

    def _run_job(self, job: Spec, directory: str) -> Outcome:
        assert job.watch
        backend = self._run.backend
        self._division.begin(job)
        try:
            with naming_places(self._run.files, self._work.sources):
                if not job.watch.divides:
                    return backend.run(job, directory)
                return backend.run_dividing(job, directory, self._division)
        except TaskFailed as failure:
            for name, task in self._watcher.refreshed().items():
                if "redo" in task:
                    raise _UnsoundError(self._watcher.phase_of(name), task["redo"]) from None
                if "may_lack_state" in task and not task["finished"]:
                    reason = (
                        "a slice failed, maybe for want of state from an earlier row or key. If the job "
                        f"keeps none, the error will come again; DIVISIBLE = True saves the wait.\n{failure}"
                    )
                    raise _UnsoundError(self._watcher.phase_of(name), reason) from None
            raise

    def _take(self, stats: Sequence[Stats]) -> None:
        planned = len(self._spec.splits)
        for some in stats:
            self._rows += some["output_records"]
            for task in some["maps"]:
                self._tasks["map" if task["number"] < planned else "slice", task["number"]] = task
            if "reducer" in some:
                self._tasks["reducer", some["reducer"]["number"]] = some["reducer"]
            if "kept" in some:
                self._kept[some["kept"]["reducer"]].append(some["kept"]["path"])
        due = {*range(planned), *self._watcher.slices}
        if missing := due - {number for role, number in self._tasks if role != "reducer"}:
            raise LELBError(f"the job left no figures from {len(missing)} of {len(due)} maps")

    def _done(self, outcome: Outcome, divides: Sequence[str]) -> Done:
        slices = [
            {**task, **self._watcher.describe_slice(name[1]), "round": self._division.round_of(name)}
            for name, task in sorted(self._tasks.items())
            if name[0] == "slice"
        ]
        maps = [task for (role, _), task in self._tasks.items() if role == "map"]
        stats: list[Stats] = [{"maps": maps, "output_records": self._rows}]
        stats += [
            {"maps": [], "reducer": with_slices_figures(task, slices), "output_records": 0}
            for (role, _), task in self._tasks.items()
            if role == "reducer"
        ]
        refusals = {
            self._watcher.phase_of(name): t["whole"] for name, t in self._tasks.items() if "whole" in t
        }
        for phase, reason in refusals.items():
            self._run.note(self._spec.step, f"a slow {phase} task was left whole, since {reason}")
        return Done(outcome, stats, slices, divides)


def _reducers_agree(stats: Sequence[Stats]) -> bool:
    """Two reducers may have read different attempts of one map, which need not have stopped at one row."""
    heard: list[Any] = [some["kept"]["handed_back"] if "kept" in some else {} for some in stats]
    return all(each == heard[0] for each in heard)
