"""Sorting batches of lines in C. Arrow encodes any keys; lines that are their own keys need no pyarrow."""

from __future__ import annotations

from array import array
from itertools import accumulate
from typing import Any, Iterator, Sequence

from mrjob_lelb._io._lines import partition, sort
from mrjob_lelb._io.tables.fields import Fields
from mrjob_lelb._tables.sort.order import Order


class Engine:
    """The methods of `stdlib.Engine`, in C."""

    name = "native"

    def __init__(self, order: Order, cuts: Sequence[bytes]) -> None:
        self.fields: Any = Fields(order.table, [])
        if order.key:
            from mrjob_lelb._io.tables.arrow_fields import ArrowFields

            self.fields = ArrowFields(order.table, [key.field for key in order.keys], order.null)
        self._order = order
        self._cuts = _column(cuts)
        self._unique = order.unique

    def partition(self, data: bytes) -> Iterator[tuple[int, bytes | memoryview, int]]:
        with_lines = bool(self._order.keys) and not self._unique
        grouped, ranges = partition(data, *self._cuts, with_lines, *self._starts(data))
        text = memoryview(grouped)
        return ((number, text[start:end], rows) for number, start, end, rows in ranges)

    def sort(self, data: bytes) -> bytes:
        return sort(data, self._unique, *self._starts(data)) if data else data

    def below(self, data: bytes, limit: bytes) -> tuple[bytes, int]:
        grouped, ranges = partition(data, *_column([limit]), bool(self._order.keys), *self._starts(data))
        kept = sum(end for number, _, end, _ in ranges if number == 0)
        return grouped[:kept], sum(rows for *_, rows in ranges)

    def _starts(self, data: bytes) -> Sequence[Any]:
        """The offsets and bytes of what stands before each line in its key."""
        if not self._order.key:
            return ()
        from mrjob_lelb._io.arrow.arrays import buffers_of
        from mrjob_lelb._text.sort.arrow import starts_of

        return buffers_of(starts_of(self._order, self.fields, data))


def _column(values: Sequence[bytes]) -> tuple[array[int], bytes]:
    return array("I", accumulate(map(len, values), initial=0)), b"".join(values)
