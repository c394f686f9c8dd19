"""What the runners share whose tasks are commands."""

from __future__ import annotations

from typing import Any, Sequence

from mrjob_lelb._mrjob.compat import import_bin
from mrjob_lelb._mrjob.runner import Runner

import_bin()

from mrjob.bin import MRJobBinRunner  # noqa: E402


class CommandRunner(Runner, MRJobBinRunner):  # type: ignore[misc]
    """It starts Python on a worker, behind the job's `setup`."""

    #: The zip from which a step that runs as stock imports mrjob. Set it before `prepare_files`.
    stock_bundle: str | None = None
    _setup: list[list[Any]]  # each command's text and paths

    @property
    def runs_on_this_machine(self) -> bool:
        return False

    @property
    def task_python(self) -> list[str]:
        return list(self._task_python_bin())

    def add_python_archive(self, path: str, name: str, inside: str, check: str) -> None:
        """Tasks find the archive unpacked as `name`, and import from `inside` it, even in the job's setup.

        `check` is a shell command for after that setup, which may choose the Python.
        """
        archive = {"type": "archive", "path": path, "name": name}
        self._working_dir_mgr.add(**archive)
        self._setup = [["export PYTHONPATH=", archive, f"/{inside}:$PYTHONPATH"], *self._setup, [check]]

    def prepare_files(self) -> None:
        super().prepare_files()
        self._create_setup_wrapper_scripts()

    def python_command(self, args: Sequence[str]) -> list[str]:
        command = [*self._task_python_bin(), *args]
        if not self._setup and not self.option("py_files"):
            return command
        wrapper = self._working_dir_mgr.name("file", self._setup_wrapper_script_path)
        return [*self._sh_bin(), wrapper, *command]

    def _script_args_for_step(self, step_num: int, mrc: str, input_manifest: bool = False) -> list[str]:
        args: list[str] = super()._script_args_for_step(step_num, mrc, input_manifest)
        if self.starter:
            script = len(args) - len(self._args_for_task(step_num, mrc)) - 1
            args[script : script + 1] = self.starter.stock_command(args[script])
        return args

    def _bootstrap_mrjob(self) -> bool:
        return bool(self.stock_bundle)

    def _create_mrjob_zip(self) -> str | None:
        return self.stock_bundle
