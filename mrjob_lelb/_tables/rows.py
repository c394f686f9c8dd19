"""Batches of keyed rows in plain Python. `ArrowRows` has the same methods, and is many times faster."""

from __future__ import annotations

import re
import struct
from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate, chain
from operator import itemgetter
from typing import Callable, Iterator, Sequence, Tuple

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.plan import Plan
from mrjob_lelb._io.tables import Table

Row = Tuple[bytes, ...]  # its key comes first

#: A block of these rows starts so. An Arrow stream cannot.
PLAIN_BLOCK = b"rows"
#: Making and reading a block takes as long as spilling about this much.
BLOCK_BYTES = 1 << 17
MIXED_WORKERS = "some workers have pyarrow and others do not; install it on all, or say --kernel stdlib"

_SHAPE = struct.Struct("<4sII")  # `PLAIN_BLOCK`, and the numbers of rows and of their fields
_ROW_BYTES, _FIELD_BYTES = 112, 48  # what Python's objects take
_BLANK = re.compile(rb"(?<![^\n])\r?\n")


class Rows:
    """Tuples of bytes that all have one length."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows

    @classmethod
    def of_keys(cls, keys: list[bytes]) -> Rows:
        return cls([(key,) for key in keys])

    @classmethod
    def joined(cls, batches: Sequence[Rows]) -> Rows:
        return cls([row for batch in batches for row in batch.rows])

    @classmethod
    def decode(cls, payload: bytes) -> Rows:
        mark, rows, width = _SHAPE.unpack_from(payload)
        if mark != PLAIN_BLOCK:
            raise DataError(MIXED_WORKERS)
        lengths = struct.unpack_from(f"<{rows * width}I", payload, _SHAPE.size)
        edges = list(accumulate(lengths, initial=_SHAPE.size + 4 * len(lengths)))
        fields = (payload[start:end] for start, end in zip(edges, edges[1:]))
        return cls(list(zip(*[fields] * width)))

    def encode(self) -> bytes:
        """The length of every field, and then the fields."""
        fields = list(chain.from_iterable(self.rows))
        shape = _SHAPE.pack(PLAIN_BLOCK, len(self), len(fields) // max(len(self), 1))
        return b"".join([shape, struct.pack(f"<{len(fields)}I", *map(len, fields)), *fields])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: slice) -> Rows:
        return Rows(self.rows[some])

    @property
    def size(self) -> int:
        overhead = _ROW_BYTES + _FIELD_BYTES * len(self.rows[0]) if self.rows else 0
        return sum(map(len, chain.from_iterable(self.rows))) + overhead * len(self)

    def keys(self) -> list[bytes]:
        return [row[0] for row in self.rows]

    def key_at(self, row: int) -> bytes:
        return self.rows[row][0]

    def distinct_keys(self) -> list[bytes]:
        return list(set(self.keys()))

    def count(self, key: bytes) -> int:
        return self.keys().count(key)

    def row_bytes(self) -> list[int]:
        """About what each row takes in a block."""
        return [sum(map(len, row)) + 4 * len(row) for row in self.rows]

    def sorted(self) -> Rows:
        return Rows(sorted(self.rows, key=itemgetter(0)))

    def up_to(self, last: bytes) -> Rows:
        return Rows([row for row in self.rows if row[0] <= last])

    def by_range(self, cuts: Sequence[bytes]) -> Iterator[tuple[int, Rows]]:
        """Each range that has rows. Its number is that of the cuts which are not above its keys."""
        return self._grouped(lambda key: bisect_right(cuts, key))

    @staticmethod
    def router(plan: Plan) -> Callable[[Rows], Iterator[tuple[int, Rows]]]:
        """What gives the rows of each unit of any plan."""
        return lambda rows: rows._grouped(plan.unit_of)

    def as_piece(self) -> bytes:
        """For a part that the driver merges: the keys, as lines."""
        return b"\n".join([*self.keys(), b""])

    def _grouped(self, number_of: Callable[[bytes], int]) -> Iterator[tuple[int, Rows]]:
        groups: dict[int, list[Row]] = defaultdict(list)
        for row in self.rows:
            groups[number_of(row[0])].append(row)
        return ((number, Rows(rows)) for number, rows in groups.items())


def without_blank_lines(table: Table, data: bytes) -> bytes:
    """For `group` and `join` they are no rows. In a table of one column they are an empty field."""
    if table.width == 1 and not table.is_json:
        return data
    has_any = data.startswith((b"\n", b"\r\n")) or b"\n\n" in data or b"\n\r\n" in data
    return _BLANK.sub(b"", data) if has_any else data
