"""What the file systems share that are reached over a network."""

from __future__ import annotations

import io
import os
from typing import Any, Callable

from mrjob_lelb._io.files import TRANSFER_BYTES

#: For an object store: enough for the rest of a line, and far quicker than another round trip.
SLACK_BYTES = 32 << 10


class RangeReader(io.RawIOBase):
    """A file of which each read is a round trip. `fetch` takes an offset and a length."""

    def __init__(self, fetch: Callable[[int, int], Any], close: Callable[[], None], slack: int = 0) -> None:
        """`slack` is read beyond what is asked for, where a round trip costs more than that many bytes."""
        self._fetch = fetch
        self._close = close
        self._slack = slack
        self._position = 0
        self._run_start = 0  # where reading last began afresh
        self._ahead = memoryview(b"")  # what follows the position, and has been fetched already

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position}[whence]
        if 0 <= position - self._position <= len(self._ahead):
            self._ahead = self._ahead[position - self._position :]
        else:
            self._run_start, self._ahead = position, memoryview(b"")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if not self._ahead:
            # A long run of small reads fetches ahead, by so little that a sample's window or a store's
            # block wastes an eighth at most.
            wanted = min(max(len(buffer), (self._position - self._run_start) // 8), TRANSFER_BYTES)
            self._ahead = memoryview(self._fetch(self._position, wanted + self._slack))
        data, self._ahead = self._ahead[: len(buffer)], self._ahead[len(buffer) :]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._close()


class Upload(io.RawIOBase):
    """A file that is being written. It is whole once `close` has returned."""

    def __init__(self, send: Callable[[Any], object], close: Callable[[], None]) -> None:
        self._send = send
        self._close = close
        self._position = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, buffer: Any) -> int:
        data = buffer[:TRANSFER_BYTES]
        self._send(data)
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._close()
