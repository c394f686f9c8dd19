"""Zstandard and the `lz4` command's format, which pyarrow reads."""

from __future__ import annotations

from typing import BinaryIO, Iterator

from mrjob_lelb._io.codecs import Damaged

# Arrow drops what it has unpacked when it meets the end of a file's head, so little is asked for at once.
_READ_BYTES = 1 << 16
_LONG_WINDOW = (
    "it was packed with a window of over 128 MiB, as by `zstd --long=31`; "
    "unpack it first with `zstd -d --long=31`"
)


def zstd_slices(stream: BinaryIO) -> Iterator[bytes]:
    return frame_slices(stream, "zstd")


def frame_slices(stream: BinaryIO, codec: str, first: bytes = b"") -> Iterator[bytes]:
    """`first` is what was already read of the stream."""
    import pyarrow as pa

    origin = _Origin(stream, first)
    unpacking = pa.CompressedInputStream(pa.PythonFile(origin, "r"), codec)
    try:
        yield from iter(lambda: unpacking.read(_READ_BYTES), b"")
    except OSError as error:
        if origin.reading:
            raise
        if "requires too much memory" in str(error):
            raise OSError(_LONG_WINDOW) from None
        raise (EOFError() if "Truncated" in str(error) else Damaged(error)) from None
    if not origin.size:
        raise EOFError


class _Origin:
    """The stream as Arrow sees it. It tells the stream's errors from Arrow's, and is not Arrow's to close."""

    closed = False

    def __init__(self, stream: BinaryIO, first: bytes) -> None:
        self._stream = stream
        self._first = first
        self.reading = False
        self.size = 0

    def read(self, size: int) -> bytes:
        self.reading = True
        data, self._first = self._first or self._stream.read(size), b""
        self.reading = False
        self.size += len(data)
        return data

    def close(self) -> None:
        pass
