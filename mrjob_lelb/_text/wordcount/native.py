"""Words and their counts in Arrow arrays, as in the `arrow` module, but summed in C."""

from __future__ import annotations

from typing import Iterator

import pyarrow as pa

from mrjob_lelb._io.arrow.arrays import binary_array, buffers_of
from mrjob_lelb._text.wordcount import _tally, arrow
from mrjob_lelb._text.wordcount.tokens import Tokens

NAME = "native"
Router = arrow.Router
count_lines = _tally.count_lines
# Its table takes 48 bytes for each word that it has room for. Past 24 MB, Arrow's smaller one serves.
_MOST_DISTINCT = 500_000


class Words(arrow.Words):
    """A text's words are counted where they stand, with no array of them all."""

    @classmethod
    def summed_in(cls, texts: Iterator[bytes], tokens: Tokens, room: int) -> arrow.Words:
        if tokens.one_per_line:
            return super().summed_in(texts, tokens, room)
        return cls._of_tally(*_tally.of_text(tokens.prepare(next(texts))))

    def summed(self) -> arrow.Words:
        if not len(self):
            return self
        buffers = list(buffers_of(self._words))
        if self._counts is not None:
            buffers.append(self._counts.buffers()[1].slice(self._counts.offset * 8, len(self) * 8))
        tally = _tally.of_words(_MOST_DISTINCT, *buffers)
        return self._of_tally(*tally) if tally else super().summed()

    @classmethod
    def _of_tally(cls, offsets: bytes, text: bytes, counts: bytes) -> Words:
        words = binary_array(offsets, text)
        return cls(words, pa.Array.from_buffers(pa.int64(), len(words), [None, pa.py_buffer(counts)]))
