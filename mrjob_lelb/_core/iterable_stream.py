"""Slices of bytes as a file."""

from __future__ import annotations

import io
from typing import Any, Iterable


class IterableStream(io.RawIOBase):
    """Reads one slice after the other. Put an `io.BufferedReader` around it."""

    def __init__(self, slices: Iterable[bytes]) -> None:
        self._slices = filter(None, slices)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._slices, b""))
        taken, self._rest = self._rest[: len(buffer)], self._rest[len(buffer) :]
        buffer[: len(taken)] = taken
        return len(taken)
