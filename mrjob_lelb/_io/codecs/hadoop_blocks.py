"""Hadoop's own framing of Snappy and LZ4.

A block is its unpacked size, and then pieces until that size is reached. A piece is its packed size and its
bytes. Sizes are four bytes, big-endian. There is no checksum and no end mark, so a file that was cut exactly
between two blocks, or has another byte in a literal, looks whole to any reader.
"""

from __future__ import annotations

import io
import re
from typing import BinaryIO, Callable, Iterator

from mrjob_lelb._io.codecs import Damaged, plain_python
from mrjob_lelb._io.codecs.frames import frame_slices

_MAX_PIECE_BYTES = 64 << 20  # Hadoop's are 256 KiB, unless its buffer was enlarged
_MOST_EMPTY_BLOCKS = 64  # in a row. Empty files that were joined have one each.
_LZ4_FRAME = b"\x04\x22\x4d\x18"
_LZ4_SKIPPABLE_FRAME = re.compile(rb"[\x50-\x5f]\x2a\x4d\x18")
_LZ4_LEGACY = b"\x02\x21\x4c\x18"
_LZ4_FRAME_OF_4_MIB = _LZ4_FRAME + b"\x60\x70\x73"
_OTHER_SNAPPIES = {b"\xff\x06\0\0": "Snappy's own stream format", b"\x82SNA": "snappy-java's stream format"}

Unpack = Callable[[bytes, int], bytes]  # from a piece, and the most that it may hold


def snappy_slices(stream: BinaryIO) -> Iterator[bytes]:
    first = stream.read(4)
    if first in _OTHER_SNAPPIES:
        raise OSError(f"this is {_OTHER_SNAPPIES[first]}, not Hadoop's; unpack it first")
    if first == b"PAR1":
        raise OSError("this is a Parquet file; let its name end in .parquet")
    return _pieces(stream, first, _snappy_by_arrow if _has_arrow() else plain_python.snappy)


def lz4_slices(stream: BinaryIO) -> Iterator[bytes]:
    """Hadoop and the `lz4` command give this suffix to different formats."""
    first = stream.read(4)
    if first == _LZ4_FRAME or _LZ4_SKIPPABLE_FRAME.fullmatch(first):
        return frame_slices(stream, "lz4", first)
    if first == _LZ4_LEGACY:
        raise OSError("this is LZ4's legacy format, as from `lz4 -l`; unpack it first with `lz4 -d`")
    return _pieces(stream, first, _lz4_by_arrow if _has_arrow() else plain_python.lz4)


def _pieces(stream: BinaryIO, first: bytes, unpack: Unpack) -> Iterator[bytes]:
    size, empty_blocks = first, 0
    while True:
        left = _number(size)
        empty_blocks = 0 if left else empty_blocks + 1
        if empty_blocks > _MOST_EMPTY_BLOCKS:
            raise Damaged("it has zeros where blocks should be")
        while left:
            length = _number(stream.read(4))
            if not 0 < length <= _MAX_PIECE_BYTES:
                raise Damaged("a block's length makes no sense in Hadoop's framing")
            piece = stream.read(length)
            if len(piece) < length:
                raise EOFError
            try:
                data = unpack(piece, min(left, _MAX_PIECE_BYTES))
            except (OSError, ValueError, IndexError, EOFError):
                raise Damaged("a block does not unpack") from None
            if len(data) > left:
                raise Damaged("a block is longer than it says")
            left -= len(data)
            yield data
        size = stream.read(4)
        if not size:
            return


def _number(four: bytes) -> int:
    if len(four) < 4:
        raise EOFError
    return int.from_bytes(four, "big")


def _has_arrow() -> bool:
    try:
        import pyarrow  # noqa: F401
    except ImportError:
        return False
    return True


def _snappy_by_arrow(piece: bytes, most: int) -> bytes:
    import pyarrow as pa

    data: bytes = pa.decompress(piece, plain_python.snappy_size(piece, most)[0], "snappy", asbytes=True)
    return data


def _lz4_by_arrow(piece: bytes, most: int) -> bytes:
    """Arrow must be told a bare piece's size, which Hadoop does not record. Inside a frame it need not."""
    frame = b"".join([_LZ4_FRAME_OF_4_MIB, len(piece).to_bytes(4, "little"), piece, bytes(4)])
    try:
        return b"".join(frame_slices(io.BytesIO(frame), "lz4"))
    except Damaged:  # or only too large for a frame
        return plain_python.lz4(piece, most)
