"""Packed blocks, and the lines that carry them through Hadoop's shuffle.

A line is an address, a tab, a kind and a body. Addresses sort by reducer, unit and place in the input.
"""

from __future__ import annotations

import zlib
from typing import Iterator, NamedTuple

from mrjob_lelb._core.errors import LELBError

MANIFEST = b"="  # what one map sent to one reducer
FRAGMENT = b"+"  # the next part of a block
WHOLE = b"."  # a block's label and its last part
STORED = b"@"  # a block's label and its place in a store

# Hadoop slows down on longer records, and its default heap fails at 32 MB.
_FRAGMENT_BYTES = 1 << 20
NO_UNIT = -1


class Block(NamedTuple):
    """Many rows of one unit."""

    unit: int
    rows: int
    payload: bytes


class Address(NamedTuple):
    """Where a line goes. As text, addresses sort in the order in which a reducer needs them."""

    task: int  # Hadoop's number for the reducer, which is all that the partitioner reads
    reducer: int  # the plan's
    split: int
    unit: int = NO_UNIT
    sequence: int = 0
    position: int = 0  # in the split, of the run whose records they are
    sender: int = 0  # the map or slice

    def encode(self) -> bytes:
        order = self.task, self.reducer, self.unit + 1, self.split, self.position, self.sequence
        return b"%05d.%05d.%05d.%06d.%012d.%09d.%06d\t" % (*order, self.sender)


class Label(NamedTuple):
    """What a reducer needs to check and unpack a block."""

    rows: int
    length: int
    checksum: int
    compressed: bool

    def encode(self) -> bytes:
        return b"%d %d %d %d " % self

    def unpack(self, unit: int, data: bytes, origin: str) -> Block:
        if len(data) != self.length or _checksum(data, unit, self.compressed) != self.checksum:
            raise LELBError(f"{origin}: a block is damaged: its length or checksum is wrong")
        return Block(unit, self.rows, zlib.decompress(data) if self.compressed else data)


def pack(block: Block, compress: bool) -> tuple[Label, bytes]:
    data = zlib.compress(block.payload, 1) if compress else block.payload
    return Label(block.rows, len(data), _checksum(data, block.unit, compress), compress), data


def bodies_of(label: Label, data: bytes) -> Iterator[bytes]:
    """A block as kinds and bodies, each short enough for one record."""
    escaped = _escape(data)
    last = max(len(escaped) - 1, 0) // _FRAGMENT_BYTES * _FRAGMENT_BYTES
    for start in range(0, last, _FRAGMENT_BYTES):
        yield FRAGMENT + escaped[start : start + _FRAGMENT_BYTES]
    yield WHOLE + label.encode() + escaped[last:]


def parse_line(line: bytes) -> tuple[Address, bytes, bytes]:
    """Return the address, kind and body."""
    tab = line.find(b"\t")
    try:
        task, reducer, unit, split, position, sequence, sender = map(int, line[:tab].split(b"."))
    except ValueError:
        raise LELBError(f"the shuffle delivered a line that is no block: {line[:40]!r}") from None
    address = Address(task, reducer, split, unit - 1, sequence, position, sender)
    return address, line[tab + 1 : tab + 2], line[tab + 2 : -1]


def parse_label(body: bytes) -> tuple[Label, bytes]:
    try:
        rows, length, checksum, compressed, rest = body.split(b" ", 4)
        return Label(int(rows), int(length), int(checksum), compressed == b"1"), rest
    except ValueError:
        raise LELBError(f"the shuffle delivered a block with a damaged label: {body[:40]!r}") from None


def _checksum(data: bytes, unit: int, compressed: bool) -> int:
    """It also covers what says how to read the data."""
    return zlib.crc32(data, 2 * (unit + 1) + compressed)


def _escape(data: bytes) -> bytes:
    """Streaming cuts at LF and CR. LF becomes a byte that UTF-8 never uses, so text does not grow."""
    data = data.replace(b"\xf6", b"\xf6e").replace(b"\xf5", b"\xf6n").replace(b"\r", b"\xf6r")
    return data.replace(b"\n", b"\xf5")


def unescape(data: bytes) -> bytes:
    data = data.replace(b"\xf5", b"\n")
    if b"\xf6" not in data:
        return data
    return data.replace(b"\xf6r", b"\r").replace(b"\xf6n", b"\xf5").replace(b"\xf6e", b"\xf6")
