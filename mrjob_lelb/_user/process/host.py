"""Where a task runs a user's job: through its script and its `execute`, as mrjob would."""

from __future__ import annotations

import contextlib
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, Callable

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._mrjob.instances import execute_with, quick_parsers
from mrjob_lelb._user.loading.starting import code_of, run_script_as_task
from mrjob_lelb._user.process.code_host import Blame, CodeHost
from mrjob_lelb._user.process.streams import Reporter, Streams
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.step import JobStep, quickest_json_codec, task_args


class Host(CodeHost[JobStep]):
    """Starts a new instance of the job for each input file, combiner run or reducer."""

    def __init__(self, kernel: Kernel, settings: Settings) -> None:
        super().__init__(kernel, settings.script, settings.shipped_name, settings.steps)
        self._settings = settings
        self._json_codec = quickest_json_codec(settings.native)
        self._children = 0

    def _variables(self, phase: str) -> dict[str, str]:
        """On HDFS a map that only shuffles finds it unmade, as under Hadoop, which then commits nothing."""
        directory = self._context.task_files()
        if not self._children and (os.path.isabs(directory) or self._writes_rows(phase)):
            self._context.files.mkdir(directory)
        return {"mapreduce_task_output_dir": directory, "mapred_work_output_dir": directory}

    def _prepare_for_children(self) -> None:
        quick_parsers.prepare(for_many=self._children > 1)
        self._children += 1
        if not self._context.job_class:
            with contextlib.suppress(SyntaxError):  # the child reports it
                code_of(self._file, self._script.path)
        super()._prepare_for_children()

    def _start_in_child(
        self, phase: str, streams: Streams, work: Callable[[JobStep], Any], loaded: Callable[[], None]
    ) -> Any:
        args, results = self._args_for(phase), []
        quick_parsers.use()

        def execute(job: Any) -> None:
            loaded()
            results.append(self._executed(job, streams, work))

        with self.blaming(lambda: Blame("the job")):
            if self._context.job_class:
                execute(self._context.job_class(args))
            else:
                run_script_as_task(self._script, self._file, args, execute, self._enter)
        return results[0]

    def _start_in_process(self, phase: str, work: Callable[[JobStep], Any]) -> Any:
        callers = sys.stderr

        def show(line: bytes) -> None:
            if not line.startswith(b"reporter:"):
                print(line.decode(errors="replace"), end="", file=callers, flush=True)

        streams = Streams(Reporter(self._kernel.counters, show))
        _, stdout, stderr = streams.texts()
        with self.blaming(lambda: Blame("the job")), redirect_stdout(stdout), redirect_stderr(stderr):
            return self._executed(self._context.job_class(self._args_for(phase)), streams, work)

    def _args_for(self, phase: str) -> list[str]:
        return task_args(self._kernel.spec.step, phase, self._settings.args)

    def _executed(self, job: Any, streams: Streams, work: Callable[[JobStep], Any]) -> Any:
        """Through the job's `execute`, which it may override to set itself up."""
        args, number = self._settings.args, self._kernel.spec.step
        skips = bool(self._kernel.spec.errors)
        results = execute_with(
            job, lambda: work(JobStep(job, args, number, streams, self._json_codec, skips))
        )
        if not results:
            raise DataError("the job's execute() never got to MRJob.execute(), so no task can run")
        return results[0]
