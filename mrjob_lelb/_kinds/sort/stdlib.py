"""Sorting batches of lines with the standard library. Every batch is whole lines, each ending in LF."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from typing import Iterable, Iterator, Sequence

from mrjob_lelb._kinds.sort.order import Order


class Engine:
    name = "stdlib"

    def __init__(self, order: Order, cuts: Sequence[bytes]) -> None:
        self._order = order
        self._cuts = cuts

    def partition(self, data: bytes) -> Iterator[tuple[int, bytes | memoryview, int]]:
        """Each range that has rows: its number, its lines and how many they are."""
        lines = _lines(data)
        cuts = self._cuts
        ranges: dict[int, list[bytes]] = defaultdict(list)
        for key, line in zip(self._keys(lines), lines):
            ranges[bisect_right(cuts, key)].append(line)
        return ((number, _joined(own), len(own)) for number, own in ranges.items())

    def sort(self, data: bytes) -> bytes:
        return _joined(sorted(_lines(data), key=self._order.key))

    def below(self, data: bytes, limit: bytes) -> tuple[bytes, int]:
        """The lines whose key is below `limit`, and the number of all lines."""
        lines = _lines(data)
        return _joined([line for key, line in zip(self._keys(lines), lines) if key < limit]), len(lines)

    def _keys(self, lines: list[bytes]) -> Iterable[bytes]:
        key = self._order.key
        return map(key, lines) if key else lines


def _lines(data: bytes) -> list[bytes]:
    lines = data.split(b"\n")
    lines.pop()
    return lines


def _joined(lines: list[bytes]) -> bytes:
    return b"\n".join([*lines, b""])
