"""The local runner: every task is a command, as on a cluster."""

from __future__ import annotations

import os
import sys
from functools import partial
from typing import Any, Callable

from mrjob.local import LocalMRJobRunner
from mrjob.step import StepFailedException

from mrjob_lelb._backends.bundle import ShippingRunner, write_links
from mrjob_lelb._backends.fork.inline import SimRunner
from mrjob_lelb._engine.spec import Spec


class LocalRunner(SimRunner, ShippingRunner, LocalMRJobRunner):  # type: ignore[misc]
    def _task_for(self, spec: Spec) -> Callable[[str], None]:
        bundle = f"{spec.job_dir}/bundle"
        write_links(bundle, self._members(spec.store))
        spec_file = self._write_spec(spec)
        return lambda phase: _execute(self._task_command(bundle, spec_file, phase))

    def _invoke_task_func(self, task_type: str, step_num: int, task_num: int) -> Callable[..., None]:
        invoke = super()._invoke_task_func(task_type, step_num, task_num)
        return partial(_showing_stderr, invoke, self._task_stderr_path(task_type, step_num, task_num))


def _execute(command: list[str]) -> None:
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}; check --python-bin", file=sys.stderr)
        raise SystemExit(1) from None


def _showing_stderr(invoke: Callable[..., None], stderr: str, *streams: Any) -> None:
    try:
        invoke(*streams)
    except StepFailedException as error:
        with open(stderr, errors="replace") as stream:
            said = [line for line in stream if not line.startswith(("+ ", "reporter:"))]
        print(error.reason, "".join(said[-30:]), sep="\n", file=sys.stderr)
        raise SystemExit(1) from None
