"""The renames that publish an output, and the repair of those that a kill has cut short."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import zlib

from mrjob_lelb._io.files import Files, is_uri, write_file

SUCCESS = "_SUCCESS"
_OTHERS = 0o077


class Place:
    """A destination, and a hidden stage beside it that only its owner can read.

    Replacing takes two renames: what is there becomes the stage's `old`, and the stage's `new` takes its
    place. So a stage that has both, beside no destination, is that of a run which died between the two.
    """

    def __init__(self, files: Files, path: str) -> None:
        self.path = path
        self._files = files
        self._parent, _, name = path.rpartition("/")
        encoded = os.fsencode(name)
        self._prefix = f".{name if len(encoded) <= 100 else f'{name[:40]}{zlib.crc32(encoded):08x}'}.lelb-"
        self.stage = f"{self._parent}/{self._prefix}{os.urandom(4).hex()}"
        self._made: list[str] = []
        self._lock: int | None = None
        self._is_published = False

    def repair(self) -> str | None:
        """Remove the stages of dead runs. If that has changed the destination, say how."""
        repaired = None
        for stage in self._other_stages():
            if self._is_cut_short(stage):
                self._files.rename(f"{stage}/old", self.path)
                repaired = "a killed run had moved it aside, and it was put back"
            elif not _is_abandoned(stage):
                continue
            with contextlib.suppress(OSError):
                self._files.delete(stage)
        return repaired

    def make_stage(self) -> None:
        above = self._parent
        while not self._files.stat(f"{above}/"):
            self._made.append(above)
            above = above.rpartition("/")[0]
        self._files.mkdir(self.stage)
        with contextlib.suppress(OSError):  # not every file system has permissions, or locks
            self._files.chmod(self.stage, self._files.mode(self.stage) & ~_OTHERS)
            if not is_uri(self.stage):
                self._lock = os.open(self.stage, os.O_RDONLY)
                fcntl.flock(self._lock, fcntl.LOCK_EX)
                write_file(self._files, _lock_mark(self.stage), b"")

    def put(self, staged: str, replaces: bool) -> None:
        """Publish a file or a directory of the stage. After an error, the old output is put back."""
        files, new = self._files, f"{self.stage}/new"
        is_directory = self._is_directory(staged)
        if is_directory:
            write_file(files, f"{staged}/{SUCCESS}", b"")
        if replaces:
            self._copy_permissions(staged)
        moves_aside = replaces and (is_directory or is_uri(self.path))  # here, a file is replaced at once
        if moves_aside:
            files.rename(staged, new)
            files.rename(self.path, f"{self.stage}/old")
        try:
            files.rename(new if moves_aside else staged, self.path)
        except OSError:
            if moves_aside:
                files.rename(f"{self.stage}/old", self.path)
            raise
        self._is_published = True

    def discard(self) -> None:
        """Remove what is left of the stage, and the directories made only for it."""
        if self._lock is not None:
            os.close(self._lock)
        if not self._is_published and self._files.stat(f"{self.stage}/old"):
            return  # the old output, or some of it, could not be put back
        self._files.delete(self.stage)
        for directory in () if self._is_published else self._made:
            if not self._files.children(directory):
                self._files.delete(directory)

    def _copy_permissions(self, staged: str) -> None:
        if not is_uri(self.path):
            with contextlib.suppress(OSError):  # only a member of the group may give a file to it
                os.chown(staged, -1, os.stat(self.path).st_gid)
        if (mode := self._files.mode(self.path)) != self._files.mode(staged):
            self._files.chmod(staged, mode)

    def _other_stages(self) -> list[str]:
        try:
            entries = self._files.children(f"{self._parent}/") if self._files.stat(f"{self._parent}/") else []
        except OSError:  # a directory may take files and yet not be listed
            return []
        return [f"{self._parent}/{entry.name}" for entry in entries if self._is_ours(entry.name)]

    def _is_stage(self, name: str) -> bool:
        return bool(re.fullmatch(re.escape(self._prefix) + "[0-9a-f]{8}", name))

    def _is_ours(self, name: str) -> bool:
        """In a shared directory, another user's stage is neither trusted nor touched."""
        if not self._is_stage(name):
            return False
        try:
            return is_uri(self.path) or os.lstat(f"{self._parent}/{name}").st_uid == os.geteuid()
        except OSError:
            return False

    def _is_cut_short(self, stage: str) -> bool:
        with contextlib.suppress(OSError):
            has_both = self._files.stat(f"{stage}/old") and self._files.stat(f"{stage}/new")
            return bool(has_both) and not self._files.stat(self.path)
        return False

    def _is_directory(self, path: str) -> bool:
        found = self._files.stat(path)
        return bool(found and found.is_dir)


def _lock_mark(stage: str) -> str:
    """It shows that the stage was locked, and where: another host may not see the lock."""
    return f"{stage}/locked-on-{os.uname().nodename}"


def _is_abandoned(stage: str) -> bool:
    if is_uri(stage) or not os.path.exists(_lock_mark(stage)):
        return False
    with contextlib.suppress(OSError), contextlib.ExitStack() as closing:
        descriptor = os.open(stage, os.O_RDONLY)
        closing.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
