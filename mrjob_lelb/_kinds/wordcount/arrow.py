"""The Arrow twin, with the same blocks."""

from __future__ import annotations

import sys
from typing import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.acero  # grouping needs it, and loaded here it is loaded once for all forked tasks
import pyarrow.compute as pc

from mrjob_lelb._engine.arrow_routing import ArrowRouter, heads_of
from mrjob_lelb._engine.columns import Array, as_value, bytes_of, grouped, lines_of, with_line_ends
from mrjob_lelb._kinds.wordcount.tokens import Tokens

NAME = "arrow"
Router = ArrowRouter
_TYPES = {4: pa.uint32(), 8: pa.int64()}

if sys.byteorder != "little":
    raise ImportError("blocks hold little-endian counts")


def count_lines(data: bytes) -> int:
    octets = pa.Array.from_buffers(pa.uint8(), len(data), [None, pa.py_buffer(data)])
    return int(pc.equal(octets, pa.scalar(10, pa.uint8())).true_count)


class Words:
    """Words, which may repeat, and their counts. With no counts, each is 1."""

    """The standard-library twin's table, as Arrow arrays."""

    def __init__(self, words: Array, counts: Array | None = None) -> None:
        self._words = words
        self._counts = counts

    @classmethod
    def found_in(cls, data: bytes, tokens: Tokens) -> Words:
        data = tokens.prepare(data)
        if tokens.one_per_line and data:
            return cls(lines_of(data))
        words = pc.ascii_split_whitespace(as_value(data, 0, len(data), pa.string())).values.view(pa.binary())
        # White space at either end yields an empty word there, and a batch ends in LF.
        return cls(words[int(data[:1].isspace()) : -1])

    @classmethod
    def of(cls, pairs: Sequence[tuple[bytes, int]]) -> Words:
        words, counts = zip(*pairs)
        return cls(pa.array(words, pa.binary()), pa.array(counts, pa.int64()))

    @classmethod
    def decode(cls, payload: bytes, rows: int) -> Words:
        width = payload[0]
        words = lines_of(payload, 1 + rows * width)
        if not width:
            return cls(words)
        counts = pa.py_buffer(payload[1 : 1 + rows * width])
        return cls(words, pa.Array.from_buffers(_TYPES[width], rows, [None, counts]).cast(pa.int64()))

    @classmethod
    def joined(cls, tables: Sequence[Words]) -> Words:
        if len(tables) == 1:
            return tables[0]
        words = pa.concat_arrays([table._words for table in tables])
        if all(table._counts is None for table in tables):
            return cls(words)
        return cls(words, pa.concat_arrays([table._every_count() for table in tables]))

    def __len__(self) -> int:
        return len(self._words)

    @property
    def size(self) -> int:
        return len(bytes_of(self._words)) + 24 * len(self)

    @property
    def total(self) -> int:
        return len(self) if self._counts is None else int(pc.sum(self._counts).as_py() or 0)

    @property
    def highest_count(self) -> int:
        return 1 if self._counts is None else int(pc.max(self._counts).as_py() or 0)

    def summed(self) -> Words:
        if self._counts is None:
            return Words(*pc.value_counts(self._words).flatten())
        table = pa.table({"word": self._words, "count": self._counts})
        totals = table.group_by("word", use_threads=False).aggregate([("count", "sum")])
        return Words(totals["word"].combine_chunks(), totals["count_sum"].combine_chunks())

    def first(self, keep: int) -> Words:
        distinct = self._words.unique()
        if len(distinct) <= keep:
            return self
        last = distinct[pc.partition_nth_indices(distinct, pivot=keep - 1)[keep - 1].as_py()]
        return self._taken(pc.indices_nonzero(pc.less_equal(self._words, last)))

    def by_unit(self, router: Router) -> Iterator[tuple[int, Words]]:
        order, runs = grouped(router.units_of(self._words))
        return ((unit, self._taken(order.slice(start, count))) for unit, start, count in runs)

    def encode(self) -> bytes:
        width, counts = 0, b""
        if self._counts is not None:
            width = 4 if pc.max(self._counts).as_py() < 1 << 32 else 8
            narrow = self._counts.cast(_TYPES[width])
            counts = narrow.buffers()[1].slice(narrow.offset * width, len(self) * width)
        return b"".join([bytes([width]), counts, bytes_of(with_line_ends(self._words))])

    def pairs(self) -> Iterable[tuple[bytes, int]]:
        return zip(self._words.to_pylist(), self._every_count().to_pylist())

    def most_frequent(self, keep: int) -> Words:
        table = pa.table({"word": self._words, "count": self._every_count()})
        order = [("count", "descending"), ("word", "ascending")]
        return self._taken(pc.select_k_unstable(table, min(keep, len(self)), order))

    def sorted(self) -> Words:
        """Numbers compare faster than bytes, and the first eight bytes tell most words apart."""
        table = pa.table({"head": heads_of(self._words), "word": self._words})
        return self._taken(pc.sort_indices(table, [("head", "ascending"), ("word", "ascending")]))

    def lines(self) -> bytes:
        counts = self._every_count().dictionary_encode()  # few differ, so each is spelled once
        endings = with_line_ends(counts.dictionary.cast(pa.string()).view(pa.binary())).take(counts.indices)
        return bytes(bytes_of(pc.binary_join_element_wise(self._words, endings, b"\t")))

    def _every_count(self) -> Array:
        return pa.repeat(1, len(self)) if self._counts is None else self._counts

    def _taken(self, rows: Array) -> Words:
        return Words(self._words.take(rows), None if self._counts is None else self._counts.take(rows))
