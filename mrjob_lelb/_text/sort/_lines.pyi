# `data` is lines that each end in LF. Offsets and bytes are a column in Arrow's layout.
# `starts` is such a pair with the start of each line's key. Without it, a line is its own key.

from typing_extensions import Buffer

def sort(data: bytes, unique: bool, /, *starts: Buffer) -> bytes:
    """By start, then by line. With `unique`, only the first line of each start."""

def partition(
    data: bytes, cut_offsets: Buffer, cut_bytes: Buffer, with_lines: bool, /, *starts: Buffer
) -> tuple[bytes, list[tuple[int, int, int, int]]]:
    """The lines by range, and for each range that has any: its number, first byte, end and rows."""

def field(data: bytes, separator: int, fields_before: int, /) -> tuple[bytes, bytes, bool]:
    """The offsets and bytes of one field of every line, and whether any line has it."""
