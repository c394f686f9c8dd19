"""The Arrow twin, with the same blocks."""

from __future__ import annotations

from functools import partial
from typing import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mrjob_lelb._engine.columns import Array
from mrjob_lelb._io.tables.arrow import Fields
from mrjob_lelb._tables.group import arrow_numbers
from mrjob_lelb._tables.group.arrow_cells import Cells, folded
from mrjob_lelb._tables.group.grouping import Grouping, input_of
from mrjob_lelb._tables.keyed.arrow_keys import all_escaped, keys_of
from mrjob_lelb._tables.keyed.blank import without_blank_lines

__all__ = ["NAME", "Cells", "Fields", "Rows"]

NAME = "arrow"
_CELL_BYTES, _STATE_BYTES = 48, 16  # what reducing a row takes, beside its text


class Rows:
    """The standard-library twin's rows. Each column is a dictionary, so equal texts are worked on once."""

    def __init__(self, grouping: Grouping, groups: Array, columns: list[Array]) -> None:
        self._grouping = grouping
        self._groups = groups
        self._columns = columns

    @classmethod
    def read(cls, grouping: Grouping, fields: Fields, data: bytes) -> Rows:
        found, keys = fields.columns(data), len(grouping.keys)
        if not found or not pc.min(pc.binary_length(found[0])).as_py():  # only then can a line be blank
            filled = without_blank_lines(grouping.table, data)
            data, found = filled, found if filled is data else fields.columns(filled)
        if keys == 1:
            coded = found[0].dictionary_encode()
            groups = _with_dictionary(coded, keys_of([coded.dictionary], 0))
        else:
            groups = keys_of(found[:keys], 0 if keys else data.count(b"\n")).dictionary_encode()
        columns = []
        for (field, reads), texts in zip(grouping.inputs, found[keys:]):
            coded = texts.dictionary_encode()
            read = partial(_numbers, grouping, field) if reads == "numbers" else all_escaped
            columns.append(_with_dictionary(coded, read(coded.dictionary)))
        return cls(grouping, groups, columns)

    @classmethod
    def joined(cls, tables: Sequence[Rows]) -> Rows:
        columns = [pa.concat_arrays(pieces) for pieces in zip(*(table._columns for table in tables))]
        return cls(tables[0]._grouping, pa.concat_arrays([table._groups for table in tables]), columns)

    def __len__(self) -> int:
        return len(self._groups)

    @property
    def size(self) -> int:
        """With the cells that they may become."""
        grouping, cells = self._grouping, 1 + len(self._grouping.slots)
        mean_sizes = [
            each.dictionary.nbytes / len(each.dictionary) for each in (self._groups, *self._columns)
        ]
        each_row = (
            (mean_sizes[0] + _CELL_BYTES) * cells + sum(mean_sizes[1:]) + _STATE_BYTES * len(grouping.folds)
        )
        return int(len(self) * each_row)

    @property
    def cell_count(self) -> int:
        columns = dict(zip(self._grouping.inputs, self._columns))
        return len(self) + sum(int(_filled(columns[each]).true_count) for each in self._grouping.slots)

    def distinct_groups(self) -> Iterable[bytes]:
        groups: list[bytes] = self._groups.dictionary.to_pylist()
        return groups

    def up_to(self, last: bytes) -> Rows:
        kept = pc.less_equal(self._groups.dictionary, last).take(self._groups.indices)
        if kept.true_count == len(self):
            return self
        groups, *columns = (
            each.filter(kept).dictionary_decode().dictionary_encode()
            for each in (self._groups, *self._columns)
        )
        return Rows(self._grouping, groups, columns)

    def cells(self, reduce: bool) -> Cells:
        columns = dict(zip(self._grouping.inputs, self._columns))
        values = [
            self._values(slot, columns[field, reads], reads == "numbers", reduce)
            for (field, reads), slot in self._grouping.slots.items()
        ]
        return Cells.joined([self._summaries(columns, reduce), *values])

    def _summaries(self, columns: dict[tuple[int, str], Array], reduce: bool) -> Cells:
        grouping = self._grouping
        states: list[Array] = [None]
        for each in grouping.folded:
            numbers = columns.get(input_of(each))
            states += [
                _filled(numbers) if numbers is not None and fold == "count" else numbers
                for fold in each.folds
            ]
        groups = self._groups.indices
        if reduce:
            groups, states = folded(groups, ["count", *grouping.folds], states)
        else:
            states = [pa.repeat(1, len(self)) if each is None else _plain(each) for each in states]
        return Cells(grouping, self._groups.dictionary.take(groups), states)

    def _values(self, slot: bytes, column: Array, are_numbers: bool, reduce: bool) -> Cells:
        """A pair of group and value is counted as one integer, and spelled out only afterwards."""
        groups, places, width = self._groups.indices, column.indices, len(column.dictionary)
        if reduce:
            is_narrow = width * len(self._groups.dictionary) < 1 << 31
            step = pa.scalar(width, pa.int32() if is_narrow else pa.int64())
            pairs, (counts,) = folded(pc.add(pc.multiply(groups, step), places), ["count"], [None])
            groups = pc.divide(pairs, step)
            places = pc.subtract(pairs, pc.multiply(groups, step))
        else:
            counts = pa.repeat(1, len(self))
        values = (arrow_numbers.sortable(column.dictionary) if are_numbers else column.dictionary).take(
            places
        )
        keys = pc.binary_join_element_wise(self._groups.dictionary.take(groups), slot, values, b"")
        filled = pc.not_equal(values, b"")
        no_states = [
            pa.repeat(0 if fold == "count" else b"", filled.true_count) for fold in self._grouping.folds
        ]
        return Cells(self._grouping, keys.filter(filled), [counts.filter(filled), *no_states])


def _numbers(grouping: Grouping, field: int, texts: Array) -> Array:
    numbers = arrow_numbers.spelled(texts, partial(grouping.number, field), grouping.table.decimal_mark)
    if pc.not_equal(numbers, b"").true_count:
        grouping.numbers_in.add(field)
    return numbers


def _with_dictionary(coded: Array, dictionary: Array) -> Array:
    return pa.DictionaryArray.from_arrays(coded.indices, dictionary, safe=False)


def _filled(coded: Array) -> Array:
    return pc.not_equal(coded.dictionary, b"").take(coded.indices)


def _plain(states: Array) -> Array:
    """As cells have them."""
    return states.cast(pa.int64() if states.type == pa.bool_() else pa.binary())
