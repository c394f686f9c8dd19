"""The cells of `group` as Arrow columns: the key, the count, the exact states, and the group's keys.

Rows that were read have their group's key, the keys' own columns, and a column for each of `Cells._uses`.
"""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import Any, Sequence

import pyarrow as pa
import pyarrow.acero  # grouping needs it, and loaded here it is loaded once for all forked tasks
import pyarrow.compute as pc
from pyarrow import types

from mrjob_lelb._io import tagged
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.arrays import (
    Array,
    Coded,
    bytes_of,
    coded,
    concatenated,
    counting,
    decoded,
    firsts_of_runs,
    ranges_of,
    unchunked,
    with_line_ends,
)
from mrjob_lelb._io.arrow.text import texts
from mrjob_lelb._io.splits import Batch
from mrjob_lelb._io.writing.rows import Piece
from mrjob_lelb._tables import arrow_numbers
from mrjob_lelb._tables.arrow_rows import (
    ArrowRows,
    ColumnReader,
    all_escaped,
    end_to_end,
    key_bytes,
    key_texts,
    texts_in_keys,
    type_in,
    without_minus_zero,
)
from mrjob_lelb._tables.group import stdlib
from mrjob_lelb._tables.group.grouping import Aggregate, Grouping, Input, folded, mean, rank_of
from mrjob_lelb._tables.group.partial import Partial, ValueFiles, results
from mrjob_lelb._tables.keys import KEY_END, texts_in
from mrjob_lelb._tables.numbers import parsed, spelled
from mrjob_lelb._tables.rows import Rows

NAME = "arrow"
_CELL_BYTES = 40  # beside its key: its count, and its share of an index or of a sort
_BATCHES_UNCODED = 15  # after one whose values hardly repeated


