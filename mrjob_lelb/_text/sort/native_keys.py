"""The native twin of a sort with keys, which Arrow encodes."""

from __future__ import annotations

from typing import Any, Sequence

from mrjob_lelb._engine.columns import Array, binary_array, buffers_of
from mrjob_lelb._io.tables import arrow as tables
from mrjob_lelb._text.sort import native
from mrjob_lelb._text.sort._lines import field
from mrjob_lelb._text.sort.arrow import starts_of
from mrjob_lelb._text.sort.order import Order


class Engine(native.Engine):
    """As the standard library's."""

    def __init__(self, order: Order, cuts: Sequence[bytes], unique: bool) -> None:
        super().__init__(order, cuts, unique)
        self.fields: _Fields = _Fields(order.table, [key.field for key in order.keys])

    def _starts(self, data: bytes) -> Sequence[Any]:
        return buffers_of(starts_of(self._order, self.fields, data))


class _Fields(tables.Fields):
    """Where every separator ends a field, it looks only for the wanted ones."""

    def columns(self, data: bytes) -> list[Array]:
        separator = self.table.separator
        if self.table.format == "jsonl" or len(separator) > 1 or not self.splits_plainly(data):
            return super().columns(data)
        columns = []
        for number in self.wanted:
            offsets, text, found = field(data, separator[0], min(number - 1, len(data)))
            columns.append(binary_array(offsets, text))
            if found:
                self.found.add(number)
        return columns
