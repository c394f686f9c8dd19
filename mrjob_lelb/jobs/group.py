"""Group."""

from __future__ import annotations

from collections import Counter, defaultdict
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any, Iterable, Iterator, List

from mrjob_lelb._api.table_definitions import DESCRIPTION, ROW, TableDefinition
from mrjob_lelb._core.errors import DataError
from mrjob_lelb._io.files import LocalFiles
from mrjob_lelb._io.tables.stdlib import Fields
from mrjob_lelb._tables.group.grouping import Grouping, Piece, input_of
from mrjob_lelb._tables.group.kind import GroupKind
from mrjob_lelb._tables.group.numbers import falling, parsed, sortable
from mrjob_lelb._tables.group.shelf import Shelf
from mrjob_lelb._tables.group.work import work_of
from mrjob_lelb._tables.keyed.keys import escaped, key_of

# isort: split
from mrjob.step import MRStep

__all__ = ["Group"]

_Cell = List[Any]  # [None, the fields of a summary], or [a slot and a value, how often it occurs]


class Group(TableDefinition):
    """The first step aggregates each group, and the second writes the groups in order."""

    _KIND = GroupKind

    def steps(self) -> list[Any]:
        grouping = MRStep(mapper_raw=self._map_file, combiner=self.combiner, reducer=self.reducer)
        return [grouping, MRStep(reducer=self._write)]

    def _map_file(self, path: str, uri: str) -> Iterator[tuple[str, Any]]:
        prepared = self._prepared(path, uri, self._kind().fields)
        work = work_of(self._kind(), prepared, LocalFiles())
        self._of_file = Grouping(work.key, work.settings)
        # Of several files, the first that has anything in it says how the result is written.
        yield DESCRIPTION, [not prepared.table.width, uri, work.key, work.settings, work.header.hex()]
        if not self.options.key:  # then there is one group, even of no rows
            yield key_of([]).hex(), self._summary_cell([each.create() for each in self._grouping.folded])
        for line in self._lines(prepared):
            yield from self.mapper(None, line)

    def mapper(self, _: None, line: bytes) -> Iterator[tuple[str, _Cell]]:
        grouping, kind = self._grouping, self._kind()
        numbers = [*self._of_file.keys, *(each.field for each in self._of_file.aggregates if each.field)]
        texts = [column[0] for column in Fields(self._of_file.table, numbers).lists(line + b"\n")]
        group, fields = key_of(texts[: len(kind.keys)]).hex(), dict(zip(kind.fields, texts))
        inputs = {
            (field, reads): self._of_file.number(field, fields[field])
            if reads == "numbers"
            else fields[field]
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

    def combiner(self, group: str, cells: Iterable[_Cell]) -> Iterator[tuple[str, _Cell]]:
        if group != DESCRIPTION:
            summary, counts = self._merged(cells)
            cells = [self._summary_cell(summary), *map(list, counts.items())]
        return ((group, cell) for cell in cells)

    def reducer(self, group: str, cells: Iterable[_Cell]) -> Iterator[tuple[None, list[Any]]]:
        if group == DESCRIPTION:
            descriptions = sorted(cells, key=lambda each: each[:2])
            tables = [each[3]["table"] for each in descriptions]
            if len({tuple(table["names"]) for table in tables if table["header"]}) > 1:
                raise DataError("the files' headers differ")
            yield None, [DESCRIPTION, *descriptions[0][2:]]
            return
        summary, counts = self._merged(cells)
        values: dict[bytes, Any] = defaultdict(lambda: ([], []))
        for spelled in sorted(counts):
            value = bytes.fromhex(spelled)
            values[value[:1]][0].append(value[1:])
            values[value[:1]][1].append(counts[spelled])
        states = self._grouping.states_of(Piece(bytes.fromhex(group), summary, values), Shelf())
        results = self._grouping.results(states, Shelf())
        rank = b"" if self.options.top is None else falling(results[0])
        yield None, [ROW, rank.hex(), group, [each.decode() for each in results]]

    def _write(self, _: None, records: Iterable[list[Any]]) -> Iterator[tuple[None, bytes]]:
        remaining = iter(records)
        _, key, settings, header = next(remaining)
        grouping = Grouping(key, settings)
        if header:
            yield None, bytes.fromhex(header)[:-1]
        for _, _, group, results in islice(remaining, self.options.top):
            line = grouping.line(bytes.fromhex(group), [each.encode() for each in results], ranked=False)
            yield None, grouping.table.restored(line)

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

    def _shuffle_key(self, key: str, value: _Cell) -> Any:
        return None if key == DESCRIPTION else bytes.fromhex(key + (value[0] or ""))

    @cached_property
    def _grouping(self) -> Grouping:
        """As far as the options tell, with the fields as they were named. That is enough to aggregate."""
        kind = self._kind()
        settings = {"table": kind.plain_table().to_json(), "names": [], "types": []}
        return Grouping(kind.key_definition(kind.fields), settings)


if __name__ == "__main__":
    Group.run()