class Cells(stdlib.Cells):
    """As the plain ones."""

    def __init__(self, grouping: Grouping) -> None:
        super().__init__(grouping)
        self._reader = ColumnReader(grouping.table, self.fields.wanted)
        self.fields = self._reader.fields
        #: What is kept of each input: whether it is there, its exact number, or the end of a cell's key.
        self._uses = list(
            dict.fromkeys(
                [
                    *(("present" if fold == "count" else "exact", each) for fold, each in grouping.folds),
                    *(("value", each) for each in grouping.slots),
                ]
            )
        )
        self._uncoded: Counter[int] = Counter()
        kinds = [type_in(grouping.table, number) for number in grouping.keys]
        #: How many of the keys' own columns travel. Texts need not, since the key's bytes hold them.
        self._carried = (
            0 if all(kind == pa.binary() or schemas.is_string(kind) for kind in kinds) else len(kinds)
        )
        first_use = 1 + self._carried
        self._read_class = _with_exact(
            [at for at, (use, _) in enumerate(self._uses, first_use) if use == "exact"]
        )
        self.batch_class = _with_exact(
            [at for at, (fold, _) in enumerate(grouping.folds, 2) if fold != "count"]
        )

    def read(self, batch: Batch) -> Any:
        grouping = self._grouping
        columns, count = self._reader.read(batch)
        keys = columns[: len(grouping.keys)]
        if len(keys) == 1:
            values, places = self._coded(0, keys[0])
            groups = _with_places(key_bytes([values], 0), places)
        else:
            groups = (
                key_bytes(keys, count)
                if keys
                else _with_places(key_bytes([], 1), pa.repeat(pa.scalar(0, pa.int32()), count))
            )
        made: dict[tuple[str, Input], Array] = {}
        for place, source in enumerate(grouping.inputs, len(keys)):
            made.update(self._used(source, place, columns[place]))
        return self._read_class(
            [
                groups,
                *(without_minus_zero(decoded(key)) for key in keys[: self._carried]),
                *map(made.get, self._uses),
            ]
        )

    def row_with(self, batch: Batch, field: int, text: bytes) -> int:
        if not self._grouping.table.schema:
            return super().row_with(batch, field, text)
        return int(
            pc.index(texts(ColumnReader(self._grouping.table, [field]).read(batch)[0][0]), text).as_py()
        )

    def weight(self, rows: Any) -> int:
        parts = [_coded_as_it_is(column).values for column in rows.columns]
        key, *others = [values.nbytes / max(len(values), 1) for values in parts]
        return int(len(rows) * ((key + _CELL_BYTES) * (1 + len(self._grouping.slots)) + sum(others)))

    def cell_count(self, rows: Any) -> int:
        ends = (_coded_as_it_is(self._use(rows, "value", each)) for each in self._grouping.slots)
        return len(rows) + sum(int(end.spread(pc.not_equal(end.values, b"")).true_count) for end in ends)

    def cells(self, rows: Any, reduce: bool, summarise: bool = False) -> Any:
        grouping = self._grouping
        states = [
            self._use(rows, "present" if fold == "count" else "exact", each) for fold, each in grouping.folds
        ]
        keys = rows.columns[1 : 1 + self._carried]
        groups = coded(rows.columns[0]) if reduce else Coded(decoded(rows.columns[0]))
        if reduce or summarise:
            owners = groups if reduce else coded(rows.columns[0])
            numbers, *merged = self._merged(owners.places, None, states, keys)
            summaries = [owners.values.take(numbers), *merged]
        else:
            counts = [state.cast(pa.int64()) if state.type == pa.bool_() else state for state in states]
            summaries = [groups.values, _ones(len(rows)), *counts, *keys]
        cells = [summaries]
        for source in grouping.slots:
            values, counts = _value_cells(groups, self._use(rows, "value", source))
            cells.append([values, counts, *(pa.nulls(len(values), column.type) for column in summaries[2:])])
        return self.batch_class.joined(list(map(self.batch_class, cells)))

    def of_no_rows(self) -> Any:
        nulls = [pa.nulls(1, pa.int64())] * len(self._grouping.folds)
        return self.batch_class([pa.array([KEY_END]), pa.array([0]), *nulls])

    def reduced(self, cells: Any) -> Any:
        cells = cells.sorted()
        is_first = firsts_of_runs(cells.columns[0])
        if is_first.true_count == len(cells):
            return cells
        key, counts, *others = cells.columns
        if not others:  # counts alone are differences of their running sum
            ends = pc.cumulative_sum(counts).filter(pa.concat_arrays([is_first[1:], pa.array([True])]))
            return self.batch_class(
                [key.filter(is_first), pc.subtract(ends, pa.concat_arrays([pa.array([0]), ends[:-1]]))]
            )
        folds = len(self._grouping.folds)
        numbers, *merged = self._merged(
            pc.cumulative_sum(is_first.cast(pa.int32())), counts, others[:folds], others[folds:]
        )
        order = pc.array_sort_indices(numbers)
        return self.batch_class([key.filter(is_first), *(column.take(order) for column in merged)])

    def total(self, cells: Any) -> int:
        return int(pc.sum(cells.columns[1]).as_py())

    def largest_groups(self, cells: Any, count: int) -> list[tuple[int, bytes]]:
        summaries = ArrowRows(cells.columns[:2]).where(pc.ends_with(cells.columns[0], KEY_END))
        largest = (
            summaries.taken(pc.top_k_unstable(summaries.columns[1], count)) if len(summaries) else summaries
        )
        return list(zip(largest.columns[1].to_pylist(), largest.keys()))

    def finished(self, cells: Any, top: int | None) -> Piece:
        grouping = self._grouping
        is_summary = pc.ends_with(cells.columns[0], KEY_END)
        groups, rows, *others = cells.where(is_summary).columns
        states = iter(others)
        numbers = [
            self._results(
                each, [next(states) for _ in each.folds] if each.input else [rows], cells, is_summary
            )
            for each in grouping.aggregates
        ]
        columns = [groups, *states, *numbers]
        if top is not None:
            table = pa.table({"first": arrow_numbers.sortable(numbers[0]), "group": groups})
            best = pc.select_k_unstable(
                table, min(top, len(table)), [("first", "descending"), ("group", "ascending")]
            )
            columns = [column.take(best) for column in columns]
        return self._written(columns[0], columns[1 : -len(numbers)], columns[-len(numbers) :], top)

    def finished_group(self, whole: Partial, files: ValueFiles, top: int | None) -> Piece:
        if not self._grouping.result_schema:
            return super().finished_group(whole, files, top)
        keys = ArrowRows.decode(whole.keys[0]).columns if whole.keys else []
        numbers = [pa.array([number], pa.binary()) for number in results(self._grouping, whole, files)]
        return self._written(pa.array([whole.group]), keys, numbers, top)

    def _summary(self, cell: Any) -> tuple[Sequence[bytes], Sequence[bytes]]:
        keys_start = 2 + len(self._grouping.folds)
        keys = cell.columns[keys_start:]
        states = [arrow_numbers.as_text(column)[0].as_py() for column in cell.columns[1:keys_start]]
        if self._grouping.result_schema:
            return [ArrowRows(keys).encode()] if keys else [], states
        if self._grouping.table.is_json:
            return [key.storage[0].as_py() or tagged.NULL for key in keys], states
        return [tagged.TEXT + text for text in texts_in(cell.key_at(0))[: len(self._grouping.keys)]], states

    def _run(self, cells: Any) -> tuple[bytes, bytes]:
        counts = cells.columns[1]
        return bytes(bytes_of(with_line_ends(cells.columns[0]))), bytes(
            counts.buffers()[1][8 * counts.offset :][: 8 * len(counts)]
        )

    def _use(self, rows: Any, use: str, source: Input) -> Array:
        return rows.columns[1 + self._carried + self._uses.index((use, source))]

    def _coded(self, place: int, column: Array) -> Coded:
        """With a dictionary, unless the column's values have lately been too many for that to pay."""
        self._uncoded[place] -= 1
        if self._uncoded[place] >= 0:
            return Coded(decoded(column))
        found = coded(column)
        self._uncoded[place] = _BATCHES_UNCODED * (len(found.values) > 0.7 * len(column))
        return found

    def _used(self, source: Input, place: int, column: Array) -> dict[tuple[str, Input], Array]:
        """What the aggregates need of one input, by its use."""
        grouping, uses = self._grouping, [use for use, each in self._uses if each == source]
        made = {}
        exact = arrow_numbers.exact_of_typed(column) if source.is_number else None
        if exact is not None:
            made = {"present": exact.is_valid(), "exact": exact}
            grouping.numbers_in.update([source.field] * (exact.null_count < len(exact)))
        if exact is None or "value" in uses:
            found = self._coded(place, column if exact is None else exact)
            values, is_present = self._values(source, found.values, is_exact=exact is not None)
            made.setdefault("present", found.spread(is_present))
            if "exact" in uses and exact is None:
                made["exact"] = found.spread(arrow_numbers.exact_of_spelled(values))
            if "value" in uses:
                values = arrow_numbers.sortable(values) if source.is_number else all_escaped(values)
                ends = concatenated(grouping.slots[source], values)
                made["value"] = _with_places(
                    ends if is_present.false_count == 0 else pc.if_else(is_present, ends, b""), found.places
                )
        return {(use, source): made[use] for use in uses}

    def _values(self, source: Input, column: Array, is_exact: bool) -> tuple[Array, Array]:
        """Each value's spelled number or its text, and whether it counts. In text, an empty field is null."""
        grouping = self._grouping
        if not source.is_number:
            values = key_texts(column)
            return values.fill_null(b""), values.is_valid() if grouping.table.typed else pc.not_equal(
                values, b""
            )
        if is_exact:
            values = arrow_numbers.as_text(column)
        elif types.is_floating(column.type):
            values = arrow_numbers.spelled(texts(column).fill_null(b""), _of_float)
        else:
            slowly = partial(grouping.number, source.field)
            values = arrow_numbers.spelled(texts(column).fill_null(b""), slowly, grouping.table.decimal_mark)
        is_present = pc.not_equal(values, b"")
        grouping.numbers_in.update([source.field] * bool(is_present.true_count))
        return values, is_present

    def _merged(
        self, numbers: Array, counts: Array | None, states: Sequence[Array], keys: Sequence[Array]
    ) -> list[Array]:
        """Rows that have one number become one: that number, the count, the states and the keys."""
        folds = [fold for fold, _ in self._grouping.folds]
        steps: list[tuple[Array | None, str]] = [(counts, "count_all" if counts is None else "sum")]
        for fold, state in zip(folds, states):
            state = arrow_numbers.summable(state) if fold == "sum" else state
            steps.append((state, "sum" if fold == "count" else "list" if state.type == pa.binary() else fold))
        if self._grouping.table.is_json:
            steps += [(key.storage, "max") for key in keys]
        elif keys:
            steps.append((counting(len(numbers)), "min"))
        columns = {str(place): column for place, (column, _) in enumerate(steps) if column is not None}
        asked = [
            (str(place) if str(place) in columns else (), function)
            for place, (_, function) in enumerate(steps)
        ]
        found = (
            pa.table({"number": numbers, **columns}).group_by("number", use_threads=False).aggregate(asked)
        )
        number, count, *others = map(unchunked, found.columns)
        states, kept = list(map(_as_state, folds, others)), others[len(folds) :]
        if self._grouping.table.is_json:
            return [
                number,
                count,
                *states,
                *(pa.ExtensionArray.from_storage(schemas.TAGGED, key) for key in kept),
            ]
        return [number, count, *states, *(key.take(kept[0]) for key in keys)]

    def _results(self, aggregate: Aggregate, states: Sequence[Array], cells: Any, is_summary: Array) -> Array:
        """`partial.results` for one aggregate of all groups."""
        if len(states) > 1:
            return arrow_numbers.means(states[0].fill_null(0), arrow_numbers.as_text(states[1]), mean)
        if aggregate.input is None or states:
            return arrow_numbers.as_text(
                states[0].fill_null(0) if aggregate.function == "count" else states[0]
            )
        # With a running count of the slot's values, a group's own are the difference between its two ends.
        keys, marker = cells.columns[0], KEY_END + self._grouping.slots[aggregate.input]
        in_slot = pc.match_substring(keys, marker).cast(pa.int64())
        running = pc.cumulative_sum(
            in_slot if aggregate.share is None else pc.multiply(in_slot, cells.columns[1])
        )
        before = running.filter(is_summary)
        totals = pc.subtract(pa.concat_arrays([before[1:], running[-1:]]), before)
        if aggregate.share is None:
            return arrow_numbers.as_text(totals)
        numerator, denominator = aggregate.share.as_integer_ratio()
        below = pc.divide(
            pc.max_element_wise(pc.subtract(pc.multiply_checked(totals, numerator), 1), 0), denominator
        )
        places = pc.if_else(pc.equal(totals, 0), None, ranges_of(pc.add(before, below), running))
        return arrow_numbers.from_sortable(
            pc.list_element(pc.split_pattern(keys.take(places), marker), 1).fill_null(b"")
        )

    def _written(
        self, groups: Array, keys: Sequence[Array], numbers: Sequence[Array], top: int | None
    ) -> Piece:
        grouping = self._grouping
        keys = keys or texts_in_keys(groups, len(grouping.keys))
        ranks = [] if top is None else list(map(rank_of, groups.to_pylist(), numbers[0].to_pylist()))
        if grouping.result_schema:
            kinds = schemas.loaded(grouping.result_schema).types[len(keys) :]
            columns = [*keys, *map(_typed_result, numbers, kinds)]
            return (
                ArrowRows(columns).as_piece()
                if top is None
                else ArrowRows([pa.array(ranks, pa.binary()), *columns])
            )
        style = grouping.style
        columns = [*keys, *map(self._result_in_text, numbers)]
        fields = [
            piece
            for at, column in enumerate(columns)
            for piece in (style.separator, style.field_array(at, column))
        ]
        if top is None:
            return bytes(bytes_of(concatenated(style.opening, *fields[1:], style.closing + b"\n")))
        lines = concatenated(pa.array(ranks, pa.binary()), b"\t" + style.opening, *fields[1:], style.closing)
        return Rows.of_keys(lines.to_pylist())

    def _result_in_text(self, numbers: Array) -> Array:
        if self._grouping.table.is_json:
            tags = pc.if_else(pc.match_substring_regex(numbers, "[0-9]"), tagged.LITERAL, tagged.TEXT)
            return pa.ExtensionArray.from_storage(schemas.TAGGED, concatenated(tags, _or_null(numbers)))
        return pc.replace_substring(numbers, ".", ",") if self._grouping.writes_commas else numbers


