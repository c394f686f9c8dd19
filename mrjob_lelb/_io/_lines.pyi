# `data` is lines that each end in LF. Offsets and bytes are a column in Arrow's layout.
# `starts` is such a pair with the start of each line's key. Without it, a line is its own key.

from typing_extensions import Buffer

def sort(data: bytes, unique: bool, /, *starts: Buffer) -> bytes:
    """By start, then by line. With `unique`, only the first line of each start."""

def partition(
    data: bytes, cut_offsets: Buffer, cut_bytes: Buffer, with_lines: bool, /, *starts: Buffer
) -> tuple[bytes, list[tuple[int, int, int, int]]]:
    """The lines by range, and for each range that has any: its number, first byte, end and rows."""

def fields(data: bytes, separator: int, wanted: Buffer, /) -> tuple[list[tuple[bytes, bytes]], int, int]:
    """A column for each field in `wanted`, and the fewest and the most fields that a line has.

    `wanted` is rising 32-bit numbers from 1. A field that a line lacks is empty.
    """

def lines(data: Buffer, /) -> tuple[bytes, bytes]:
    """The lines as a column, without their LF."""

def order(offsets: Buffer, keys: Buffer, /) -> bytes:
    """The 32-bit indices that sort a column. Equal keys keep their order."""

def ranges(offsets: Buffer, keys: Buffer, cut_offsets: Buffer, cut_bytes: Buffer, /) -> bytes:
    """For each key, how many of the cuts are not above it, as 32-bit numbers."""
