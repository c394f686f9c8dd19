"""The files that a job's code was seen to load or read, and whether they are still as they were."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
import sysconfig
from pathlib import Path
from typing import Iterable, Mapping

from mrjob_lelb._core.reads import LOG_VARIABLE, read_in
from mrjob_lelb._driver.checkpoint.fingerprint import digest
from mrjob_lelb._driver.run import Run
from mrjob_lelb._io.files import LocalFiles, read_slices

_NOT_THE_JOBS = ("/proc", "/sys", "/dev", sysconfig.get_path("stdlib"), str(Path(__file__).parents[2]))
_LARGEST_SUMMED = 64 << 20


class ReadFiles:
    """The files that a job's tasks have opened.

    Has the tasks log what they open. A file below the script's directory is named from there.
    """

    def __init__(self, run: Run, ignored: Iterable[str]) -> None:
        self._scratch = run.runner.local_scratch
        self._ignored = {*_NOT_THE_JOBS, self._scratch, *map(os.path.abspath, ignored)}
        self._home = os.path.dirname(os.path.realpath(run.runner.script))
        starter = run.runner.starter
        #: Whether tasks start with what this process has loaded, and so do not read that again.
        self.shares_driver = run.options.in_process or not (starter and starter.is_repeatable)
        self._log = Path(self._scratch, "files-read")
        self._log.touch()
        self._began = self._log.stat().st_ctime_ns
        run.runner.add_to_environment(LOG_VARIABLE, str(self._log))
        self._earlier: set[str] = set()
        self._states: dict[str, str] = {}  # of the running step's files, by their names

    def so_far(self) -> dict[str, str]:
        """Each file's state, but for those of earlier steps: a change to them takes this step along."""
        paths = {self._own(path) for path in read_in(str(self._log)) | self._drivers_modules()} - {""}
        for path in sorted(paths - self._earlier):
            self._states[path.removeprefix(f"{self._home}/")] = self._state_as_read(path)
        self._earlier |= paths
        return dict(self._states)

    def adopt(self, states: Mapping[str, str]) -> None:
        """An earlier run has read these for work that this step uses."""
        self._states.update(states)

    def of_latest_step(self) -> dict[str, str]:
        states, self._states = self.so_far(), {}
        return states

    def changed(self, states: Mapping[str, str]) -> list[str]:
        return [name for name, state in states.items() if _state(os.path.join(self._home, name)) != state]

    def _drivers_modules(self) -> set[str]:
        from mrjob_lelb._user.loading.isolation import is_users_module

        modules = filter(is_users_module, list(sys.modules.values())) if self.shares_driver else ()
        return {os.path.abspath(file) for module in modules if (file := vars(module).get("__file__"))}

    def _own(self, path: str) -> str:
        """The user's file that stands behind a path, or "" where there is none."""
        with contextlib.suppress(ValueError):  # it is no cached bytecode
            path = importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
        if path.startswith(self._scratch):  # a task's directory has links
            path = os.path.realpath(path)
        is_ignored = not self._ignored.isdisjoint([path, *map(str, Path(path).parents)])
        return "" if is_ignored or "-packages" in path else path

    def _state_as_read(self, path: str) -> str:
        state = _state(path)
        with contextlib.suppress(OSError):
            if os.path.isfile(path) and os.stat(path).st_ctime_ns > self._began:
                return "changed during the run"  # so nobody knows what the tasks saw
        return state


def _state(path: str) -> str:
    try:
        status = os.stat(path)
        if os.path.isdir(path):
            names = sorted(name for name in os.listdir(path) if name != "__pycache__")
            return digest(os.fsencode(f"{name}/") for name in names)
        if not os.path.isfile(path):
            return "no regular file"
        if status.st_size > _LARGEST_SUMMED:
            return f"{os.path.realpath(path)} {status.st_size} {status.st_ctime_ns}"
        return digest(read_slices(LocalFiles(), path))
    except OSError:
        return "missing"
