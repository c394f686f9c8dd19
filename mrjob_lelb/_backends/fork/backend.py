"""What the inline and local backends share."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Callable, Iterable, Sequence

from mrjob_lelb._backends.backend import Backend, Outcome, Topology, usable_cores
from mrjob_lelb._backends.failures import TaskFailed, failures_in
from mrjob_lelb._backends.fork.processes import run_forked
from mrjob_lelb._engine.context import Counters
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._mrjob.sim import SimRunner

StartTask = Callable[[str], None]  # takes `mapper` or `reducer`


class ForkBackend(Backend):
    """A forked process for each task. Unlike mrjob's runners, it routes by the plan, as Hadoop will."""

    runner: SimRunner

    def start(self, ships_job: bool, has_stock_steps: bool) -> None:
        self.runner.prepare_files()
        workers = self.options.workers or self.runner.option("num_cores") or usable_cores()
        hosts = [f"node{number + 1}" for number in range(self.options.nodes)]
        self.topology = Topology(hosts, workers, workers, simulated=True)

    def run(self, spec: Spec, directory: str) -> Outcome:
        job_dir = self.runner.begin_job(spec.step, directory)
        self.files.mkdir(f"{job_dir}/errors")
        # Blocks go through files here, so that only their addresses are sorted and routed.
        shuffle = spec.shuffle._replace(store=spec.shuffle.store or f"file://{job_dir}")
        spec = replace(spec, job_dir=job_dir, shuffle=shuffle)
        start_task = self._task_starter(spec)
        try:
            split_numbers = [b"%d" % split for split in range(len(spec.splits))]
            outputs = self._run_phase(spec, "mapper", split_numbers, start_task)
            if not spec.map_only:
                self._run_phase(spec, "reducer", _shuffled(outputs, spec.reducers), start_task)
        except TaskFailed as failure:
            raise next(iter(failures_in(self.files, job_dir)), failure) from None
        self.files.delete(f"{job_dir}/lelb-{spec.job_id}")
        return Outcome()

    def run_stock(self, step: int, inputs: Sequence[str], directory: str, reducers: int | None) -> Counters:
        def run_tasks(tasks: Iterable[Callable[[], None]]) -> None:
            run_forked(
                tasks, self.topology.map_slots, lambda done: self.caller.progress(f"{done} tasks done")
            )

        return self.runner.run_stock(step, inputs, directory, run_tasks)

    @abstractmethod
    def _task_starter(self, spec: Spec) -> StartTask:
        """What a forked process calls, once its streams and directory are set."""

    def _run_phase(self, spec: Spec, phase: str, inputs: list[bytes], start_task: StartTask) -> list[str]:
        """Return the files that hold the tasks' standard output."""
        outputs = []

        def prepared(number: int, stdin: bytes) -> Callable[[], None]:
            directory, environment = self.runner.task_home(phase, spec.step, number)
            environment["mapreduce_job_reduces"] = environment["mapred_reduce_tasks"] = str(spec.reducers)
            outputs.append(f"{directory}/../output")
            return partial(_enter_task, directory, environment, stdin, partial(start_task, phase))

        doing = "sampling" if spec.sample else {"mapper": "map", "reducer": "reduce"}[phase]
        run_forked(
            map(prepared, range(len(inputs)), inputs),
            self.topology.map_slots,
            lambda done: self.caller.progress(f"{doing} {done}/{len(inputs)}"),
        )
        return outputs


def _shuffled(outputs: Sequence[str], reducers: int) -> list[bytes]:
    """Each line goes to the task whose number it starts with, in sorted order."""
    lines: dict[int, list[bytes]] = defaultdict(list)
    for output in outputs:
        with open(output, "rb") as stream:
            for line in stream:
                lines[int(line[:5])].append(line)
    return [b"".join(sorted(lines.pop(task, []))) for task in range(reducers)]


def _enter_task(directory: str, environment: dict[str, str], stdin: bytes, task: Callable[[], None]) -> None:
    os.chdir(directory)
    os.environ.update(environment)
    with open("../input", "wb") as stream:
        stream.write(stdin)
    os.dup2(os.open("../input", os.O_RDONLY), 0)
    os.dup2(os.open("../output", os.O_WRONLY | os.O_CREAT), 1)
    task()
