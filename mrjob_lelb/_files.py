"""One interface to this machine's files and to Hadoop's, which the Java shim serves over loopback."""

from __future__ import annotations

import contextlib
import glob
import io
import os
import re
import shutil
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from stat import S_ISDIR
from typing import Any, BinaryIO, Callable, Iterator, NamedTuple, Protocol, Sequence, TypeVar, cast

T = TypeVar("T")
U = TypeVar("U")

# What one call to the shim may carry, so that it fits the heap of a task's JVM.
_TRANSFER_BYTES = 2 << 20


class Entry(NamedTuple):
    path: str
    is_dir: bool
    size: int
    modified: int

    @property
    def name(self) -> str:
        return self.path.rstrip("/").rpartition("/")[2]


class Files(Protocol):
    def stat(self, path: str) -> Entry | None: ...
    def children(self, path: str) -> list[Entry]: ...
    def glob(self, pattern: str) -> list[Entry]: ...
    def open(self, path: str) -> BinaryIO: ...
    def create(self, path: str) -> BinaryIO:
        """Make a file, and the directories above it."""

    def mkdir(self, path: str) -> None: ...
    def rename(self, old: str, new: str) -> None: ...
    def delete(self, path: str) -> None:
        """Remove a file or a tree, if it is there."""


class LocalFiles:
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

    def rename(self, old: str, new: str) -> None:
        os.rename(old, new)

    def delete(self, path: str) -> None:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        elif os.path.lexists(path):
            os.remove(path)

    @staticmethod
    def _entry(path: str) -> Entry:
        status = os.stat(path) if os.path.exists(path) else os.lstat(path)  # a broken link fails when read
        return Entry(path, S_ISDIR(status.st_mode), status.st_size, status.st_mtime_ns)


class HadoopFiles:
    """Any file system that Hadoop knows. `address` is the shim's port and token."""

    def __init__(self, address: str) -> None:
        self._address = address

    def ask(self, *request: str) -> list[str]:
        with contextlib.closing(_Connection(self._address)) as connection:
            return connection.call(*request).decode().split("\0")[:-1]

    def stat(self, path: str) -> Entry | None:
        return next(iter(self._entries("stat", path)), None)

    def children(self, path: str) -> list[Entry]:
        return self._entries("list", path)

    def glob(self, pattern: str) -> list[Entry]:
        return self._entries("glob", pattern)

    def open(self, path: str) -> BinaryIO:
        # A small buffer: a sample window should not pull more than itself across the network.
        return io.BufferedReader(_RemoteFile(self._address, path, "open"), 1024)

    def create(self, path: str) -> BinaryIO:
        return cast(BinaryIO, io.BufferedWriter(_RemoteFile(self._address, path, "create"), 256 << 10))

    def mkdir(self, path: str) -> None:
        self.ask("mkdir", path)

    def rename(self, old: str, new: str) -> None:
        self.ask("rename", old, new)

    def delete(self, path: str) -> None:
        self.ask("delete", path)

    @staticmethod
    def as_uri(path: str) -> str:
        """Hadoop writes one slash where there is no host."""
        return re.sub(r"^([^:/]+):/(?!/)", r"\1:///", path)

    def _entries(self, operation: str, path: str) -> list[Entry]:
        fields = iter(self.ask(operation, path))
        return sorted(
            Entry(self.as_uri(found), is_dir == "true", int(size), int(modified))
            for found, is_dir, size, modified in zip(fields, fields, fields, fields)
        )


class AnyFiles:
    """Sends URIs to Hadoop, and plain paths to this machine."""

    def __init__(self, hadoop: Files) -> None:
        self._hadoop = hadoop

    def __getattr__(self, operation: str) -> Any:
        return lambda path, *more: getattr(self._hadoop if is_uri(path) else LocalFiles(), operation)(
            path, *more
        )


def is_uri(path: str) -> bool:
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", path))


def side_by_side(action: Callable[[T], U], items: Sequence[T], waits: bool = True) -> list[U]:
    """Threads pay only for work that `waits` on the network, or leaves Python to decompress."""
    if len(items) < 2 or not waits:
        return list(map(action, items))
    threads = ThreadPoolExecutor(8)
    try:
        return list(threads.map(action, items))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def read_pieces(files: Files, path: str) -> Iterator[bytes]:
    with files.open(path) as stream:
        yield from iter(lambda: stream.read(_TRANSFER_BYTES), b"")


def read_file(files: Files, path: str) -> bytes:
    return b"".join(read_pieces(files, path))


def write_file(files: Files, path: str, content: bytes) -> None:
    with files.create(path) as stream:
        stream.write(content)


def copy_file(files: Files, path: str, new_path: str) -> None:
    with files.create(new_path) as stream:
        stream.writelines(read_pieces(files, path))


def framed(*fields: str | bytes | int) -> bytes:
    """Fields as the shim reads them: their number, then each with its length."""
    encoded = [field if isinstance(field, bytes) else str(field).encode() for field in fields]
    return struct.pack(">i", len(encoded)) + b"".join(struct.pack(">i", len(f)) + f for f in encoded)


class _Connection:
    def __init__(self, address: str) -> None:
        port, token = address.split(":")
        self._socket = socket.create_connection(("127.0.0.1", int(port)))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self._socket.makefile("rb")
        self._socket.sendall(token.encode())

    def call(self, *request: str | bytes | int) -> bytes:
        self._socket.sendall(framed(*request))
        succeeded, length = struct.unpack(">?i", self._read(5))
        reply = self._read(length)
        if not succeeded:
            raise OSError(reply.decode().partition("\n")[0])
        return reply

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def _read(self, length: int) -> bytes:
        data = self._replies.read(length)
        if len(data) < length:
            raise OSError("the Java process that serves Hadoop's files has ended")
        return data


class _RemoteFile(io.RawIOBase):
    def __init__(self, address: str, path: str, operation: str) -> None:
        self._position = 0
        self._writing = False
        self._connection = _Connection(address)
        self._connection.call(operation, path)
        self._writing = operation == "create"

    def readable(self) -> bool:
        return not self._writing

    def writable(self) -> bool:
        return self._writing

    def seekable(self) -> bool:
        return not self._writing

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._connection.call("read", self._position, min(len(buffer), _TRANSFER_BYTES))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def write(self, buffer: Any) -> int:
        data = bytes(buffer[:_TRANSFER_BYTES])
        self._connection.call("write", data)
        return len(data)

    def close(self) -> None:
        if not self.closed and hasattr(self, "_connection"):
            super().close()
            with contextlib.closing(self._connection):
                if self._writing:
                    self._connection.call("close")
