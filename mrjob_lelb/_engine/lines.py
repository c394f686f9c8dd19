"""Lists of Python objects as batches for `SortedRuns`: lines, or pairs of a key and some data."""

from __future__ import annotations

import marshal
from itertools import chain
from operator import itemgetter
from typing import Any, Callable, Iterable, Iterator, Sequence, TypeVar

from mrjob_lelb._io.writing.rows import whole_lines

_OVERHEAD = 160  # of an item that is sorted: itself and its sort key as objects, and the lists
_SLICE_BYTES = 1 << 15
_WITHOUT_REFERENCES = 2  # a version of marshal's format that spends no time on finding shared objects

L = TypeVar("L", bound="Lines")


class Lines:
    """Lines without their LF. A line and its `key` may take `swelling` times the line's bytes."""

    def __init__(self, items: list[Any], key: Callable[[Any], Any] | None = None, swelling: int = 2) -> None:
        self.items, self._key, self._swelling = items, key, swelling

    @classmethod
    def read(cls: type[L], texts: Iterable[bytes], key: Callable[[Any], Any] | None) -> Iterator[L]:
        """Small batches, from slices that may end anywhere."""
        for text in whole_lines(texts):
            start = 0
            while start < len(text):
                end = text.find(b"\n", min(start + _SLICE_BYTES, len(text) - 1))
                yield cls(text[start:end].split(b"\n"), key)
                start = end + 1

    def text(self) -> bytes:
        return b"\n".join([*self.items, b""])

    @property
    def size(self) -> int:
        return self._swelling * sum(map(len, self.items)) + _OVERHEAD * len(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self: L, rows: slice) -> L:
        return self._like(self.items[rows])

    def key_at(self, row: int) -> Any:
        return self._key(self.items[row]) if self._key else self.items[row]

    def sorted(self: L) -> L:
        return self._like(sorted(self.items, key=self._key))

    def encode(self) -> bytes:
        return marshal.dumps(self.items, _WITHOUT_REFERENCES)

    def decode(self: L, payload: bytes) -> L:
        return self._like(marshal.loads(payload))

    def joined(self: L, batches: Sequence[L]) -> L:
        return batches[0] if len(batches) == 1 else self._like(list(items_of(batches)))

    def _like(self: L, items: list[Any]) -> L:
        return type(self)(items, self._key, self._swelling)


class Pairs(Lines):
    """Each item is a key and its data, both bytes."""

    def __init__(self, items: list[tuple[bytes, bytes]], *_: Any) -> None:
        super().__init__(items, itemgetter(0))

    def text(self) -> bytes:
        return b"".join(map(itemgetter(1), self.items))

    @property
    def size(self) -> int:
        return sum(map(len, chain.from_iterable(self.items))) + _OVERHEAD * len(self.items)


def items_of(batches: Iterable[Lines]) -> Iterator[Any]:
    return chain.from_iterable(batch.items for batch in batches)
