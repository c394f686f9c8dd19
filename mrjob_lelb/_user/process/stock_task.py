"""A task of a step that runs as stock mrjob. It starts the script as ours do, so it needs no main block.

On a worker it is a command: `python -m` this module, the script's description, and mrjob's own arguments.
"""

from __future__ import annotations

import atexit
import os
import sys
from typing import Any, BinaryIO, Mapping, Sequence

from mrjob_lelb._core.children import Child, describe_exit
from mrjob_lelb._user.loading.starting import run_script_as_task
from mrjob_lelb._user.process.child import end_as_python_does
from mrjob_lelb._user.process.streams import InputText
from mrjob_lelb._user.settings import Script

# isort: split
from mrjob.step import StepFailedException


def command_for(script: Script, shipped_name: str) -> list[str]:
    """The arguments of Python."""
    return ["-m", __spec__.name, ":".join([script.class_name, script.module, script.package, shipped_name])]


def run_inline(
    script: Script,
    args: Sequence[str],
    reads_manifest: bool,
    stdin: BinaryIO,
    stdout: BinaryIO,
    stderr: BinaryIO,
    directory: str,
    environment: Mapping[str, str],
) -> None:
    """In a child. The last five are what mrjob gives the function that runs a task."""

    def run() -> None:
        atexit._clear()
        for number, stream in enumerate((stdin, stdout, stderr)):
            os.dup2(stream.fileno(), number)
        sys.stdin, sys.stdout = _standard_input(), open(1, "w", closefd=False)  # noqa: SIM115
        os.environ.update(environment)
        # A manifest's one line ends in the file's name.
        files = [sys.stdin.readline().split("\t")[-1].rstrip()] * 2 if reads_manifest else []
        sys.path[:0] = script.import_path
        try:
            run_script_as_task(script, script.path, [*args, *files], _execute, lambda: _enter(directory))
        finally:
            end_as_python_does()
            sys.stdout.flush()
            sys.stderr.flush()

    child = Child(run)
    try:
        child.has_ended(wait=True)
    finally:
        child.end()
    if child.status:
        raise StepFailedException(reason=describe_exit(child.status))


def _standard_input() -> InputText:
    return InputText(open(0, "rb", closefd=False), errors="surrogateescape", newline="\n")


def _enter(directory: str) -> None:
    os.chdir(directory)
    sys.path.insert(0, directory)


def _execute(job: Any) -> None:
    job.execute()


if __name__ == "__main__":
    class_name, module, package, file = sys.argv[1].split(":", 3)
    launcher = sys.modules[__name__]  # the job's script takes our place there
    file, sys.stdin = os.path.abspath(file), _standard_input()
    run_script_as_task(
        Script(file, class_name, module, package, ()), file, sys.argv[2:], _execute, lambda: None
    )
