"""The rows of `join` in plain Python: reading them, looking them up, and writing pairs."""

from __future__ import annotations

from itertools import compress, islice
from typing import Any, Iterator, Sequence

from mrjob_lelb._io.splits import BadRow, Batch
from mrjob_lelb._io.tables.fields import Fields
from mrjob_lelb._io.writing.rows import Piece
from mrjob_lelb._tables.join.joining import LEFT, RIGHT, Joining
from mrjob_lelb._tables.keys import key_of
from mrjob_lelb._tables.rows import Rows, without_blank_lines

NAME = "stdlib"
BATCH_CLASS = Rows
#: What a row takes beside its bytes, with its share of an index.
ROW_BYTES = 208


class Reader:
    """Reads the batches of one side."""

    def __init__(self, joining: Joining, side: int) -> None:
        self._joining = joining
        self._side = side
        self.fields = Fields(joining.tables[side], joining.keys[side])

    def read(self, batch: Batch) -> tuple[Rows, Rows]:
        """The rows that can match, and those with a null in their key. Raises `BadRow`."""
        joining, text_of = (
            self._joining,
            self._joining.left_text if self._side == LEFT else self._joining.right_text,
        )
        rows: tuple[list[Any], list[Any]] = [], []
        for key, is_null, values, line in self._keyed(batch):
            written = (
                map(joining.written_key, range(len(values)), values)
                if self._side == RIGHT and joining.is_full
                else ()
            )
            rows[is_null].append((key, text_of(line), *written))
        return Rows(rows[False]), Rows(rows[True])

    def sampled(self, batch: Batch) -> list[tuple[bytes, int, bool]]:
        """Each row's key, its bytes in a block, and whether it can match. A bad batch is left out."""
        has_text = self._side == LEFT or self._joining.pairs
        try:
            return [
                (key, len(key) + len(line) * has_text, not is_null)
                for key, is_null, _, line in self._keyed(batch)
            ]
        except BadRow:
            return []

    def _keyed(self, batch: Batch) -> Iterator[tuple[bytes, bool, Sequence[bytes], bytes]]:
        joining, side = self._joining, self._side
        data = without_blank_lines(joining.tables[side], batch.data)
        for values, line in zip(zip(*self.fields.values(data)), data.split(b"\n")):
            texts = [joining.key_text(side, value) for value in values]
            yield key_of(texts), None in texts or not joining.nulls[side].isdisjoint(texts), values, line


class Index:
    """The rows of one side by key. It remembers which keys the other side had."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._by_key: dict[bytes, list[Any]] = {}
        for row in rows.rows:
            self._by_key.setdefault(row[0], []).append(row)
        self._widest = max(rows.row_bytes())
        self._matched: set[bytes] = set()

    def look_up(self, probe: Rows, remember: bool) -> Sequence[bool]:
        """What the next two methods need to know of `probe`."""
        found = list(map(self._by_key.__contains__, probe.keys()))
        if remember:
            self._matched.update(compress(probe.keys(), found))
        return found

    def pairs(self, probe: Rows, found: Sequence[bool], size: int) -> Iterator[tuple[Rows, Rows]]:
        """Rows of `probe`, and beside them their partners here, about `size` bytes at a time."""
        pairs = ((row, partner) for row in compress(probe.rows, found) for partner in self._by_key[row[0]])
        at_once = size // (max(probe.row_bytes()) + self._widest + ROW_BYTES) + 1
        while some := list(islice(pairs, at_once)):
            yield Rows([row for row, _ in some]), Rows([partner for _, partner in some])

    def probing(self, probe: Rows, found: Sequence[bool], matched: bool) -> Rows:
        """The rows of `probe` that have a match, or else those that have none."""
        return Rows([row for row, has_match in zip(probe.rows, found) if has_match == matched])

    def own(self, matched: bool) -> Rows:
        """The same for the rows here."""
        return Rows([row for row in self._rows.rows if (row[0] in self._matched) == matched])


class Writer:
    """Makes the result's rows. Either side may be None, where the other's rows come out alone."""

    def __init__(self, joining: Joining) -> None:
        self._joining = joining

    def piece(self, left: Rows | None, right: Rows | None) -> Piece:
        return b"\n".join([*self._lines(left, right), b""])

    def ranked(self, left: Rows | None, right: Rows | None) -> Rows:
        """Under a limit, rows count by their key and then by their line."""
        keys = (left or right or Rows([])).keys()
        return Rows.of_keys([b"%b\t%b" % row for row in zip(keys, self._lines(left, right))])

    def by_rank(self, side: int, rows: Rows) -> Rows:
        """In the order of `least_rank`."""
        return Rows(sorted(rows.rows))

    def least_rank(self, side: int, rows: Rows) -> bytes:
        """The first of these rows is in no row of the result with a lower rank."""
        return b"\t".join(rows.rows[0][: 2 if side == LEFT else 1])

    def _lines(self, left: Rows | None, right: Rows | None) -> list[bytes]:
        if right is None:
            return [row[1] + self._joining.no_right for row in (left.rows if left else ())]
        if left is None:
            return [b"".join([*self._joining.no_left(row[2:]), row[1]]) for row in right.rows]
        return [one[1] + other[1] for one, other in zip(left.rows, right.rows)]
