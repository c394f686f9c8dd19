"""Rows and their index with the standard library. A block is lines: all the keys, then all the texts."""

from __future__ import annotations

from collections import defaultdict
from itertools import chain, compress, islice, repeat
from typing import Iterable, Iterator, Sequence

from mrjob_lelb._core.plan import Plan
from mrjob_lelb._io.tables.stdlib import Fields
from mrjob_lelb._tables.join.joining import LEFT, PYTHON_ROW_BYTES, Joining
from mrjob_lelb._tables.keyed.blank import without_blank_lines
from mrjob_lelb._tables.keyed.keys import keys_of

NAME = "stdlib"


class Rows:
    """Keys, each with its text."""

    def __init__(self, keys: list[bytes], texts: list[bytes]) -> None:
        self.keys = keys
        self.texts = texts

    @classmethod
    def of(cls, keys: list[bytes], texts: list[bytes]) -> Rows:
        return cls(keys, texts)

    @classmethod
    def decode(cls, payload: bytes, start: int = 0) -> Rows:
        lines = payload[start:-1].split(b"\n")
        return cls(lines[: len(lines) // 2], lines[len(lines) // 2 :])

    @classmethod
    def joined(cls, tables: Sequence[Rows]) -> Rows:
        return cls(
            list(chain(*(each.keys for each in tables))), list(chain(*(each.texts for each in tables)))
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, some: slice) -> Rows:
        return Rows(self.keys[some], self.texts[some])

    @property
    def size(self) -> int:
        return sum(map(len, self.keys)) + sum(map(len, self.texts)) + PYTHON_ROW_BYTES * len(self)

    def encode(self) -> bytes:
        return b"\n".join([*self.keys, *self.texts, b""])

    def lists(self) -> tuple[list[bytes], list[bytes]]:
        return self.keys, self.texts

    def count(self, key: bytes) -> int:
        return self.keys.count(key)

    def where(self, kept: Sequence[bool]) -> Rows:
        return Rows(list(compress(self.keys, kept)), list(compress(self.texts, kept)))

    def sorted_up_to(self, last: bytes | None) -> Rows:
        """By key and text, and without the keys above `last`."""
        rows = sorted(row for row in zip(self.keys, self.texts) if last is None or row[0] <= last)
        return Rows([key for key, _ in rows], [text for _, text in rows])

    def without_left(self, joining: Joining) -> Rows:
        """For each of these right rows, the left one that stands in where there is none."""
        return Rows(self.keys, list(map(joining.no_left, self.keys)))

    def lines(self, right: Rows | bytes) -> bytes:
        """The result's rows, with these on the left."""
        ends = repeat(right) if isinstance(right, bytes) else right.texts
        return b"".join(chain.from_iterable(zip(self.texts, ends, repeat(b"\n"))))


class Reader:
    """Reads the batches of one side."""

    def __init__(self, joining: Joining, side: int) -> None:
        self._joining = joining
        self._table = joining.tables[side]
        self._text_of = joining.left_text if side == LEFT else joining.right_text
        self._is_left = side == LEFT
        self.fields = Fields(self._table, joining.keys[side])

    def read(self, data: bytes) -> tuple[Rows, Rows]:
        """The rows that can match, and those with a null in their key."""
        data = without_blank_lines(self._table, data)
        columns = self.fields.lists(data)
        rows = Rows(keys_of(columns, 0), self.texts(data))
        nulls = self._joining.nulls
        if all(map(nulls.isdisjoint, columns)):
            return rows, rows[:0]
        can_match = list(map(nulls.isdisjoint, zip(*columns)))
        return rows.where(can_match), rows.where([not each for each in can_match])

    def texts(self, data: bytes) -> list[bytes]:
        lines, table = data.split(b"\n")[:-1], self._table
        if (
            not self._is_left
            or table.format == "jsonl"
            or b"\r" in data
            or not self.fields.splits_plainly(data)
        ):
            return list(map(self._text_of, lines))
        separator, separators = table.separator, table.width - 1
        return [line if line.count(separator) == separators else self._text_of(line) for line in lines]


class Router:
    """Cuts rows by the units of a plan."""

    def __init__(self, plan: Plan) -> None:
        self._unit_of = plan.unit_of

    def by_unit(self, rows: Rows) -> Iterable[tuple[int, Rows]]:
        unit_of = {key: self._unit_of(key) for key in set(rows.keys)}
        units: dict[int, Rows] = defaultdict(lambda: Rows([], []))
        for key, text in zip(rows.keys, rows.texts):
            own = units[unit_of[key]]
            own.keys.append(key)
            own.texts.append(text)
        return units.items()


class Index:
    """The rows of one side by key. It remembers which keys the other side had."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._texts: dict[bytes, list[bytes]] = {}
        for key, text in zip(rows.keys, rows.texts):
            self._texts.setdefault(key, []).append(text)
        self._widest = max(map(len, rows.texts), default=0)
        self._matched: set[bytes] = set()

    def look_up(self, probe: Rows, remember: bool) -> Sequence[bool]:
        """What the next two methods need to know of `probe`."""
        found = list(map(self._texts.__contains__, probe.keys))
        if remember:
            self._matched.update(compress(probe.keys, found))
        return found

    def pairs(self, probe: Rows, found: Sequence[bool], size: int) -> Iterator[tuple[Rows, Rows]]:
        """Rows of `probe`, and beside them their partners here, about `size` bytes at a time."""
        matched = compress(zip(probe.keys, probe.texts), found)
        pairs = ((key, text, partner) for key, text in matched for partner in self._texts[key])
        at_once = size // (max(map(len, probe.texts)) + self._widest + PYTHON_ROW_BYTES) + 1
        while some := list(islice(pairs, at_once)):
            keys, texts, partners = map(list, zip(*some))
            yield Rows(keys, texts), Rows(keys, partners)

    def probing(self, probe: Rows, found: Sequence[bool], matched: bool) -> Rows:
        """The rows of `probe` that have a match, or else those that have none."""
        return probe.where([each == matched for each in found])

    def own(self, matched: bool) -> Rows:
        """The same for the rows here."""
        return self._rows.where([(key in self._matched) == matched for key in self._rows.keys])
