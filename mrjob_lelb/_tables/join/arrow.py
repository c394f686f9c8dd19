"""The Arrow twin, with the same blocks."""

from __future__ import annotations

from functools import reduce
from typing import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._core.plan import Plan
from mrjob_lelb._engine.arrow_routing import ArrowRouter
from mrjob_lelb._engine.columns import Array, bytes_of, grouped, lines_of, ranges_of, with_line_ends
from mrjob_lelb._io.tables.arrow import Fields
from mrjob_lelb._tables.join import stdlib
from mrjob_lelb._tables.join.joining import ARROW_ROW_BYTES, LEFT, RIGHT, Joining
from mrjob_lelb._tables.keyed import arrow_style
from mrjob_lelb._tables.keyed.arrow_keys import columns_of, keys_of
from mrjob_lelb._tables.keyed.blank import without_blank_lines

NAME = "arrow"


class Rows:
    """The standard-library twin's rows, as Arrow arrays."""

    def __init__(self, keys: Array, texts: Array) -> None:
        self.keys = keys
        self.texts = texts

    @classmethod
    def of(cls, keys: list[bytes], texts: list[bytes]) -> Rows:
        return cls(pa.array(keys, pa.binary()), pa.array(texts, pa.binary()))

    @classmethod
    def decode(cls, payload: bytes, start: int = 0) -> Rows:
        lines = lines_of(payload, start)
        return cls(lines[: len(lines) // 2], lines[len(lines) // 2 :])

    @classmethod
    def joined(cls, tables: Sequence[Rows]) -> Rows:
        if len(tables) < 2:
            return tables[0] if tables else cls.of([], [])
        return cls(
            pa.concat_arrays([each.keys for each in tables]),
            pa.concat_arrays([each.texts for each in tables]),
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, some: slice) -> Rows:
        return Rows(self.keys[some], self.texts[some])

    @property
    def size(self) -> int:
        return len(bytes_of(self.keys)) + len(bytes_of(self.texts)) + ARROW_ROW_BYTES * len(self)

    def encode(self) -> bytes:
        return b"".join([bytes_of(with_line_ends(self.keys)), bytes_of(with_line_ends(self.texts))])

    def lists(self) -> tuple[list[bytes], list[bytes]]:
        return self.keys.to_pylist(), self.texts.to_pylist()

    def count(self, key: bytes) -> int:
        return int(pc.equal(self.keys, key).true_count)

    def where(self, kept: Array) -> Rows:
        return self if kept.true_count == len(self) else Rows(self.keys.filter(kept), self.texts.filter(kept))

    def taken(self, rows: Array) -> Rows:
        return Rows(self.keys.take(rows), self.texts.take(rows))

    def sorted_up_to(self, last: bytes | None) -> Rows:
        rows = self if last is None else self.where(pc.less_equal(self.keys, last))
        return rows.taken(pc.array_sort_indices(pc.binary_join_element_wise(rows.keys, rows.texts, b"")))

    def without_left(self, joining: Joining) -> Rows:
        style, numbers = joining.styles[LEFT], joining.keys[LEFT]
        filled = dict(zip(numbers, columns_of(self.keys, len(numbers))))
        empty = pa.repeat(b"", len(self))
        columns = [filled.get(number, empty) for number in range(1, len(style.types) + 1)]
        return Rows(self.keys, arrow_style.joined(style, columns, style.opening, b""))

    def lines(self, right: Rows | bytes) -> bytes:
        ends = right if isinstance(right, bytes) else right.texts
        return bytes(bytes_of(pc.binary_join_element_wise(self.texts, ends, b"\n", b"")))


class Reader:
    """Takes the batches in which every row has all its fields, and leaves the texts of others to its twin."""

    def __init__(self, joining: Joining, side: int) -> None:
        self._joining = joining
        self._side = side
        self._table = joining.tables[side]
        self._slow = stdlib.Reader(joining, side)
        self._rest = joining.rest if side == RIGHT and joining.pairs else []
        self._nulls = pa.array(list(joining.nulls), pa.binary())
        self.fields = Fields(self._table, joining.keys[side])
        self._all_fields = Fields(self._table, [*joining.keys[side], *self._rest])
        self._all_fields.found = self.fields.found

    def read(self, data: bytes) -> tuple[Rows, Rows]:
        keys, texts = self._keys_and_texts(data)
        if pc.min(pc.binary_length(keys[0])).as_py() == 0:  # only then can a line be blank
            filled = without_blank_lines(self._table, data)
            keys, texts = (keys, texts) if filled is data else self._keys_and_texts(filled)
        rows = Rows(keys_of(keys, 0), texts)
        is_null = reduce(pc.or_, [pc.is_in(column, self._nulls) for column in keys])
        return rows.where(pc.invert(is_null)), rows.where(is_null)

    def _keys_and_texts(self, data: bytes) -> tuple[list[Array], Array]:
        columns = self._all_fields.parsed(data) if self._may_be_regular(data) else None
        if columns is None:
            return self.fields.columns(data), pa.array(self._slow.texts(data), pa.binary())
        keys, rest = columns[: len(self.fields.wanted)], columns[len(self.fields.wanted) :]
        if self._side == LEFT:
            return keys, lines_of(data.replace(b"\r\n", b"\n") if b"\r" in data else data)
        style = self._joining.styles[RIGHT]
        if not rest:
            return keys, pa.repeat(style.closing if self._joining.pairs else b"", len(keys[0]))
        return keys, arrow_style.joined(style, rest, style.separator, style.closing)

    def _may_be_regular(self, data: bytes) -> bool:
        """Arrow's reader then sees to it that all rows are as wide as the first."""
        table, into = self._table, self._joining.tables[LEFT]
        keeps_quotes = self._rest and table.format == into.format == "parquet" and b'""' in data
        if not data or table.format == "jsonl" or keeps_quotes:
            return False
        return len(table.fields(data[: data.index(b"\n")])) == table.width


class Router:
    """Cuts rows by the units of a plan."""

    def __init__(self, plan: Plan) -> None:
        self._router = ArrowRouter(plan)

    def by_unit(self, rows: Rows) -> Iterable[tuple[int, Rows]]:
        order, runs = grouped(self._router.units_of(rows.keys))
        return ((unit, rows.taken(order.slice(start, count))) for unit, start, count in runs)


class Index:
    """The distinct keys of one side, and for each the stretch of `_order` that lists its rows."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        coded = rows.keys.dictionary_encode()
        self._keys, self._key_of_row = coded.dictionary, coded.indices
        self._is_unique = len(self._keys) == len(rows)
        if not self._is_unique:
            self._order = pc.array_sort_indices(coded.indices)
            self._counts = pc.value_counts(coded.indices).field("counts")  # in the order of the keys
            self._ends = pc.cumulative_sum(self._counts)
        self._widest = _widest(rows)
        self._matched = pa.array([], pa.int32())

    def look_up(self, probe: Rows, remember: bool) -> Array:
        """For each row of `probe` the number of its key, or null."""
        found = pc.index_in(probe.keys, self._keys)
        if remember:
            self._matched = pa.concat_arrays([self._matched, found.drop_null()]).unique()
        return found

    def pairs(self, probe: Rows, found: Array, size: int) -> Iterator[tuple[Rows, Rows]]:
        """Pairs are numbered, and a running count tells whose each is. So one row may have any number."""
        probe, found = probe.where(found.is_valid()), found.drop_null()
        at_once = size // (_widest(probe) + self._widest + ARROW_ROW_BYTES) + 1
        if self._is_unique:
            for start in range(0, len(probe), at_once):
                own = probe[start : start + at_once]
                yield own, Rows(own.keys, self._rows.texts.take(found[start : start + at_once]))
            return
        ends = pc.cumulative_sum(self._counts.take(found))
        shifts = pc.subtract(self._ends.take(found), ends)
        total = ends[-1].as_py() if len(ends) else 0
        for start in range(0, total, at_once):
            numbers = pc.cumulative_sum(pa.repeat(1, min(at_once, total - start)), start=start - 1)
            rows = ranges_of(numbers, ends)
            own, partners = probe.taken(rows), self._order.take(pc.add(numbers, shifts.take(rows)))
            yield own, Rows(own.keys, self._rows.texts.take(partners))

    def probing(self, probe: Rows, found: Array, matched: bool) -> Rows:
        return probe.where(found.is_valid() if matched else found.is_null())

    def own(self, matched: bool) -> Rows:
        has_match = pc.is_in(self._key_of_row, self._matched)
        return self._rows.where(has_match if matched else pc.invert(has_match))


def _widest(rows: Rows) -> int:
    return int(pc.max(pc.binary_length(rows.texts)).as_py() or 0)
