"""Join."""

from __future__ import annotations

import os
from fnmatch import fnmatchcase
from itertools import groupby
from typing import Any, Iterable, Iterator, List

from mrjob_lelb._api.table_definitions import DESCRIPTION, ROW, TableDefinition
from mrjob_lelb._core.errors import DataError
from mrjob_lelb._io.files import LocalFiles
from mrjob_lelb._io.splits import Batch, Chunk
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.tables.fields import Fields
from mrjob_lelb._io.tagged import LITERAL, text_of
from mrjob_lelb._tables.join.columns import Side, described, side_of
from mrjob_lelb._tables.join.joining import ALONE, LEFT, PAIRING, RIGHT, SIDES, Joining, by_value
from mrjob_lelb._tables.join.kind import JoinKind
from mrjob_lelb._tables.join.stdlib import Reader, Writer
from mrjob_lelb._tables.keys import key_of
from mrjob_lelb._tables.rows import Rows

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
        table, keys, types = side_of(prepared, asked, LocalFiles())
        self._keys = Fields(table, keys)
        # A mapper sees one side, so it cannot match two types by value. The last step refuses those.
        key_types = [str(prepared.arrow_field(key).type) for key in keys] if table.schema else []
        yield (
            DESCRIPTION,
            [self._side, prepared.table.width, {**table.to_json(), "schema": ""}, keys, types, key_types],
        )
        for line in self._lines(prepared):
            yield from self.mapper(None, line)

    def mapper(self, _: None, line: bytes) -> Iterator[tuple[str, _Record]]:
        values, table = [column[0] for column in self._keys.values(line + b"\n")], self._keys.table
        texts = [by_value(value[1:]) if value.startswith(LITERAL) else text_of(value) for value in values]
        nulls = {None, *map(os.fsencode, self.options.null), *[b""] * (not table.typed)}
        yield key_of(texts).hex(), [self._side, line.hex(), nulls.isdisjoint(texts)]

    def reducer(self, key: str, records: Iterable[_Record]) -> Iterator[tuple[None, _Record]]:
        if key == DESCRIPTION:
            by_side = groupby(records, lambda record: record[0])
            yield None, [DESCRIPTION, *(max(own, key=lambda record: record[1])[2:] for _, own in by_side)]
            return
        how, can_match = self.options.how, True
        lines: list[list[str]] = [[], []]
        for side, line, is_filled in records:
            lines[side].append(line)
            can_match &= is_filled
        matched = can_match and all(lines)
        if matched and how in PAIRING:
            yield from ((None, [ROW, key, left, right]) for left in lines[LEFT] for right in lines[RIGHT])
        if ALONE[how][LEFT] == matched:
            yield from ((None, [ROW, key, left, None]) for left in lines[LEFT])
        if ALONE[how][RIGHT] == matched:
            yield from ((None, [ROW, key, None, right]) for right in lines[RIGHT])

    def _write(self, _: None, records: Iterable[_Record]) -> Iterator[tuple[None, bytes]]:
        remaining = iter(records)
        descriptions = next(remaining)[1:]
        left_types, right_types = (description[3] for description in descriptions)
        for one, other in zip(left_types, right_types):
            if one != other and not ("string" in one + other or ("int" in one and "int" in other)):
                raise DataError(f"under a stock runner, a key of {one} cannot be joined with one of {other}")
        sides = [Side(Table.from_json(table), keys, types) for table, keys, types, _ in descriptions]
        key, settings, header, _layout = described(
            sides[LEFT], sides[RIGHT], self.options.how, self.options.null
        )
        joining = Joining(key, settings)
        rights = Reader(joining, RIGHT)
        if header:
            yield None, header[:-1]
        for _tag, _key, left, right in remaining:
            own = Rows([(b"", joining.left_text(bytes.fromhex(left)))]) if left is not None else None
            other = (
                None
                if right is None
                else Rows.joined(rights.read(Batch([Chunk(0, 0, bytes.fromhex(right) + b"\n")])))
            )
            yield None, joining.tables[LEFT].restored(Writer(joining).piece(own, other)[:-1])

    def _shuffle_key(self, key: str, value: _Record) -> Any:
        return None if key == DESCRIPTION else bytes.fromhex(key)


if __name__ == "__main__":
    Join.run()
