"""`-r local`."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from mrjob_lelb._backends.bundle import Bundle
from mrjob_lelb._backends.fork.backend import ForkBackend, StartTask
from mrjob_lelb._backends.fork.task import Home
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._mrjob.sim import LocalRunner


class LocalBackend(ForkBackend):
    """Every task is a command, as on a cluster."""

    runner_class = LocalRunner
    runner: LocalRunner
    round_seconds = 0.25

    def start(self, ships_job: bool, has_stock_steps: bool) -> None:
        self._bundle = Bundle(self.runner, ships_job, "mrjob_lelb._backends.fork.task")
        if has_stock_steps:
            self._bundle.offer_to_stock_steps()
        super().start(ships_job, has_stock_steps)

    def _task_starter(self, spec: Spec) -> StartTask:
        bundle, spec_file = f"{spec.job_dir}/bundle", f"{spec.job_dir}/spec-{os.urandom(4).hex()}.json"
        if not os.path.exists(bundle):
            self._bundle.write_links(bundle, spec)
        Path(spec_file).write_bytes(spec.dumps())
        program = self.runner.python_command([])[0]
        if os.path.isabs(program) and not os.path.exists(program):  # any other name is the task's to find
            raise LELBError(f"cannot start {program}: no such file; check --python-bin")
        return lambda phase, home: _execute(home, self.runner.python_command([bundle, spec_file, phase]))


def _execute(home: Home, command: list[str]) -> None:
    home.enter()
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}; check --python-bin", file=sys.stderr)
        raise SystemExit(1) from None
