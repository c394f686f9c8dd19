"""What the inline and local backends share."""

from __future__ import annotations

import logging
import os
from abc import abstractmethod
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable, Iterable, Iterator, Sequence

from mrjob_lelb._backends.backend import Backend, Divider, Outcome, Topology, usable_cores
from mrjob_lelb._backends.failures import TaskFailed, failures_in
from mrjob_lelb._backends.fork.context import scratch_store
from mrjob_lelb._backends.fork.processes import Task, Watcher, run_forked
from mrjob_lelb._backends.fork.task import Home
from mrjob_lelb._core.keytext import printable, shorten
from mrjob_lelb._engine.context import Counters
from mrjob_lelb._engine.slices import Round
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io import globs
from mrjob_lelb._io.files import copy_file, copy_parts, is_uri
from mrjob_lelb._mrjob.sim import SimRunner

_WAVES = 8  # of processes that the reducers share: enough to keep every core busy to the end

StartTask = Callable[[str, Home], None]  # takes `mapper` or `reducer`

_log = logging.getLogger("mrjob.tasks")  # below mrjob's logger, which -v turns on


class ForkBackend(Backend):
    """A forked process for each task. Unlike mrjob's runners, it routes by the plan, as Hadoop will."""

    runner: SimRunner
    round_seconds = 0.05
    starts_slices_at_once = True

    def start(self, ships_job: bool, has_stock_steps: bool) -> None:
        self.runner.prepare_files()
        workers = self.options.workers or self.runner.option("num_cores") or usable_cores()
        hosts = [f"node{number + 1}" for number in range(self.options.nodes)]
        self.topology = Topology(hosts, workers, workers, simulated=True)

    def run(self, spec: Spec, directory: str) -> Outcome:
        return self._run_job(spec, directory, None)

    def run_dividing(self, spec: Spec, directory: str, divider: Divider) -> Outcome:
        return self._run_job(spec, directory, divider)

    def _run_job(self, spec: Spec, directory: str, divider: Divider | None) -> Outcome:
        job_dir = self.runner.begin_job(spec.step, directory, bool(spec.sample))
        self.files.mkdir(f"{job_dir}/errors")
        self.files.mkdir(directory)
        # Blocks go through files here, so that only their addresses are sorted and routed.
        shuffle = spec.shuffle._replace(store=spec.shuffle.store or scratch_store(job_dir))
        spec = replace(spec, job_dir=job_dir, shuffle=shuffle)
        try:
            outputs = self._run_phase(spec, "mapper", _split_numbers(spec), divider)
            if not spec.map_only:
                if len(outputs) > len(spec.splits):  # to the reducers, slices were maps of earlier rounds
                    spec = spec.for_round(Round(first_task=len(outputs)))
                lines = _shuffled(outputs, self._reduce_tasks(spec))
                self._run_phase(spec, "reducer", lines, divider)
        except TaskFailed as failure:
            raise next(iter(failures_in(self.files, job_dir)), failure) from None
        self.files.delete(f"{job_dir}/lelb-{spec.job_id}")
        return Outcome()

    def run_stock(self, step: int, inputs: Sequence[str], directory: str, reducers: int | None) -> Counters:
        def run_tasks(functions: Iterable[Callable[[], None]]) -> None:
            tasks = (Task(f"a task of step {step + 1}", function) for function in functions)
            self._run_tasks(tasks, Watcher(lambda done: self.caller.progress(f"{done} tasks done")), None)

        here = f"{self.scratch}/stock-{step}"  # mrjob's runners know only this machine's files
        paths = [
            path
            for number, given in enumerate(inputs)
            for path in self._downloaded(given, f"{here}/{number}")
        ]
        output = f"{here}/output" if is_uri(directory) else directory
        try:
            counters = self.runner.run_stock(step, paths, output, run_tasks)
        finally:
            for log in self.runner.task_logs(step) if _log.isEnabledFor(logging.INFO) else ():
                _show(Path(log).read_bytes())
        if output != directory:
            copy_parts(self.files, output, directory)
        self.files.delete(here)
        return counters

    def _downloaded(self, path: str, directory: str) -> list[str]:
        """A file, a directory, or the matches of a glob."""
        if not is_uri(path):
            return [path]
        literal = self.files.stat(path)
        entries = [literal] if literal else globs.matches(self.files, path)
        copies = [f"{directory}/{number}/{entry.name}" for number, entry in enumerate(entries)]
        for entry, copy in zip(entries, copies):
            (copy_parts if entry.is_dir else copy_file)(self.files, entry.path, copy)
        return copies

    @abstractmethod
    def _task_starter(self, spec: Spec) -> StartTask:
        """What a task's process calls."""

    def _reduce_tasks(self, spec: Spec) -> int:
        """A process costs more than a small reducer does. A user's code gets a child of it for each."""
        if self.options.in_process:
            return spec.reducers
        return min(spec.reducers, _WAVES * self.topology.map_slots)

    def _run_tasks(self, tasks: Iterable[Task], watcher: Watcher, spec: Spec | None) -> None:
        """`spec` is None for a step that runs as stock mrjob."""
        run_forked(tasks, self.topology.map_slots, watcher)

    def _run_phase(self, spec: Spec, phase: str, inputs: list[bytes], divider: Divider | None) -> list[str]:
        """Return the files that hold the standard output of the tasks, slices included."""
        homes: list[Home] = []
        inherited = set(os.environ.items())

        def tasks_of(job: Spec, run_as: str, inputs: list[bytes], first: int) -> Iterator[Task]:
            start_task = self._task_starter(job)
            for number, stdin in enumerate(inputs, first):
                directory, environment = self.runner.task_home(run_as, spec.step, number)
                environment["mapreduce_job_reduces"] = environment["mapred_reduce_tasks"] = str(job.reducers)
                homes.append(Home(directory, dict(environment.items() - inherited)))
                Path(homes[-1].input).write_bytes(stdin)
                name = f"the {phase} of step {spec.step + 1}"
                yield Task(name, partial(start_task, run_as, homes[-1]), homes[-1].log)

        def slices_for(idle: int) -> list[Task]:
            found = divider.slices_for(idle) if divider else None
            job = found and spec.for_round(found)
            return list(tasks_of(job, "mapper", _split_numbers(job), job.round.first_task)) if job else []

        doing = "sampling" if spec.sample else {"mapper": "map", "reducer": "reduce"}[phase]
        watcher = Watcher(
            lambda done: self.caller.progress(f"{doing} {done}/{max(len(inputs), len(homes))}"),
            _show if _log.isEnabledFor(logging.INFO) and not spec.sample else None,
            slices_for if divider else None,
        )
        self._run_tasks(tasks_of(spec, phase, inputs, 0), watcher, spec)
        return [home.output for home in homes]


def _split_numbers(spec: Spec) -> list[bytes]:
    return [b"%d" % split for split in range(len(spec.splits))]


def _show(printed: bytes) -> None:
    """Under -v."""
    for line in printed.decode(errors="replace").splitlines():
        if not line.startswith("reporter:counter:"):
            _log.info(printable(line))


def _shuffled(outputs: Sequence[str], tasks: int) -> list[bytes]:
    """A line starts with its reducer's number. Reducers are dealt to the tasks, whose lines are sorted."""
    lines: dict[int, list[bytes]] = defaultdict(list)
    for output in outputs:
        with open(output, "rb") as stream:
            for line in stream:
                if not line[:5].isdigit():
                    shown = shorten(line.rstrip())
                    raise TaskFailed(
                        f"a task's command printed {shown}; check --python-bin and --setup", final=True
                    )
                lines[int(line[:5]) % tasks].append(line)
    return [b"".join(sorted(lines.pop(task, []))) for task in range(tasks)]
