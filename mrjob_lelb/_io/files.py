"""One interface to this machine's files, to S3 and to Hadoop's."""

from __future__ import annotations

import glob
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from stat import S_IMODE, S_ISDIR
from typing import BinaryIO, Callable, Iterator, NamedTuple, Protocol, Sequence, TypeVar

T = TypeVar("T")
U = TypeVar("U")

# What one call to the shim may carry, so that it fits the heap of a task's JVM.
TRANSFER_BYTES = 2 << 20


class Entry(NamedTuple):
    """A file or directory in a listing."""

    path: str
    is_dir: bool
    size: int
    modified: int

    @property
    def name(self) -> str:
        return self.path.rstrip("/").rpartition("/")[2]

    @property
    def hidden(self) -> bool:
        return self.name.startswith(("_", "."))


class Files(Protocol):
    """What the driver and the tasks need of a file system."""

    def stat(self, path: str) -> Entry | None: ...
    def children(self, path: str) -> list[Entry]: ...
    def glob(self, pattern: str) -> list[Entry]: ...
    def open(self, path: str) -> BinaryIO: ...
    def create(self, path: str) -> BinaryIO:
        """Make a file, and the directories above it."""

    def mkdir(self, path: str) -> None: ...
    def mode(self, path: str) -> int: ...
    def chmod(self, path: str, mode: int) -> None: ...
    def rename(self, old: str, new: str) -> None: ...
    def delete(self, path: str) -> None:
        """Remove a file or a tree, if it is there."""


class LocalFiles:
    """This machine's files."""

    def stat(self, path: str) -> Entry | None:
        return self._entry(path) if os.path.lexists(path) else None

    def children(self, path: str) -> list[Entry]:
        return [self._entry(os.path.join(path, name)) for name in sorted(os.listdir(path))]

    def glob(self, pattern: str) -> list[Entry]:
        return [self._entry(path) for path in sorted(glob.glob(pattern))]

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def create(self, path: str) -> BinaryIO:
        self.mkdir(os.path.dirname(path))
        return open(path, "wb")

    def mkdir(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def mode(self, path: str) -> int:
        return S_IMODE(os.stat(path).st_mode)

    def chmod(self, path: str, mode: int) -> None:
        os.chmod(path, mode)

    def rename(self, old: str, new: str) -> None:
        os.rename(old, new)

    def delete(self, path: str) -> None:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        elif os.path.lexists(path):
            os.remove(path)

    @staticmethod
    def _entry(path: str) -> Entry:
        try:
            status = os.stat(path)
        except OSError:  # a broken link fails when it is read
            status = os.lstat(path)
        return Entry(path, S_ISDIR(status.st_mode), status.st_size, status.st_mtime_ns)


def is_uri(path: str) -> bool:
    return "://" in path and bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", path))


def renames_by_copying(path: str) -> bool:
    """As an object store does. Any file system that we do not know is taken for one."""
    return is_uri(path) and not path.startswith(("hdfs://", "viewfs://", "file://"))


def with_scheme(path: str) -> str:
    """Hadoop and Spark would look for a plain path on their default file system."""
    return path if is_uri(path) else f"file://{path}"


def resolved(path: str) -> str:
    """One spelling for each file, so that paths can be compared."""
    return (path if is_uri(path) else os.path.realpath(path)).rstrip("/")


def side_by_side(action: Callable[[T], U], items: Sequence[T], waits: bool = True) -> list[U]:
    """Threads pay only for work that `waits` on the network, or leaves Python to decompress."""
    if len(items) < 2 or not waits:
        return list(map(action, items))
    threads = ThreadPoolExecutor(8)
    try:
        return list(threads.map(action, items))  # on an error, it cancels what has not started
    finally:
        threads.shutdown(wait=False)


def read_slices(files: Files, path: str) -> Iterator[bytes]:
    with files.open(path) as stream:
        yield from iter(lambda: stream.read(TRANSFER_BYTES), b"")


def visible_files(files: Files, directory: str) -> list[Entry]:
    """A job's parts, in order and at any depth. As in mrjob, no name starts with `_` or `.`."""
    return list(named_parts(files, directory).values())


def named_parts(files: Files, directory: str, hidden_too: bool = False) -> dict[str, Entry]:
    """The same, each by its path below `directory`."""
    parts = {}
    for entry in files.children(directory):
        if hidden_too or not entry.hidden:
            inside = named_parts(files, entry.path, hidden_too) if entry.is_dir else {"": entry}
            parts.update({f"{entry.name}/{name}".rstrip("/"): part for name, part in inside.items()})
    return parts


def files_below(files: Files, directory: str) -> dict[str, Entry]:
    """Hidden ones too, and none if there is no such directory."""
    return named_parts(files, directory, hidden_too=True) if files.stat(directory) else {}


def read_file(files: Files, path: str) -> bytes:
    return b"".join(read_slices(files, path))


def write_file(files: Files, path: str, content: bytes) -> None:
    with files.create(path) as stream:
        stream.write(content)


def copy_file(files: Files, path: str, new_path: str) -> None:
    with files.create(new_path) as stream:
        stream.writelines(read_slices(files, path))


def copy_parts(files: Files, directory: str, new_directory: str) -> None:
    files.mkdir(new_directory)
    for name, part in named_parts(files, directory).items():
        copy_file(files, part.path, f"{new_directory}/{name}")
