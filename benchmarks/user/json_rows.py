"""Comparing the output of jobs that sum floats."""

from __future__ import annotations

import json
import math
from typing import Any


class JSONRows:
    """Equal but for the rows' order, and the last digits of floats that were summed in another order."""

    def __init__(self, output: bytes) -> None:
        self._rows = sorted(output.splitlines())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, JSONRows) or len(self._rows) != len(other._rows):
            return False
        return all(a == b or _close(_parsed(a), _parsed(b)) for a, b in zip(self._rows, other._rows))


def _parsed(row: bytes) -> Any:
    return json.loads(b"[%b]" % row.replace(b"\t", b","))


def _close(one: Any, other: Any) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_close, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other)
    return bool(one == other)
