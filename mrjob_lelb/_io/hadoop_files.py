"""Hadoop's file systems, which the Java shim serves over loopback."""

from __future__ import annotations

import contextlib
import io
import os
import re
import socket
import struct
from typing import Any, BinaryIO, cast

from mrjob_lelb._io.files import TRANSFER_BYTES, Entry, Files, LocalFiles, is_uri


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

    def mode(self, path: str) -> int:
        return int(self.ask("mode", path)[0])

    def chmod(self, path: str, mode: int) -> None:
        self.ask("chmod", path, str(mode))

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
            Entry(self.as_uri(found), is_dir == "true", int(size), _steady_time(found, int(modified)))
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


def framed(*fields: str | bytes | int) -> bytes:
    """Fields as the shim reads them: their number, then each with its length."""
    encoded = [field if isinstance(field, bytes) else str(field).encode() for field in fields]
    return struct.pack(">i", len(encoded)) + b"".join(struct.pack(">i", len(f)) + f for f in encoded)


def _steady_time(path: str, milliseconds: int) -> int:
    """An object store lists times to the millisecond, but tells one object's time in an HTTP date."""
    return milliseconds if path.startswith(("hdfs:", "file:")) else milliseconds - milliseconds % 1000


class _Connection:
    """One conversation with the shim: each request gets one reply."""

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
    """A file that is open in the shim, on a connection of its own."""

    def __init__(self, address: str, path: str, operation: str) -> None:
        self._position = 0
        self._run_start = 0  # where reading last began afresh
        self._ahead = memoryview(b"")  # what follows the position, and has been fetched already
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
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position}[whence]
        if position != self._position:
            self._position = self._run_start = position
            self._ahead = memoryview(b"")
        return position

    def readinto(self, buffer: Any) -> int:
        if not self._ahead:
            # Each call is a round trip to a DataNode. So a long run of small reads fetches ahead, by so
            # little that a sample's window or a store's block wastes an eighth at most.
            wanted = min(max(len(buffer), (self._position - self._run_start) // 8), TRANSFER_BYTES)
            self._ahead = memoryview(self._connection.call("read", self._position, wanted))
        data, self._ahead = self._ahead[: len(buffer)], self._ahead[len(buffer) :]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def write(self, buffer: Any) -> int:
        data = bytes(buffer[:TRANSFER_BYTES])
        self._connection.call("write", data)
        return len(data)

    def close(self) -> None:
        if not self.closed and hasattr(self, "_connection"):
            super().close()
            with contextlib.closing(self._connection):
                if self._writing:
                    self._connection.call("close")
