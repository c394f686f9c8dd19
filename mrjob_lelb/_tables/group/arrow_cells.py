"""Cells as Arrow columns: counts are integers, and all other numbers are text."""

from __future__ import annotations

from functools import reduce
from typing import Any, Iterator, Sequence

import pyarrow as pa
import pyarrow.acero  # grouping needs it, and loaded here it is loaded once for all forked tasks
import pyarrow.compute as pc

from mrjob_lelb._core.budget import ROW_OVERHEAD
from mrjob_lelb._engine.columns import Array, bytes_of, grouped, lines_of, ranges_of, with_line_ends
from mrjob_lelb._tables.group import arrow_numbers
from mrjob_lelb._tables.group.aggregates import FUNCTIONS, Aggregate, Folded, Mean, Percentile
from mrjob_lelb._tables.group.grouping import Grouping, Piece, input_of
from mrjob_lelb._tables.group.numbers import parsed, spelled
from mrjob_lelb._tables.group.routing import group_of
from mrjob_lelb._tables.group.shelf import Shelf
from mrjob_lelb._tables.keyed import arrow_style
from mrjob_lelb._tables.keyed.arrow_keys import columns_of
from mrjob_lelb._tables.keyed.keys import KEY_END


def folded(keys: Array, folds: Sequence[str], columns: Sequence[Array]) -> tuple[Array, list[Array]]:
    """Each key once, with the fold of each column. Numbers too long for Arrow are listed for Python.

    A column of counts may be booleans, or None for a count of 1 in every row.
    """
    table = {"key": keys}
    steps: list[tuple[Any, str]] = []
    for place, (fold, column) in enumerate(zip(folds, columns)):
        if column is None:
            steps.append(((), "count_all"))
            continue
        function = "sum"
        if fold != "count":
            coded = column.dictionary_encode()
            exact = arrow_numbers.as_exact(coded.dictionary, len(coded))
            column = (coded.dictionary if exact is None else exact).take(coded.indices)
            function = "list" if exact is None else fold
        table[str(place)] = column
        steps.append((str(place), function))
    found = pa.table(table).group_by("key", use_threads=False).aggregate(list(dict.fromkeys(steps)))
    results = []
    for fold, (name, function) in zip(folds, steps):
        column = found[f"{name}_{function}" if name else function].combine_chunks()
        if function == "list":
            column = pa.array([_folded_slowly(fold, some) for some in column.to_pylist()], pa.binary())
        else:
            column = column.cast(pa.int64()) if fold == "count" else arrow_numbers.as_text(column)
        results.append(column)
    return found["key"].combine_chunks(), results


def _folded_slowly(fold: str, numbers: list[bytes]) -> bytes:
    return spelled(reduce(FUNCTIONS[fold](None).merge, map(parsed, numbers)))


