"""Words and their counts in Arrow arrays. Its blocks are those of the `stdlib` module."""

from __future__ import annotations

import sys
from typing import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.acero  # grouping needs it, and loaded here it is loaded once for all forked tasks
import pyarrow.compute as pc

from mrjob_lelb._engine.arrow_routing import ArrowRouter
from mrjob_lelb._io.arrow.arrays import Array, as_value, bytes_of, grouped, heads_of, lines_of, with_line_ends
from mrjob_lelb._text.wordcount.tokens import Tokens

NAME = "arrow"
Router = ArrowRouter
_NUMBER_BYTES = 8
_TYPES = {4: pa.uint32(), 8: pa.int64()}

if sys.byteorder != "little":
    raise ImportError("blocks hold little-endian counts")


def count_lines(data: bytes) -> int:
    octets = pa.Array.from_buffers(pa.uint8(), len(data), [None, pa.py_buffer(data)])
    return int(pc.equal(octets, pa.scalar(10, pa.uint8())).true_count)


class Words:
    """Words, which may repeat, and their counts. With no counts, each is 1."""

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
    def summed_in(cls, texts: Iterator[bytes], tokens: Tokens, room: int) -> Words:
        return cls.found_in(next(texts), tokens).summed()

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
        """Most words of a text fit into one number, and numbers are summed three times as fast."""
        is_short = pc.less_equal(pc.binary_length(self._words), pa.scalar(_NUMBER_BYTES, pa.int32()))
        if 2 * is_short.true_count <= len(self):
            return type(self)(*_sums(self._words, self._counts))
        short, long = self._filtered(is_short), self._filtered(pc.invert(is_short))
        numbers, counts = _sums(_as_numbers(short._words), short._counts)
        return self.joined([Words(_as_words(numbers), counts), Words(*_sums(long._words, long._counts))])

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
        return type(self)(self._words.take(rows), None if self._counts is None else self._counts.take(rows))

    def _filtered(self, wanted: Array) -> Words:
        return Words(
            self._words.filter(wanted), None if self._counts is None else self._counts.filter(wanted)
        )


def _sums(keys: Array, counts: Array | None) -> tuple[Array, Array]:
    """The distinct keys, and the total count of each."""
    if counts is None or not len(keys):
        distinct, totals = pc.value_counts(keys).flatten()
        return distinct, totals
    table = pa.table({"key": keys, "count": counts})
    summed = table.group_by("key", use_threads=False).aggregate([("count", "sum")])
    return summed["key"].combine_chunks(), summed["count_sum"].combine_chunks()


def _as_numbers(words: Array) -> Array:
    """Short words, filled up with LF, which is in no word."""
    filled = pc.ascii_rpad(words.view(pa.string()), _NUMBER_BYTES, "\n").view(pa.binary())
    return pa.Array.from_buffers(pa.uint64(), len(words), [None, pa.py_buffer(bytes_of(filled))])


def _as_words(numbers: Array) -> Array:
    filled = numbers.view(pa.binary(_NUMBER_BYTES)).cast(pa.binary())
    return pc.ascii_rtrim(filled.view(pa.string()), "\n").view(pa.binary())
