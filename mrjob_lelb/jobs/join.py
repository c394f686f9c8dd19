"""Join."""

from __future__ import annotations

import os
from fnmatch import fnmatchcase
from itertools import groupby
from typing import Any, Iterable, Iterator, List

from mrjob_lelb._api.table_definitions import DESCRIPTION, ROW, TableDefinition
from mrjob_lelb._core.errors import DataError
from mrjob_lelb._io.files import LocalFiles
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.tables.stdlib import Fields
from mrjob_lelb._tables.join.columns import Side, described, side_of
from mrjob_lelb._tables.join.joining import ALONE, LEFT, PAIRING, RIGHT, SIDES, Joining
from mrjob_lelb._tables.join.kind import JoinKind
from mrjob_lelb._tables.keyed.keys import fields_of, key_of
from mrjob_lelb._tables.keyed.result import Column

# isort: split
from mrjob.compat import jobconf_from_env
from mrjob.step import MRStep

__all__ = ["Join"]

_INPUTS = ("lelb.join.left", "lelb.join.right")
_Record = List[Any]


class Join(TableDefinition):
    """The first step pairs the lines of each key, and the second writes them."""

    _KIND = JoinKind

    def jobconf(self) -> dict[str, Any]:
        """A mapper tells its side from the name of its file."""
        names = [os.path.basename(path.rstrip("/")) for path in self.options.args]
        return {**super().jobconf(), **dict(zip(_INPUTS, names))}

    def steps(self) -> list[Any]:
        return [MRStep(mapper_raw=self._map_file, reducer=self.reducer), MRStep(reducer=self._write)]

    def _map_file(self, path: str, uri: str) -> Iterator[tuple[str, _Record]]:
        *_, directory, name = ["", *uri.split("/")]
        patterns = [jobconf_from_env(setting, "") for setting in _INPUTS]
        sides = [side for side in SIDES if fnmatchcase(name, patterns[side]) or directory == patterns[side]]
        if len(sides) != 1:
            raise DataError(f"{uri}: under a stock runner, LEFT and RIGHT must have different names")
        (self._side,) = sides
        asked = self._kind().fields[self._side]
        prepared = self._prepared(path, uri, asked)
        table, keys, columns = side_of(prepared, asked, LocalFiles())
        self._keys = Fields(table, keys)
        plain = [column[:2] for column in columns]
        yield DESCRIPTION, [self._side, prepared.table.width, {**table.to_json(), "schema": ""}, keys, plain]
        for line in self._lines(prepared):
            yield from self.mapper(None, line)

    def mapper(self, _: None, line: bytes) -> Iterator[tuple[str, _Record]]:
        yield key_of(column[0] for column in self._keys.lists(line + b"\n")).hex(), [self._side, line.hex()]

    def reducer(self, key: str, records: Iterable[_Record]) -> Iterator[tuple[None, _Record]]:
        if key == DESCRIPTION:
            by_side = groupby(records, lambda record: record[0])
            yield None, [DESCRIPTION, *(max(own, key=lambda record: record[1])[2:] for _, own in by_side)]
            return
        kind = self._kind()
        lines: list[list[str]] = [[], []]
        for side, line in records:
            lines[side].append(line)
        nulls = {b"", *map(os.fsencode, kind.null)}
        matched = all(lines) and nulls.isdisjoint(fields_of(bytes.fromhex(key), len(kind.keys)))
        if matched and kind.how in PAIRING:
            yield from ((None, [ROW, key, left, right]) for left in lines[LEFT] for right in lines[RIGHT])
        if ALONE[kind.how][LEFT] == matched:
            yield from ((None, [ROW, key, left, None]) for left in lines[LEFT])
        if ALONE[kind.how][RIGHT] == matched:
            yield from ((None, [ROW, key, None, right]) for right in lines[RIGHT])

    def _write(self, _: None, records: Iterable[_Record]) -> Iterator[tuple[None, bytes]]:
        remaining = iter(records)
        sides = [
            Side(Table.from_json(table), keys, [Column(*column) for column in columns])
            for table, keys, columns in next(remaining)[1:]
        ]
        key, settings, header = described(self._kind(), *sides)[:3]
        joining = Joining(key, settings)
        if header:
            yield None, header[:-1]
        for _, spelled, left, right in remaining:
            start = (
                joining.no_left(bytes.fromhex(spelled))
                if left is None
                else joining.left_text(bytes.fromhex(left))
            )
            end = joining.no_right if right is None else joining.right_text(bytes.fromhex(right))
            yield None, joining.tables[LEFT].restored(start + end)

    def _shuffle_key(self, key: str, value: _Record) -> Any:
        return None if key == DESCRIPTION else bytes.fromhex(key)


if __name__ == "__main__":
    Join.run()
