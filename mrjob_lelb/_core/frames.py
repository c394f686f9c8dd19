"""Pieces of bytes in one of our own files, each after its length."""

from __future__ import annotations

import struct
from typing import IO

LENGTH = struct.Struct("<Q")


def framed(data: bytes) -> bytes:
    return b"".join([LENGTH.pack(len(data)), data])


def next_frame(stream: IO[bytes]) -> bytes:
    return stream.read(*LENGTH.unpack(stream.read(LENGTH.size)))
