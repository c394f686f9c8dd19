"""`-r inline`."""

from __future__ import annotations

import contextlib
import os
import sys
from functools import partial

from mrjob_lelb._backends.fork.backend import ForkBackend, StartTask
from mrjob_lelb._backends.fork.task import serve
from mrjob_lelb._backends.process import without_unused_modules
from mrjob_lelb._core.registry import load
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._mrjob.sim import InlineRunner


class InlineBackend(ForkBackend):
    """A task goes on in the forked copy of the driver, with the modules that the driver has loaded."""

    runner_class = InlineRunner

    def _task_starter(self, spec: Spec) -> StartTask:
        kernel = load(spec.code.kernel)
        if kernel.twins:  # loaded once here, and not by every task
            with without_unused_modules() if self.caller.is_command else contextlib.nullcontext():
                kernel.load_twin(spec)
        return partial(self._serve, spec)

    def _serve(self, spec: Spec, phase: str) -> None:
        sys.path.insert(0, os.getcwd())
        serve(spec, phase, self.runner.job_class)