class Cells:
    """The standard-library twin's cells. The first of `columns` has their counts."""

    def __init__(self, grouping: Grouping, keys: Array, columns: Sequence[Array]) -> None:
        self._grouping = grouping
        self._keys = keys
        self._columns = columns

    @classmethod
    def decode(cls, grouping: Grouping, payload: bytes, count: int) -> Cells:
        lines = lines_of(payload)
        columns = []
        for place, fold in enumerate(["count", *grouping.folds], 1):
            texts = lines.slice(place * count, count)
            columns.append(texts.view(pa.string()).cast(pa.int64()) if fold == "count" else texts)
        return cls(grouping, lines[:count], columns)

    @classmethod
    def joined(cls, tables: Sequence[Cells]) -> Cells:
        if len(tables) == 1:
            return tables[0]
        columns = [pa.concat_arrays(pieces) for pieces in zip(*(table._columns for table in tables))]
        return cls(tables[0]._grouping, pa.concat_arrays([table._keys for table in tables]), columns)

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, some: slice) -> Cells:
        return Cells(self._grouping, self._keys[some], [column[some] for column in self._columns])

    @property
    def size(self) -> int:
        return sum(int(column.nbytes) for column in (self._keys, *self._columns)) + ROW_OVERHEAD * len(self)

    @property
    def total(self) -> int:
        return int(pc.sum(self._columns[0]).as_py())

    def encode(self) -> bytes:
        texts = [each if each.type == pa.binary() else arrow_numbers.as_text(each) for each in self._columns]
        return b"".join([bytes_of(with_line_ends(column)) for column in (self._keys, *texts)])

    def by_range(self, cuts: Sequence[bytes]) -> Iterator[tuple[int, Cells]]:
        order, runs = grouped(ranges_of(self._keys, pa.array(cuts, pa.binary())))
        cells = self._taken(order)
        return ((number, cells[start : start + count]) for number, start, count in runs)

    def reduced(self) -> Cells:
        return Cells(self._grouping, *folded(self._keys, ["count", *self._grouping.folds], self._columns))

    def sorted(self) -> Cells:
        return self._taken(pc.array_sort_indices(self._keys))

    def largest_groups(self, count: int) -> list[tuple[int, bytes]]:
        summaries = pc.indices_nonzero(pc.ends_with(self._keys, KEY_END))
        if not len(summaries):
            return []
        largest = summaries.take(pc.top_k_unstable(self._columns[0].take(summaries), count))
        return list(zip(self._columns[0].take(largest).to_pylist(), self._keys.take(largest).to_pylist()))

    def inner_edges(self) -> tuple[int, int] | None:
        starts = pc.indices_nonzero(pc.ends_with(self._keys[1:], KEY_END))
        return (starts[0].as_py() + 1, starts[-1].as_py() + 1) if len(starts) else None

    def piece(self) -> Piece:
        first = self._keys[0].as_py()
        group, summary, values = group_of(first), None, {}
        if first == group:
            summary = self._grouping.summary_of(self[:1].encode().split(b"\n")[2:])
        for slot in self._grouping.slots.values():
            own = pc.starts_with(self._keys, group + slot)
            if own.true_count:
                bare = pc.binary_replace_slice(self._keys.filter(own), 0, len(group) + 1, "")
                values[slot] = bare.to_pylist(), self._columns[0].filter(own).to_pylist()
        return Piece(group, summary, values)

    def lines(self, ranked: bool, keep: int | None) -> bytes:
        grouping = self._grouping
        starts = pc.indices_nonzero(pc.ends_with(self._keys, KEY_END)).cast(pa.int64())
        groups = self._keys.take(starts)
        states = (column.take(starts) for column in self._columns[1:])
        results = [self._extracted(each, starts, states) for each in grouping.aggregates]
        if ranked:
            table = pa.table({"first": arrow_numbers.sortable(results[0]), "group": groups})
            best = pc.select_k_unstable(
                table, min(keep or 0, len(table)), [("first", "descending"), ("group", "ascending")]
            )
            rows = zip(*(column.take(best).to_pylist() for column in (groups, *results)))
            return b"".join([grouping.line(group, own, ranked) + b"\n" for group, *own in rows])
        if grouping.writes_commas:
            results = [pc.replace_substring(column, ".", ",") for column in results]
        style, columns = grouping.style, [*columns_of(groups, len(grouping.keys)), *results]
        return bytes(bytes_of(arrow_style.joined(style, columns, style.opening, style.closing + b"\n")))

    def _extracted(self, aggregate: Aggregate, starts: Array, states: Iterator[Array]) -> Array:
        """`extract` for all groups, which begin at `starts`. A folded aggregate takes its own `states`."""
        if isinstance(aggregate, Mean):
            return arrow_numbers.means(
                next(states),
                next(states),
                lambda count, total: aggregate.extract(aggregate.from_fields([count, total]), Shelf()),
            )
        if isinstance(aggregate, Folded):
            state = next(states)
            return state if state.type == pa.binary() else arrow_numbers.as_text(state)
        # With a running count of the slot's values, a group's own are the difference between its two ends.
        marker = KEY_END + self._grouping.slots[input_of(aggregate)]
        in_slot = pc.match_substring(self._keys, marker).cast(pa.int64())
        is_percentile = isinstance(aggregate, Percentile)
        running = pc.cumulative_sum(pc.multiply(in_slot, self._columns[0]) if is_percentile else in_slot)
        before = running.take(starts)
        totals = pc.subtract(pa.concat_arrays([before[1:], running[-1:]]), before)
        if not isinstance(aggregate, Percentile):
            return arrow_numbers.as_text(totals)
        numerator, denominator = aggregate.share.as_integer_ratio()
        below = pc.divide(
            pc.max_element_wise(pc.subtract(pc.multiply_checked(totals, numerator), 1), 0), denominator
        )
        places = pc.if_else(pc.equal(totals, 0), None, ranges_of(pc.add(before, below), running))
        values = pc.list_element(pc.split_pattern(self._keys.take(places), marker), 1)
        return arrow_numbers.from_sortable(values.fill_null(b""))

    def _taken(self, rows: Array) -> Cells:
        return Cells(self._grouping, self._keys.take(rows), [column.take(rows) for column in self._columns])
