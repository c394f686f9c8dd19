"""A scratch directory on a mount, for a driver and executors that run as different users."""

from __future__ import annotations

import contextlib
import os
from typing import BinaryIO

from mrjob_lelb._io.files import LocalFiles


class SharingFiles(LocalFiles):
    """What is made in `directory` is open to everyone, whatever the umask. Without one, nothing is."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    def create(self, path: str) -> BinaryIO:
        stream = super().create(path)
        self._open_up(path, 0o644)
        return stream

    def mkdir(self, path: str) -> None:
        if self._is_shared(os.path.dirname(path)):
            self.mkdir(os.path.dirname(path))
        super().mkdir(path)
        self._open_up(path, 0o777)

    def _is_shared(self, path: str) -> bool:
        return bool(self._directory) and f"{path}/".startswith(f"{self._directory}/")

    def _open_up(self, path: str, mode: int) -> None:
        if self._is_shared(path):
            with contextlib.suppress(PermissionError):  # the other user has made it, and opened it
                os.chmod(path, mode)
