"""The files that a user's tasks write to `mapreduce.task.output.dir`, on their way into the step's output.

A backend commits them with the rest of a winning attempt. They then wait in a hidden directory among the
step's parts, so that whatever merges, counts or converts the parts does not take them for one.
"""

from __future__ import annotations

from itertools import count

from mrjob_lelb._engine.context import TASK_FILES
from mrjob_lelb._io.files import Entry, Files, copy_file, files_below, named_parts, visible_files


def gather_task_files(files: Files, job_directory: str, parts: str) -> None:
    """Call it for each job whose work counts towards the step with these `parts`."""
    move_contents(files, f"{job_directory}/{TASK_FILES}", f"{parts}/_{TASK_FILES}")


def release_task_files(files: Files, parts: str, output: str) -> None:
    """Put what was gathered beside the finished parts in `output`."""
    if files.stat(f"{parts}/_{TASK_FILES}"):
        move_contents(files, f"{parts}/_{TASK_FILES}", output)
        files.delete(f"{parts}/_{TASK_FILES}")


def task_files_with_rows(files: Files, parts: str) -> list[Entry]:
    """Those of the gathered files that mrjob's `cat_output` would read."""
    gathered = f"{parts}/_{TASK_FILES}"
    return visible_files(files, gathered) if files.stat(gathered) else []


def copy_hidden_task_files(files: Files, output: str, copy: str) -> None:
    """What a copy of the parts leaves out, less the marks and checksums that Hadoop adds."""
    parts = named_parts(files, output)
    for name, file in files_below(files, output).items():
        if name not in parts and not name.endswith(".crc") and not name.startswith(("_SUCCESS", "_logs/")):
            copy_file(files, file.path, f"{copy}/{name}")


def move_contents(files: Files, source: str, directory: str) -> None:
    """A name that is taken gets a number in front, so that no file is lost."""
    entries = files.children(source) if files.stat(source) else []
    if not entries:
        return
    files.mkdir(directory)
    taken = {entry.name: entry.is_dir for entry in files.children(directory)}
    for entry in entries:
        if entry.is_dir and taken.get(entry.name):
            move_contents(files, entry.path, f"{directory}/{entry.name}")
            continue
        mark = entry.name[0] if entry.hidden else ""
        names = (f"{mark}{number}-{entry.name}" if number else entry.name for number in count())
        name = next(name for name in names if name not in taken)
        taken[name] = entry.is_dir
        files.rename(entry.path, f"{directory}/{name}")
