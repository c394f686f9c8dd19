"""Long lists in a spec's file. The largest job has 30 MB of splits, of which a task parses only its own."""

from __future__ import annotations

import json
from itertools import accumulate
from typing import Any, Callable, Iterable, Sequence, TypeVar

T = TypeVar("T")

_DIGITS = 12  # of each number in the index


def indexed(items: Iterable[Any]) -> bytes:
    """The number of items, the offset of each and of the end, and then the items as JSON."""
    texts = [json.dumps(item).encode() for item in items]
    index = [len(texts), *accumulate(map(len, texts), initial=(len(texts) + 2) * _DIGITS)]
    return b"".join([*(b"%0*d" % (_DIGITS, number) for number in index), *texts])


class Indexed(Sequence[T]):
    """What `indexed` wrote at `start` of some bytes, or of a mapped file."""

    def __init__(self, content: Any, start: int, build: Callable[[Any], T]) -> None:
        self._content = content
        self._start = start
        self._build = build
        self._built: dict[int, T] = {}
        self._places = range(self._number(0))
        self.end = start + self._number(len(self) + 1)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        place = self._places[index]
        if isinstance(place, range):
            return [self[each] for each in place]
        if place not in self._built:
            start, end = (self._start + self._number(place + step) for step in (1, 2))
            self._built[place] = self._build(json.loads(self._content[start:end]))
        return self._built[place]

    def _number(self, place: int) -> int:
        start = self._start + place * _DIGITS
        return int(self._content[start : start + _DIGITS])
