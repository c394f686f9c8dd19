"""Sorting batches of lines with the standard library. Every batch is whole lines, each ending in LF."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from itertools import groupby
from operator import add, itemgetter
from typing import Iterator, Sequence

from mrjob_lelb._io.tables.fields import Fields
from mrjob_lelb._tables.sort.order import Order


class Engine:
    """What a sort does to whole batches. Under `unique`, a key's rows stay together and sorting keeps one."""

    name = "stdlib"

    def __init__(self, order: Order, cuts: Sequence[bytes]) -> None:
        self.fields = Fields(order.table, [key.field for key in order.keys], order.null)
        self._order = order
        self._cuts = cuts
        self._unique = order.unique

    def partition(self, data: bytes) -> Iterator[tuple[int, bytes | memoryview, int]]:
        """Each range that has rows: its number, its lines and how many they are."""
        lines = _lines(data)
        cuts = self._cuts
        ranges: dict[int, list[bytes]] = defaultdict(list)
        keys = self._without_ties(data, lines) if self._unique else self._keys(data, lines)
        for key, line in zip(keys, lines):
            ranges[bisect_right(cuts, key)].append(line)
        return ((number, _joined(own), len(own)) for number, own in ranges.items())

    def sort(self, data: bytes) -> bytes:
        lines = _lines(data)
        if self._unique:
            rows = sorted(zip(self._without_ties(data, lines), lines))
            return _joined([next(alike)[1] for _, alike in groupby(rows, itemgetter(0))])
        if self._order.key is None:
            return _joined(sorted(lines))
        keys = self._keys(data, lines)
        return _joined([lines[row] for row in sorted(range(len(lines)), key=keys.__getitem__)])

    def below(self, data: bytes, limit: bytes) -> tuple[bytes, int]:
        """The lines whose key is below `limit`, and the number of all lines."""
        lines = _lines(data)
        return _joined([line for key, line in zip(self._keys(data, lines), lines) if key < limit]), len(lines)

    def _keys(self, data: bytes, lines: list[bytes]) -> list[bytes]:
        starts = self._without_ties(data, lines)
        return list(map(add, starts, lines)) if self._order.keys else starts

    def _without_ties(self, data: bytes, lines: list[bytes]) -> list[bytes]:
        order = self._order
        if order.key is None:
            return lines
        if order.keys:
            try:
                encoded = [
                    map(encode, column) for encode, column in zip(order.encoders, self.fields.texts(data))
                ]
                return list(encoded[0] if len(encoded) == 1 else map(b"".join, zip(*encoded)))
            except ValueError:
                pass  # `Order` names the row
        return list(map(order.without_ties, lines))


def _lines(data: bytes) -> list[bytes]:
    lines = data.split(b"\n")
    lines.pop()
    return lines


def _joined(lines: list[bytes]) -> bytes:
    return b"\n".join([*lines, b""])
