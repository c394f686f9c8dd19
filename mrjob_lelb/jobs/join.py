"""Join."""

from __future__ import annotations

import os
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, Iterable, Iterator, List

from mrjob_lelb._api.definitions import Definition
from mrjob_lelb._kinds.join.joining import ALONE, LEFT, PAIRING, RIGHT, SIDES, Joining
from mrjob_lelb._kinds.join.kind import JoinKind
from mrjob_lelb._kinds.keyed.keys import fields_of, key_of

# isort: split
from mrjob.compat import jobconf_from_env
from mrjob.protocol import BytesValueProtocol, StandardJSONProtocol
from mrjob.step import MRStep

__all__ = ["Join"]

_INPUTS = ("lelb.join.left", "lelb.join.right")
_Row = List[Any]  # a side and a line, or in the second step: a key, and the line of each side or None


class Join(Definition):
    """Pairs the lines of each key, and then writes them. Between tasks, bytes are hexadecimal.

    Short rows are filled up to the widest of their table. Record by record nothing knows that width before
    all are read, so the second step has one reducer, at which the widths arrive first.
    """

    INPUT_PROTOCOL = OUTPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = StandardJSONProtocol
    SORT_VALUES = True
    _KIND = JoinKind

    def jobconf(self) -> dict[str, Any]:
        """A mapper tells its side from the name of its file."""
        names = [os.path.basename(path.rstrip("/")) for path in self.options.args]
        return {**super().jobconf(), **dict(zip(_INPUTS, names))}

    def steps(self) -> list[Any]:
        pairing = MRStep(mapper_init=self.mapper_init, mapper=self.mapper, reducer=self.reducer)
        return [pairing, MRStep(reducer=self._write)]

    def mapper_init(self) -> None:
        kind = self._kind()
        if kind.header or kind.skip or not all(isinstance(key, int) for side in kind.fields for key in side):
            raise ValueError("--header, --skip and names of columns need one of mrjob-lelb's own runners")
        *_, directory, file = ["", *jobconf_from_env("mapreduce.map.input.file").split("/")]
        patterns = [jobconf_from_env(name, "") for name in _INPUTS]
        sides = [side for side in SIDES if fnmatchcase(file, patterns[side]) or directory == patterns[side]]
        if len(sides) != 1:
            raise ValueError(f"{file}: under a stock runner, LEFT and RIGHT must have different names")
        self._side, self._keys, self._table = sides[0], kind.fields[sides[0]], kind.plain_table()

    def mapper(self, _: None, line: bytes) -> Iterator[tuple[str, _Row]]:
        if line.rstrip(b"\r"):
            fields = dict(enumerate(self._table.fields(line), 1))
            yield key_of(fields.get(number, b"") for number in self._keys).hex(), [self._side, line.hex()]

    def reducer(self, key: str, rows: Iterable[_Row]) -> Iterator[tuple[None, _Row]]:
        kind = self._kind()
        table, nulls = kind.plain_table(), {b"", *map(os.fsencode, kind.null)}
        sides: list[list[str]] = [[], []]
        left, right = sides
        for side, line in rows:
            sides[side].append(line)
            yield None, ["a width", side, len(table.fields(bytes.fromhex(line)))]
        matched = bool(left and right) and nulls.isdisjoint(fields_of(bytes.fromhex(key), len(kind.keys)))
        if matched and kind.how in PAIRING:
            yield from ((None, ["row", key, one, other]) for one in left for other in right)
        if ALONE[kind.how][LEFT] == matched:
            yield from ((None, ["row", key, line, None]) for line in left)
        if ALONE[kind.how][RIGHT] == matched:
            yield from ((None, ["row", key, None, line]) for line in right)

    def _write(self, _: None, records: Iterable[_Row]) -> Iterator[tuple[None, bytes]]:
        widths = [max(keys) for keys in self._kind().fields]
        joining = None
        for what, *record in records:
            if what == "a width":
                side, width = record
                widths[side] = max(widths[side], width)
                continue
            joining = joining or self._joining(widths)
            key, left, right = (spelled and bytes.fromhex(spelled) for spelled in record)
            start = joining.left_text(left) if left else joining.no_left(key)
            end = joining.right_text(right) if right else joining.no_right
            yield None, joining.tables[LEFT].restored(start + end)

    def _joining(self, widths: list[int]) -> Joining:
        kind = self._kind()
        settings = {
            "tables": [replace(kind.plain_table(), width=width).to_json() for width in widths],
            "columns": [[[], ["text"] * width] for width in widths],
            "nulls": kind.nulls,
        }
        return Joining(kind.key_definition(kind.fields), settings)

    def _shuffle_key(self, key: str, value: _Row) -> bytes:
        return bytes.fromhex(key)


if __name__ == "__main__":
    Join.run()
