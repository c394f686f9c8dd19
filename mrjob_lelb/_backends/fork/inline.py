"""The runners on one machine. Unlike mrjob's own they honour the plan, and route blocks as Hadoop will."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any, Callable, Iterable, Sequence

from mrjob.inline import InlineMRJobRunner
from mrjob.sim import SimMRJobRunner

from mrjob_lelb._backends.backend import Counters, Runner, TaskFailed
from mrjob_lelb._backends.fork.processes import run_forked
from mrjob_lelb._engine.main import make_kernel, run_task
from mrjob_lelb._engine.spec import Spec


class SimRunner(Runner, SimMRJobRunner):  # type: ignore[misc]
    def run_tuned(self, spec: Spec, directory: str, bind: bool = False) -> None:
        self._jobs += 1
        job_dir = self._step_dir(spec.step)
        # Blocks go through files here, so that only their addresses are sorted and routed.
        own_store = f"file://{job_dir}"
        spec = replace(spec, job_dir=job_dir, store=spec.store or own_store)
        self.files.mkdir(f"{job_dir}/errors")
        self._stock_output = directory
        self._create_dist_cache_dir(spec.step)
        task = self._task_for(spec)
        try:
            self._run_phase(spec, "mapper", [b"%d" % split for split in range(len(spec.splits))], task)
            if not spec.map_only:
                self._run_phase(spec, "reducer", self._routed(spec), task)
        except TaskFailed:
            for error in self._task_errors(job_dir):
                raise TaskFailed(**error) from None
            raise
        self.files.delete(f"{job_dir}/lelb-{spec.job_id}")

    def run_stock(self, step: int, inputs: Sequence[str], directory: str, reducers: int | None) -> Counters:
        self._jobs += 1
        self._aim_stock_step(step, inputs, directory)
        self._counters: list[Counters] = [{} for _ in range(step + 1)]
        self._copy_files_to_wd_mirror()
        self._run_step(self._steps[step], step)
        return self._counters[step]

    def _task_for(self, spec: Spec) -> Callable[[str], None]:
        """What a forked process calls with `mapper` or `reducer`, once its streams and directory are set."""
        raise NotImplementedError

    def _run_phase(self, spec: Spec, phase: str, inputs: list[bytes], task: Callable[[str], None]) -> None:
        def prepared(number: int, stdin: bytes) -> Callable[[], None]:
            directory = self._setup_working_dir(phase, spec.step, number)
            environment = self._env_for_task(phase, spec.step, number)
            for name in ("mapreduce_job_reduces", "mapred_reduce_tasks"):
                environment[name] = "0" if spec.map_only else str(len(spec.plan.reducers))
            return partial(_enter_task, directory, environment, stdin, partial(task, phase))

        doing = "sampling" if spec.sample else {"mapper": "map", "reducer": "reduce"}[phase]
        tasks = map(prepared, range(len(inputs)), inputs)
        run_forked(tasks, self.workers, lambda done: self.progress(f"{doing} {done}/{len(inputs)}"))

    def _routed(self, spec: Spec) -> list[bytes]:
        """The shuffle: each line goes to the task whose number it starts with, in sorted order."""
        lines: dict[int, list[bytes]] = defaultdict(list)
        for split in range(len(spec.splits)):
            with open(f"{self._task_dir('mapper', spec.step, split)}/output", "rb") as stream:
                for line in stream:
                    lines[int(line[:5])].append(line)
        return [b"".join(sorted(lines.pop(task, []))) for task in range(len(spec.plan.reducers))]

    def _run_multiple(self, funcs: Iterable[Callable[[], None]], num_processes: None = None) -> None:
        run_forked(funcs, self.workers, lambda done: self.progress(f"{done} tasks done"))

    def _log_counters(self, step_num: int) -> None:
        """The summary lists them."""

    def _step_dir(self, step_num: int) -> str:
        return f"{self.local_scratch}/job-{self._jobs}"

    def _input_paths_for_step(self, step_num: int) -> list[str]:
        return self._stock_inputs

    def _output_dir_for_step(self, step_num: int) -> str:
        return self._stock_output


class InlineRunner(SimRunner, InlineMRJobRunner):  # type: ignore[misc]
    def _task_for(self, spec: Spec) -> Callable[[str], None]:
        if not spec.user_job:
            make_kernel(spec)  # its modules are loaded once here, and not by every task
        return partial(_run_inline, spec, self.job_class)


def _enter_task(directory: str, environment: dict[str, str], stdin: bytes, task: Callable[[], None]) -> None:
    os.chdir(directory)
    os.environ.update(environment)
    with open("../input", "wb") as stream:
        stream.write(stdin)
    os.dup2(os.open("../input", os.O_RDONLY), 0)
    os.dup2(os.open("../output", os.O_WRONLY | os.O_CREAT), 1)
    task()


def _run_inline(spec: Spec, job_class: Any, phase: str) -> None:
    sys.path.insert(0, os.getcwd())
    with open(0, "rb") as stdin:
        run_task(spec, phase, stdin, job_class)
