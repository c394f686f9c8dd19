"""mrjob's runners on one machine."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any, Callable, Iterable, Sequence

from mrjob_lelb._mrjob.commands import CommandRunner
from mrjob_lelb._mrjob.runner import Runner

# isort: split
from mrjob.inline import InlineMRJobRunner
from mrjob.local import LocalMRJobRunner
from mrjob.sim import SimMRJobRunner
from mrjob.step import StepFailedException

RunTasks = Callable[[Iterable[Callable[[], None]]], None]


class SimRunner(Runner, SimMRJobRunner):  # type: ignore[misc]
    """It gives each task a directory and an environment, as Hadoop would."""

    def begin_job(self, step: int, output: str) -> str:
        """Return the job's own directory."""
        self.jobs_begun += 1
        self._step_output = output
        self._create_dist_cache_dir(step)
        return self._step_dir(step)

    def task_home(self, phase: str, step: int, number: int) -> tuple[str, dict[str, str]]:
        """A new working directory with the job's files, and the task's environment."""
        return self._setup_working_dir(phase, step, number), self._env_for_task(phase, step, number)

    def run_stock(
        self, step: int, inputs: Sequence[str], directory: str, run_tasks: RunTasks
    ) -> dict[str, dict[str, int]]:
        self._aim_stock_step(step, inputs, directory)
        self._run_tasks = run_tasks
        self._counters: list[dict[str, dict[str, int]]] = [{} for _ in range(step + 1)]
        self._copy_files_to_wd_mirror()
        self._run_step(self._steps[step], step)
        return self._counters[step]

    def _run_multiple(self, funcs: Iterable[Callable[[], None]], num_processes: None = None) -> None:
        self._run_tasks(funcs)

    def _log_counters(self, step_num: int) -> None:
        """The summary lists them."""

    def _step_dir(self, step_num: int) -> str:
        return f"{self.local_scratch}/job-{self.jobs_begun}"

    def _input_paths_for_step(self, step_num: int) -> list[str]:
        return self._step_inputs

    def _output_dir_for_step(self, step_num: int) -> str:
        return self._step_output


class InlineRunner(SimRunner, InlineMRJobRunner):  # type: ignore[misc]
    """`-r inline`."""

    @classmethod
    def beside(cls, other: Runner) -> InlineRunner:
        """For the same job as a cluster's runner, with its files and settings."""
        inline = cls(
            other.job_class,
            conf_paths=[],
            steps=[{"type": "streaming", "jobconf": step.get("jobconf")} for step in other.steps],
            local_tmp_dir=other.local_scratch,
            **{name: other.option(name) for name in ("cmdenv", "jobconf")},
        )
        inline._working_dir_mgr = other._working_dir_mgr
        return inline


class LocalRunner(SimRunner, CommandRunner, LocalMRJobRunner):  # type: ignore[misc]
    """`-r local`."""

    def _invoke_task_func(self, task_type: str, step_num: int, task_num: int) -> Callable[..., None]:
        invoke = super()._invoke_task_func(task_type, step_num, task_num)
        return partial(_showing_stderr, invoke, self._task_stderr_path(task_type, step_num, task_num))


def _showing_stderr(invoke: Callable[..., None], stderr: str, *streams: Any) -> None:
    try:
        invoke(*streams)
    except StepFailedException as error:
        with open(stderr, errors="replace") as stream:
            said = [line for line in stream if not line.startswith(("+ ", "reporter:"))]
        print(error.reason, "".join(said[-30:]), sep="\n", file=sys.stderr)
        raise SystemExit(1) from None
