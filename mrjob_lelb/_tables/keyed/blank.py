"""Blank lines, which `group` and `join` do not take for rows."""

from __future__ import annotations

import re

from mrjob_lelb._io.tables import Table

_BLANK = re.compile(rb"(?<![^\n])\r?\n")


def without_blank_lines(table: Table, data: bytes) -> bytes:
    """In a table of one column they stay, since there a blank line is how an empty field is written."""
    if table.width == 1 and table.format != "jsonl":
        return data
    has_any = data.startswith((b"\n", b"\r\n")) or b"\n\n" in data or b"\n\r\n" in data
    return _BLANK.sub(b"", data) if has_any else data