def _with_exact(places: Sequence[int]) -> Any:
    """The class of batches whose columns at these places are exact numbers."""

    class WithExact(ArrowRows):
        """Two batches may hold such a column in different types."""

        @staticmethod
        def end_to_end(place: int, arrays: Sequence[Array]) -> Array:
            return arrow_numbers.end_to_end(arrays) if place in places else end_to_end(arrays)

    return WithExact


def _with_places(values: Array, places: Array | None) -> Array:
    return values if places is None else pa.DictionaryArray.from_arrays(places, values, safe=False)


def _coded_as_it_is(column: Array) -> Coded:
    return Coded(column.dictionary, column.indices) if types.is_dictionary(column.type) else Coded(column)


def _ones(count: int) -> Array:
    return pa.repeat(pa.scalar(1, pa.int64()), count)


def _or_null(numbers: Array) -> Array:
    return arrow_numbers.or_null(numbers).view(pa.binary())


def _of_float(text: bytes) -> bytes:
    return b"" if text == b"nan" else spelled(parsed(text))


def _value_cells(groups: Coded, ends: Array) -> tuple[Array, Array]:
    """Their keys and counts. Where groups are numbered, a group and a value are counted as one integer."""
    if groups.places is None:
        owners, ends, counts = groups.values, decoded(ends), _ones(len(ends))
    else:
        values, places = coded(ends)
        step = pa.scalar(
            len(values), pa.int32() if len(values) * len(groups.values) < 1 << 31 else pa.int64()
        )
        pairs, counts = pc.value_counts(pc.add(pc.multiply(groups.places, step), places)).flatten()
        numbers = pc.divide(pairs, step)
        owners, ends = (
            groups.values.take(numbers),
            values.take(pc.subtract(pairs, pc.multiply(numbers, step))),
        )
    cells = ArrowRows([concatenated(owners, ends), counts]).where(pc.not_equal(ends, b""))
    return cells.columns[0], cells.columns[1]


def _as_state(fold: str, column: Array) -> Array:
    """From what Arrow's aggregation gave. Numbers that are too long for it were listed for Python."""
    if types.is_list(column.type):
        return pa.array([folded(fold, some) or None for some in column.to_pylist()], pa.binary())
    return column.cast(pa.int64()) if fold == "count" else column


def _typed_result(numbers: Array, kind: Any) -> Array:
    """A number stays its exact digits until a writer needs its type. Dates and booleans get theirs now."""
    if not (types.is_temporal(kind) or types.is_boolean(kind)):
        return _or_null(numbers)
    stored = arrow_numbers.or_null(numbers).cast(pa.int32() if kind.bit_width <= 32 else pa.int64())
    return stored.cast(kind) if types.is_boolean(kind) else stored.view(kind)
