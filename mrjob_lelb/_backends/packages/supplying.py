"""Putting the packages where tasks, and if need be the driver, import them from."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import subprocess
import sys
from typing import Iterator

from mrjob_lelb._backends.backend import Backend
from mrjob_lelb._backends.packages import target as target_script
from mrjob_lelb._backends.packages.building import CHECK, PACKAGES, built, packed
from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._mrjob.commands import CommandRunner

_IN_TASKS = "lelb-packages"
_USUAL_WORKER = "x86_64-manylinux_2_28"


def supply_tasks(backend: Backend, requirements: str) -> None:
    """Before the backend starts."""
    runner = backend.runner
    if not isinstance(runner, CommandRunner):
        raise UsageError(
            "--requirements needs -r local, hadoop or spark: under -r inline the tasks are copies of this "
            "process, and would keep its versions of the packages"
        )
    backend.caller.progress("installing the requirements")
    python, its_target = _asked(runner.task_python)
    target = _wanted(backend.options.target_python, its_target, runner.runs_on_this_machine)
    has_its_version = target.partition("-")[0] == its_target.partition("-")[0]
    home = built(requirements, target, python if has_its_version else None)
    if runner.runs_on_this_machine:
        given = runner.option("cmdenv").get("PYTHONPATH") or os.environ.get("PYTHONPATH")
        runner.add_to_environment("PYTHONPATH", os.pathsep.join(filter(None, [f"{home}/{PACKAGES}", given])))
        return
    check = f"{shlex.join(runner.task_python)} {_IN_TASKS}/{CHECK} {target} || exit 1"
    runner.add_python_archive(str(packed(home)), _IN_TASKS, PACKAGES, check)


@contextlib.contextmanager
def supplying_driver(requirements: str) -> Iterator[None]:
    """The driver must import the job. Its own packages come first, since we run on some of them."""
    try:
        directory = f"{built(requirements, target_script.this_target(), sys.executable)}/{PACKAGES}"
    except LELBError as error:
        raise LELBError(f"{error}\nthe driver imports the job too, and lacks a module for it") from None
    sys.path.append(directory)
    try:
        yield
    finally:
        sys.path.remove(directory)


def _asked(python: list[str]) -> tuple[str | None, str]:
    """The file and the target of the tasks' Python as this machine has it. If it has none, our target."""
    with open(target_script.__file__) as script, contextlib.suppress(OSError, subprocess.CalledProcessError):
        asking = [*python, "-c", f"{script.read()}\nprint(sys.executable)"]
        said = subprocess.run(asking, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
        target, file = said.stdout.splitlines()[-2:]
        return file, target
    return None, target_script.this_target()


def _wanted(given: str | None, found: str, is_here: bool) -> str:
    if is_here:
        return found
    version, _, platform = found.partition("-")
    platform = platform if "linux" in platform else _USUAL_WORKER
    if given and not re.fullmatch(r"3\.\d+(-[\w-]+)?", given):
        raise UsageError(f"--target-python {given}: give a version, as in 3.9 or 3.9-{_USUAL_WORKER}")
    return given if given and "-" in given else f"{given or version}-{platform}"
