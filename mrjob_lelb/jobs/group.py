"""Group."""

from __future__ import annotations

from functools import cached_property
from itertools import islice
from typing import Any, Iterable, Iterator, List

from mrjob_lelb._api.table_definitions import DESCRIPTION, ROW, TableDefinition
from mrjob_lelb._core.errors import DataError
from mrjob_lelb._io.splits import Batch, Chunk
from mrjob_lelb._tables.group.grouping import Grouping, group_of
from mrjob_lelb._tables.group.kind import GroupKind
from mrjob_lelb._tables.group.partial import ValueFiles, results
from mrjob_lelb._tables.group.stdlib import Cells
from mrjob_lelb._tables.numbers import falling
from mrjob_lelb._tables.rows import Rows

# isort: split
from mrjob.step import MRStep

__all__ = ["Group"]

_Cell = List[Any]  # the fields of a cell, in hexadecimal


class Group(TableDefinition):
    """The first step aggregates each group, and the second writes the groups in order."""

    _KIND = GroupKind

    def steps(self) -> list[Any]:
        grouping = MRStep(mapper_raw=self._map_file, combiner=self.combiner, reducer=self.reducer)
        return [grouping, MRStep(reducer=self._write)]

    def _map_file(self, path: str, uri: str) -> Iterator[tuple[str, Any]]:
        kind = self._kind()
        prepared = self._prepared(path, uri, kind.fields)
        work, number_of = kind.work_on(prepared), dict(zip(kind.fields, prepared.fields))
        counted = [
            ["count", name]
            for name, number in number_of.items()
            if ["count", number] in work.settings["of_values"]
        ]
        grouping = Grouping(kind.key_definition(kind.fields), {**work.settings, "of_values": counted})
        for each in grouping.inputs if prepared.table.schema else ():
            own = prepared.arrow_field(number_of[each.field])
            if each.is_number and str(own.type).startswith(("date", "time", "bool")):
                raise DataError(
                    f"{uri}: under a stock runner, {own.name!r} cannot be aggregated: it is {own.type}"
                )
        self._of_file = Cells(
            grouping,
            [number_of[name] for name in (*grouping.keys, *(each.field for each in grouping.inputs))],
        )
        # Of several files, the first that has anything in it says how the result is written.
        yield DESCRIPTION, [not prepared.table.width, uri, work.key, work.settings, work.header.hex()]
        if not self.options.key:  # then there is one group, even of no rows
            yield from _records(self._of_file.of_no_rows())
        for line in self._lines(prepared):
            yield from self.mapper(None, line)

    def mapper(self, _: None, line: bytes) -> Iterator[tuple[str, _Cell]]:
        row = self._of_file.read(Batch([Chunk(0, 0, line + b"\n")]))
        return _records(self._of_file.cells(row, reduce=False))

    def combiner(self, group: str, cells: Iterable[_Cell]) -> Iterator[tuple[str, _Cell]]:
        return ((group, cell) for cell in cells) if group == DESCRIPTION else _records(self._reduced(cells))

    def reducer(self, group: str, cells: Iterable[_Cell]) -> Iterator[tuple[None, list[Any]]]:
        if group == DESCRIPTION:
            descriptions = sorted(cells, key=lambda each: each[:2])
            tables = [each[3]["table"] for each in descriptions]
            if len({tuple(table["names"]) for table in tables if table["header"]}) > 1:
                raise DataError("the files' headers differ")
            yield None, [DESCRIPTION, *descriptions[0][2:]]
            return
        whole = Cells(self._grouping).partial(self._reduced(cells), ValueFiles())
        numbers = results(self._grouping, whole, ValueFiles())
        rank = b"" if self.options.top is None else falling(numbers[0])
        yield (
            None,
            [
                ROW,
                rank.hex(),
                group,
                [each.hex() for each in whole.keys],
                [each.decode() for each in numbers],
            ],
        )

    def _write(self, _: None, records: Iterable[list[Any]]) -> Iterator[tuple[None, bytes]]:
        remaining = iter(records)
        _, key, settings, header = next(remaining)
        grouping = Grouping(key, settings)
        if header:
            yield None, bytes.fromhex(header)[:-1]
        for *_sorted_by, keys, numbers in islice(remaining, self.options.top):
            line = grouping.line(list(map(bytes.fromhex, keys)), [each.encode() for each in numbers])
            yield None, grouping.table.restored(line)

    def _reduced(self, cells: Iterable[_Cell]) -> Rows:
        return Cells(self._grouping).reduced(Rows([tuple(map(bytes.fromhex, cell)) for cell in cells]))

    def _shuffle_key(self, key: str, value: _Cell) -> Any:
        return None if key == DESCRIPTION else bytes.fromhex(value[0])

    @cached_property
    def _grouping(self) -> Grouping:
        """As far as the options tell, with the fields as they were named. That is enough to aggregate."""
        kind = self._kind()
        settings = {"table": kind.plain_table().to_json(), "names": [], "of_values": []}
        return Grouping(kind.key_definition(kind.fields), settings)


def _records(cells: Rows) -> Iterator[tuple[str, _Cell]]:
    return ((group_of(cell[0]).hex(), [field.hex() for field in cell]) for cell in cells.rows)


if __name__ == "__main__":
    Group.run()
