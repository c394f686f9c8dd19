"""Group."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from decimal import Decimal
from functools import cached_property
from typing import Any, Iterable, Iterator, List

from mrjob_lelb._api.definitions import Definition
from mrjob_lelb._kinds.group.grouping import Grouping, Piece, input_of
from mrjob_lelb._kinds.group.kind import GroupKind
from mrjob_lelb._kinds.group.numbers import parsed, sortable
from mrjob_lelb._kinds.group.shelf import Shelf
from mrjob_lelb._kinds.keyed.blank import without_blank_lines
from mrjob_lelb._kinds.keyed.keys import escaped, key_of

# isort: split
from mrjob.protocol import BytesValueProtocol, StandardJSONProtocol
from mrjob.step import MRStep

__all__ = ["Group"]

_Cell = List[Any]  # [None, the fields of a summary], or [a slot and a value, how often it occurs]


class Group(Definition):
    """Prints a group's keys and aggregates. Between tasks, bytes are hexadecimal, which JSON can carry."""

    INPUT_PROTOCOL = OUTPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = StandardJSONProtocol
    _KIND = GroupKind

    def steps(self) -> list[Any]:
        grouping = {"mapper": self.mapper, "mapper_final": self.mapper_final, "combiner": self.combiner}
        if self.options.top is None:
            return [MRStep(**grouping, reducer=self.reducer)]
        return [MRStep(**grouping, reducer=self._row_to_rank), MRStep(reducer=self._highest)]

    def mapper(self, _: None, line: bytes) -> Iterator[tuple[str, _Cell]]:
        grouping = self._grouping
        if not without_blank_lines(grouping.table, line + b"\n"):
            return
        self._saw_a_row = True
        fields = defaultdict(bytes, enumerate(grouping.table.fields(line), 1))
        group = key_of(fields[number] for number in grouping.keys).hex()
        inputs = {
            (field, reads): grouping.number(field, fields[field]) if reads == "numbers" else fields[field]
            for field, reads in grouping.inputs
        }
        summary = []
        for each in grouping.folded:
            number = Decimal(1) if each.reads == "rows" else parsed(inputs[input_of(each)])
            summary.append(each.create() if number is None else each.add(each.create(), number, 1))
        yield group, self._summary_cell(summary)
        for (field, reads), slot in grouping.slots.items():
            value = sortable(inputs[field, reads]) if reads == "numbers" else escaped(inputs[field, reads])
            if value:
                yield group, [(slot + value).hex(), 1]

    def mapper_final(self) -> Iterator[tuple[str, _Cell]]:
        """With no key there is one group, even of no rows."""
        if not self._grouping.keys and not hasattr(self, "_saw_a_row"):
            yield key_of([]).hex(), self._summary_cell([each.create() for each in self._grouping.folded])

    def combiner(self, group: str, cells: Iterable[_Cell]) -> Iterator[tuple[str, _Cell]]:
        summary, counts = self._merged(cells)
        yield group, self._summary_cell(summary)
        yield from ((group, [value, count]) for value, count in counts.items())

    def reducer(self, group: str, cells: Iterable[_Cell]) -> Iterator[tuple[None, bytes]]:
        yield None, self._line(group, cells, ranked=False)

    def _row_to_rank(self, group: str, cells: Iterable[_Cell]) -> Iterator[tuple[None, str]]:
        yield None, self._line(group, cells, ranked=True).hex()

    def _highest(self, _: None, lines: Iterable[str]) -> Iterator[tuple[None, bytes]]:
        for line in heapq.nsmallest(self.options.top, lines):
            yield None, bytes.fromhex(line).partition(b"\t")[2]

    def _line(self, group: str, cells: Iterable[_Cell], ranked: bool) -> bytes:
        grouping, shelf = self._grouping, Shelf()
        summary, counts = self._merged(cells)
        values: dict[bytes, Any] = defaultdict(lambda: ([], []))
        for spelled in sorted(counts):
            value = bytes.fromhex(spelled)
            values[value[:1]][0].append(value[1:])
            values[value[:1]][1].append(counts[spelled])
        piece = Piece(bytes.fromhex(group), summary, values)
        line = grouping.line(piece.group, grouping.results(grouping.states_of(piece, shelf), shelf), ranked)
        return grouping.table.restored(line)

    def _merged(self, cells: Iterable[_Cell]) -> tuple[list[Any], Counter[str]]:
        folded = self._grouping.folded
        summary = [each.create() for each in folded]
        counts: Counter[str] = Counter()
        for value, held in cells:
            if value is None:
                more = self._grouping.summary_of([field.encode() for field in held])
                summary = [each.merge(one, other) for each, one, other in zip(folded, summary, more)]
            else:
                counts[value] += held
        return summary, counts

    def _summary_cell(self, summary: list[Any]) -> _Cell:
        return [None, [field.decode() for field in self._grouping.summary_fields(summary)]]

    def _shuffle_key(self, key: str, value: _Cell) -> bytes:
        return bytes.fromhex(key + (value[0] or ""))

    @cached_property
    def _grouping(self) -> Grouping:
        kind = self._kind()
        if kind.header or kind.skip or not all(isinstance(field, int) for field in kind.fields):
            raise ValueError("--header, --skip and names of columns need one of mrjob-lelb's own runners")
        settings = {"table": kind.plain_table().to_json(), "names": [], "types": []}
        return Grouping(kind.key_definition(kind.fields), settings)


if __name__ == "__main__":
    Group.run()
