"""Files that are one compressed member after another.

`bz2.open` and `lzma.open` take a later member that they cannot read for trailing garbage, and end quietly.
Here every byte must belong to a member, or be the zeros that gzip and xz allow as padding.
"""

from __future__ import annotations

import zlib
from functools import partial
from typing import Any, BinaryIO, Callable, Iterator

from mrjob_lelb._io.codecs import SLICE_BYTES, Damaged

_FIRST_READ_BYTES = 1 << 12  # the driver wants only the first lines of each file
_READ_BYTES = 1 << 18


def gzip_slices(stream: BinaryIO) -> Iterator[bytes]:
    return _members(stream, partial(zlib.decompressobj, 16 + zlib.MAX_WBITS), zlib.error, padded=True)


def deflate_slices(stream: BinaryIO) -> Iterator[bytes]:
    return _members(stream, zlib.decompressobj, zlib.error, padded=False)


def bzip2_slices(stream: BinaryIO) -> Iterator[bytes]:
    import bz2

    return _members(stream, bz2.BZ2Decompressor, OSError, padded=False)


def xz_slices(stream: BinaryIO) -> Iterator[bytes]:
    import lzma

    return _members(stream, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ), lzma.LZMAError, padded=True)


def _members(
    stream: BinaryIO, begin: Callable[[], Any], fault: type[Exception], padded: bool
) -> Iterator[bytes]:
    member, number = begin(), 1
    data = unpacked = b""
    portion = _FIRST_READ_BYTES
    while True:
        if not data and (member.eof or not unpacked):
            data, portion = stream.read(portion), min(portion * 2, _READ_BYTES)
            if not data:
                if member.eof:
                    return
                raise EOFError
        if member.eof:
            data = data.lstrip(b"\0") if padded else data
            if not data:
                continue
            member, number = begin(), number + 1
        try:
            unpacked = member.decompress(data, SLICE_BYTES)
        except fault as error:
            raise Damaged(
                f"{error}" + (f", after {number - 1} sound members" if number > 1 else "")
            ) from None
        # zlib hands back what it had no room for. The others keep it.
        data = member.unused_data if member.eof else getattr(member, "unconsumed_tail", b"")
        yield unpacked
