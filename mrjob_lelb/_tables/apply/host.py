"""Where a task runs the user's function."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any, Callable

from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._tables.apply.settings import Settings
from mrjob_lelb._user.loading.isolation import kept_apart
from mrjob_lelb._user.loading.starting import import_function
from mrjob_lelb._user.process.code_host import Blame, CodeHost
from mrjob_lelb._user.process.streams import Streams

Function = Callable[[Any], Any]
PROCESS = "the function's process"


class FunctionHost(CodeHost[Function]):
    """Under `-r inline`, the function runs in the directory that the user is in."""

    def __init__(self, kernel: Kernel, settings: Settings) -> None:
        assert settings.script
        super().__init__(kernel, settings.script, settings.shipped_name)
        self._users_directory = settings.directory

    def _name_of(self, phase: str) -> str:
        return PROCESS

    def _start_in_child(
        self, phase: str, streams: Streams, work: Callable[[Function], Any], loaded: Callable[[], None]
    ) -> Any:
        sys.stdout = sys.__stdout__ = sys.stderr  # type: ignore[misc,assignment]
        function = self._function()
        loaded()
        return work(function)

    def _start_in_process(self, phase: str, work: Callable[[Function], Any]) -> Any:
        with contextlib.nullcontext() if self._context.job_class.function else kept_apart(self._script):
            try:
                return work(self._function())
            finally:
                os.chdir(self.directory)

    def _function(self) -> Function:
        if self._inline:
            os.chdir(self._users_directory)
        with self.blaming(lambda: Blame("loading the function")):
            drivers: Function | None = getattr(self._context.job_class, "function", None)
            return drivers or import_function(self._script, self._file)
