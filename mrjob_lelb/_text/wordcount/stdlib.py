"""Words and their counts with the standard library.

A block is one byte for the width of a count, the counts in little-endian order, and the words as
lines. A width of 0 means that every count is 1.
"""

from __future__ import annotations

import heapq
import struct
from collections import Counter, defaultdict
from itertools import chain, islice, repeat
from typing import Iterable, Iterator, Sequence

from mrjob_lelb._core.plan import Plan
from mrjob_lelb._text.wordcount.tokens import Tokens

NAME = "stdlib"
_FORMATS = {4: "I", 8: "Q"}


def count_lines(data: bytes) -> int:
    return data.count(b"\n")


class Router:
    """Gives a word's unit."""

    def __init__(self, plan: Plan) -> None:
        self.unit_of = plan.unit_of


class Words:
    """Words, which may repeat, and their counts. With no counts, each is 1."""

    def __init__(self, words: list[bytes], counts: Sequence[int] | None = None) -> None:
        self._words = words
        self._counts = counts

    @classmethod
    def found_in(cls, data: bytes, tokens: Tokens) -> Words:
        return cls(tokens.words(data))

    @classmethod
    def summed_in(cls, texts: Iterator[bytes], tokens: Tokens, room: int) -> Words:
        """Of the next text, and of more while their words mostly repeat and the sums fit in `room`.

        Python counts a word in C, but adds up two tables in a loop, which would take most of the time.
        """
        totals: Counter[bytes] = Counter()
        for text in texts:
            words, known = tokens.words(text), len(totals)
            totals.update(words)
            new = cls(list(islice(reversed(totals), len(totals) - known)))
            room -= new.size
            if room <= 0 or len(new) > len(words) / 2:
                break
        return cls(list(totals), list(totals.values()))

    @classmethod
    def of(cls, pairs: Sequence[tuple[bytes, int]]) -> Words:
        return cls([word for word, _ in pairs], [count for _, count in pairs])

    @classmethod
    def decode(cls, payload: bytes, rows: int) -> Words:
        width = payload[0]
        counts = struct.unpack_from(f"<{rows}{_FORMATS[width]}", payload, 1) if width else None
        return cls(payload[1 + rows * width : -1].split(b"\n"), counts)

    @classmethod
    def joined(cls, tables: Sequence[Words]) -> Words:
        words = list(chain.from_iterable(table._words for table in tables))
        if all(table._counts is None for table in tables):
            return cls(words)
        return cls(
            words, list(chain.from_iterable(table._counts or repeat(1, len(table)) for table in tables))
        )

    def __len__(self) -> int:
        return len(self._words)

    @property
    def size(self) -> int:
        return sum(map(len, self._words)) + 64 * len(self)

    @property
    def total(self) -> int:
        return len(self) if self._counts is None else sum(self._counts)

    @property
    def highest_count(self) -> int:
        return max(self._counts or [1])

    def summed(self) -> Words:
        totals: dict[bytes, int]
        if self._counts is None:
            totals = Counter(self._words)
        else:
            totals = {}
            so_far = totals.get
            for word, count in self.pairs():
                totals[word] = so_far(word, 0) + count
        return Words(list(totals), list(totals.values()))

    def first(self, keep: int) -> Words:
        """Every row of the first `keep` distinct words."""
        kept = set(heapq.nsmallest(keep, set(self._words)))
        return self._taken([row for row, word in enumerate(self._words) if word in kept])

    def by_unit(self, router: Router) -> Iterator[tuple[int, Words]]:
        rows: dict[int, list[int]] = defaultdict(list)
        distinct = set(self._words)
        unit_of = dict(zip(distinct, map(router.unit_of, distinct)))
        for row, word in enumerate(self._words):
            rows[unit_of[word]].append(row)
        return ((unit, self._taken(own)) for unit, own in rows.items())

    def encode(self) -> bytes:
        width = 0 if self._counts is None else 4 if max(self._counts) < 1 << 32 else 8
        counts = struct.pack(f"<{len(self)}{_FORMATS[width]}", *self._counts) if self._counts else b""
        return bytes([width]) + counts + b"\n".join([*self._words, b""])

    def pairs(self) -> Iterable[tuple[bytes, int]]:
        return zip(self._words, self._counts or repeat(1))

    def most_frequent(self, keep: int) -> Words:
        """By falling count, then by word."""
        return Words.of(heapq.nsmallest(keep, self.pairs(), key=lambda pair: (-pair[1], pair[0])))

    def sorted(self) -> Words:
        return self._taken(sorted(range(len(self)), key=self._words.__getitem__))

    def lines(self) -> bytes:
        return b"".join([b"%b\t%d\n" % pair for pair in self.pairs()])

    def _taken(self, rows: list[int]) -> Words:
        words, counts = self._words, self._counts
        return Words([words[row] for row in rows], None if counts is None else [counts[row] for row in rows])
