"""mrjob's runners on one machine."""

from __future__ import annotations

import os
import re
import shutil
import sys
from functools import partial
from typing import Any, Callable, Iterable, Sequence

from mrjob_lelb._io.archives import unpack
from mrjob_lelb._mrjob.commands import CommandRunner
from mrjob_lelb._mrjob.runner import Runner

# isort: split
from mrjob.inline import InlineMRJobRunner
from mrjob.local import LocalMRJobRunner
from mrjob.sim import SimMRJobRunner, _from_file_uri
from mrjob.step import StepFailedException

RunTasks = Callable[[Iterable[Callable[[], None]]], None]


class SimRunner(Runner, SimMRJobRunner):  # type: ignore[misc]
    """It gives each task a directory and an environment, as Hadoop would."""

    _job_dirs: dict[int, str] = {}  # noqa: RUF012 - replaced, and never changed, before the first job

    def begin_job(self, step: int, output: str, is_sample: bool = False) -> str:
        """Return the job's own directory."""
        self.jobs_begun += 1
        self._step_output = output
        self._choose_job_dir(step, is_sample)
        self._create_dist_cache_dir(step)
        return self._step_dir(step)

    def task_home(self, phase: str, step: int, number: int) -> tuple[str, dict[str, str]]:
        """A new working directory with the job's files, and the task's environment."""
        return self._setup_working_dir(phase, step, number), self._env_for_task(phase, step, number)

    def run_stock(
        self, step: int, inputs: Sequence[str], directory: str, run_tasks: RunTasks
    ) -> dict[str, dict[str, int]]:
        self._aim_stock_step(step, inputs, directory)
        self._choose_job_dir(step, is_sample=False)
        self._run_tasks = run_tasks
        self._counters: list[dict[str, dict[str, int]]] = [{} for _ in range(step + 1)]
        self._copy_files_to_wd_mirror()
        self._run_step(self._steps[step], step)
        return self._counters[step]

    def task_logs(self, step: int) -> list[str]:
        """The files that have the standard error of a stock step's tasks."""
        return sorted(self.fs.ls(self._task_stderr_paths_glob("*", step)))

    def _telling_failure(
        self, invoke: Callable[..., None], phase: str, step: int, number: int
    ) -> Callable[..., None]:
        if phase == "mapper" and step == 0 and self._uses_input_manifest():
            with open(self._task_input_path(phase, step, number), errors="replace") as manifest:
                name = manifest.readline().split("\t")[-1].rstrip()
            return partial(
                _showing_stderr, invoke, f"mapper of {name}", self._task_stderr_path(phase, step, number)
            )
        return partial(_showing_stderr, invoke, phase, self._task_stderr_path(phase, step, number))

    def _create_dist_cache_dir(self, step_num: int) -> None:
        """As mrjob's, but nothing outside the cache is written or changed."""
        os.makedirs(self._dist_cache_dir(step_num), exist_ok=True)
        for kind in ("file", "archive"):
            for name, path in self._working_dir_mgr.name_to_path(kind).items():
                cached = self._path_in_dist_cache_dir(name, step_num)
                if kind == "file":
                    shutil.copy(_from_file_uri(path), cached)
                else:
                    unpack(_from_file_uri(path), cached, path)
        for directory, _, names in os.walk(self._dist_cache_dir(step_num)):
            for path in (f"{directory}/{name}" for name in names):
                if not os.path.islink(path):
                    os.chmod(path, 0o500)  # as on Hadoop, a job may run any of its files

    def _run_multiple(self, funcs: Iterable[Callable[[], None]], num_processes: None = None) -> None:
        self._run_tasks(funcs)

    def _log_counters(self, step_num: int) -> None:
        """The summary lists them."""

    def _step_dir(self, step_num: int) -> str:
        return self._job_dirs.get(step_num) or os.path.abspath(super()._step_dir(step_num))

    def _choose_job_dir(self, step: int, is_sample: bool) -> None:
        """A step's own job works where mrjob's would, so that its tasks' logs are where people look."""
        self._job_dirs = {number: path for number, path in self._job_dirs.items() if number != step}
        if is_sample or os.path.exists(self._step_dir(step)):
            self._job_dirs[step] = f"{self.local_scratch}/job-{self.jobs_begun}"

    def _input_paths_for_step(self, step_num: int) -> list[str]:
        return self._step_inputs

    def _output_dir_for_step(self, step_num: int) -> str:
        return self._step_output


class InlineRunner(SimRunner, InlineMRJobRunner):  # type: ignore[misc]
    """`-r inline`."""

    in_process = False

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
        inline.starter, inline.after_cleanup = other.starter, other.after_cleanup
        return inline

    def _invoke_task_func(self, task_type: str, step_num: int, task_num: int) -> Callable[..., None]:
        if self.in_process:
            return super()._invoke_task_func(task_type, step_num, task_num)  # type: ignore[no-any-return]
        if self.starter and self.starter.is_repeatable and self.starter.stock_function:
            reads_manifest = step_num == 0 and task_type == "mapper" and self._uses_input_manifest()
            invoke = partial(
                self.starter.stock_function, self._args_for_task(step_num, task_type), reads_manifest
            )
        else:
            invoke = super()._invoke_task_func(task_type, step_num, task_num)
        return self._telling_failure(invoke, task_type, step_num, task_num)


class LocalRunner(SimRunner, CommandRunner, LocalMRJobRunner):  # type: ignore[misc]
    """`-r local`."""

    @property
    def runs_on_this_machine(self) -> bool:
        return True

    def _invoke_task_func(self, task_type: str, step_num: int, task_num: int) -> Callable[..., None]:
        invoke = super()._invoke_task_func(task_type, step_num, task_num)
        return self._telling_failure(invoke, task_type, step_num, task_num)


def _showing_stderr(invoke: Callable[..., None], phase: str, stderr: str, *streams: Any) -> None:
    """In a task's process, which ends as the job's did."""
    try:
        invoke(*streams)
    except StepFailedException as error:
        with open(stderr, errors="replace") as stream:
            said = [line for line in stream if not line.startswith(("+ ", "reporter:"))]
        status = re.search(r"status (\d+)\.?$", error.reason)
        print(f"in its {phase}:" if status else f"its {phase}: {error.reason}", file=sys.stderr)
        print("".join(said[-30:]), file=sys.stderr)
        raise SystemExit(int(status[1]) if status else 1) from None
