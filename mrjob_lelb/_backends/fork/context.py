"""The surroundings of a task on one machine."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, field
from typing import BinaryIO, Sequence

from mrjob_lelb._engine.context import TASK_FILES, TaskContext
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import Store, Ticket
from mrjob_lelb._engine.stores.files import FileStore
from mrjob_lelb._io.any_files import AnyFiles
from mrjob_lelb._io.files import Files, LocalFiles, copy_file, files_below, is_uri


def scratch_store(job_dir: str) -> str:
    """The URI of the store that carries the blocks where the user names none."""
    return f"file://{job_dir}"


class _ReplacingFiles(LocalFiles):
    """ext4 sends a file that is truncated and written again to the disk at once, as a task's status is."""

    def create(self, path: str) -> BinaryIO:
        with contextlib.suppress(OSError):
            os.unlink(path)
        return super().create(path)


class _ScratchStore(FileStore):
    """Its files are mostly in the page cache, where starting threads costs more than reading."""

    def get(self, reducer: int, tickets: Sequence[Ticket]) -> list[bytes]:
        return [data for ticket in tickets for data in FileStore.get(self, reducer, [ticket])]


@dataclass
class LocalContext(TaskContext):
    """Under `-r local`."""

    files: Files = field(default_factory=lambda: AnyFiles(local=_ReplacingFiles()))

    def task_files(self) -> str:
        """On one machine a job counts on a path that it can open."""
        return (
            os.path.abspath(f"{self.scratch}/../{TASK_FILES}")
            if is_uri(self.output)
            else super().task_files()
        )

    def upload_task_files(self) -> None:
        for name, entry in files_below(self.files, self.task_files()).items() if is_uri(self.output) else ():
            copy_file(self.files, entry.path, f"{self.output}/{TASK_FILES}/{name}")

    def store(self, spec: Spec) -> Store | None:
        if spec.shuffle.store == scratch_store(spec.job_dir):
            return _ScratchStore(spec.shuffle.store, spec.job_dir, spec.job_id, self.files)
        return super().store(spec)


@dataclass
class InlineContext(LocalContext):
    """The task shares the driver's machine, so a job's script is run where the user keeps it."""

    driver_directory: str = "."
    in_process: bool = False  # it even runs in the driver
