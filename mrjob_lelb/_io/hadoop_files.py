"""Hadoop's file systems, which the Java shim serves over loopback."""

from __future__ import annotations

import contextlib
import io
import re
import socket
import struct
from functools import partial
from typing import BinaryIO, cast

from mrjob_lelb._io.files import Entry, renames_by_copying
from mrjob_lelb._io.remote import SLACK_BYTES, RangeReader, Upload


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
        connection = self._opened("open", path)
        # A small buffer: a sample window should not pull more than itself across the network.
        slack = SLACK_BYTES if renames_by_copying(path) else 0
        return io.BufferedReader(RangeReader(partial(connection.call, "read"), connection.close, slack), 1024)

    def create(self, path: str) -> BinaryIO:
        connection = self._opened("create", path)

        def close() -> None:
            with contextlib.closing(connection):
                connection.call("close")

        upload = Upload(lambda data: connection.call("write", bytes(data)), close)
        return cast(BinaryIO, io.BufferedWriter(upload, 256 << 10))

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

    def _opened(self, operation: str, path: str) -> _Connection:
        """A file that is open in the shim has a connection of its own."""
        with contextlib.ExitStack() as on_error:
            connection = on_error.enter_context(contextlib.closing(_Connection(self._address)))
            connection.call(operation, path)
            on_error.pop_all()
        return connection

    def _entries(self, operation: str, path: str) -> list[Entry]:
        fields = iter(self.ask(operation, path))
        return sorted(
            Entry(self.as_uri(found), is_dir == "true", int(size), _steady_time(found, int(modified)))
            for found, is_dir, size, modified in zip(fields, fields, fields, fields)
        )


def framed(*fields: str | bytes | int) -> bytes:
    """Fields as the shim reads them: their number, then each with its length."""
    encoded = [field if isinstance(field, bytes) else str(field).encode() for field in fields]
    return struct.pack(">i", len(encoded)) + b"".join(struct.pack(">i", len(f)) + f for f in encoded)


def _steady_time(path: str, milliseconds: int) -> int:
    """An object store lists times to the millisecond, but tells one object's time in an HTTP date."""
    return milliseconds if path.startswith(("hdfs:", "file:")) else milliseconds - milliseconds % 1000


def _error(said: str) -> OSError:
    """S3A's own messages run to several hundred characters."""
    if (
        "S3AFileSystem not found" in said
        or "No FileSystem for scheme: s3" in said
        or "software/amazon" in said
    ):
        return OSError("S3A is missing: put hadoop-aws and its AWS SDK bundle on the classpath")
    if "NoSuchBucket" in said:
        return OSError("there is no such bucket")
    if re.search(r"Status Code: 403|No AWS Credentials|NoAwsCredentials", said):
        return PermissionError("access is denied; check S3A's credentials and the bucket's policy")
    return OSError(said)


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
            raise _error(reply.decode().partition("\n")[0])
        return reply

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def _read(self, length: int) -> bytes:
        data = self._replies.read(length)
        if len(data) < length:
            raise OSError("the Java process that serves Hadoop's files has ended")
        return data
