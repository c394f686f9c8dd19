"""Compressing a part."""

from __future__ import annotations

import struct
import zlib
from typing import Any, BinaryIO, Protocol

#: The suffixes are Hadoop's.
SUFFIXES = {
    "gzip": ".gz",
    "bzip2": ".bz2",
    "zstd": ".zst",
    "xz": ".xz",
    "deflate": ".deflate",
    "snappy": ".snappy",
    "lz4": ".lz4",
}

#: Parts in these cannot be put end to end. Hadoop takes an empty part of Snappy or LZ4 for the end of the
#: file, and 0.20 reads only the first part of the other two.
ONE_STREAM = ("bzip2", "deflate", "snappy", "lz4")

_GZIP_WRAPPER = 16 + zlib.MAX_WBITS
_XZ_PRESET = 3  # higher ones take 100 MB and more
_HADOOP_BLOCK = 128 << 10  # Hadoop's readers have a buffer of 256 kB


class Sink(Protocol):
    """Takes bytes."""

    def write(self, data: bytes, /) -> object: ...
    def close(self) -> None: ...


def compressing(stream: BinaryIO, compression: str) -> Sink:
    """Closing the result closes `stream`."""
    if compression == "zstd":
        import pyarrow as pa

        sink: Sink = pa.CompressedOutputStream(pa.PythonFile(stream, "w"), "zstd")
        return sink
    return _Compressing(stream, _compressor(compression)) if compression else stream


def _compressor(compression: str) -> Any:
    if compression == "gzip":
        return zlib.compressobj(wbits=_GZIP_WRAPPER)
    if compression == "deflate":
        return zlib.compressobj()
    if compression == "bzip2":
        import bz2

        return bz2.BZ2Compressor()
    if compression == "xz":
        import lzma

        return lzma.LZMACompressor(preset=_XZ_PRESET)
    return _HadoopBlocks(compression)


class _Compressing:
    """A stream behind a compressor that works as zlib's does."""

    def __init__(self, stream: BinaryIO, compressor: Any) -> None:
        self._stream = stream
        self._compressor = compressor

    def write(self, data: bytes) -> None:
        self._stream.write(self._compressor.compress(data))

    def close(self) -> None:
        with self._stream:
            self._stream.write(self._compressor.flush())


class _HadoopBlocks:
    """Hadoop's framing of Snappy and LZ4: each block has its length before and after compression."""

    def __init__(self, compression: str) -> None:
        import pyarrow as pa

        self._codec = pa.Codec({"lz4": "lz4_raw"}.get(compression, compression))
        self._empty = True

    def compress(self, data: bytes) -> bytes:
        framed = []
        for start in range(0, len(data), _HADOOP_BLOCK):
            block = data[start : start + _HADOOP_BLOCK]
            packed = self._codec.compress(block, asbytes=True)
            framed += [struct.pack(">II", len(block), len(packed)), packed]
            self._empty = False
        return b"".join(framed)

    def flush(self) -> bytes:
        """Hadoop, too, gives an empty file one empty block."""
        return struct.pack(">I", 0) if self._empty else b""
