"""WordCount."""

from __future__ import annotations

import heapq
from typing import Any, Iterable, Iterator

from mrjob_lelb._api.adopt import LELBJob
from mrjob_lelb._api.definitions import Definition
from mrjob_lelb._text.wordcount.kind import WordCountKind
from mrjob_lelb._text.wordcount.tokens import Tokens, rank_of

# isort: split
from mrjob.protocol import BytesValueProtocol, StandardJSONProtocol
from mrjob.step import MRStep

__all__ = ["WordCount"]


class WordCount(Definition, LELBJob):
    """Prints `word<TAB>count`. Between tasks a word is its bytes as Latin-1, which JSON can carry."""

    INPUT_PROTOCOL = OUTPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = StandardJSONProtocol
    _KIND = WordCountKind

    def steps(self) -> list[Any]:
        counting = {"mapper_init": self.mapper_init, "mapper": self.mapper, "combiner": self.combiner}
        if self.options.top is None:
            return [MRStep(**counting, reducer=self.reducer)]
        return [MRStep(**counting, reducer=self._rows_to_rank), MRStep(reducer=self._most_frequent)]

    def mapper_init(self) -> None:
        self._tokens = Tokens(vars(self.options))

    def mapper(self, _: None, line: bytes) -> Iterator[tuple[str, int]]:
        for word in self._tokens.words(line + b"\n"):
            yield word.decode("latin-1"), 1

    def combiner(self, word: str, counts: Iterable[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    def reducer(self, word: str, counts: Iterable[int]) -> Iterator[tuple[None, bytes]]:
        yield None, b"%b\t%d" % (word.encode("latin-1"), sum(counts))

    def _shuffle_key(self, word: str, _: int) -> bytes:
        return word.encode("latin-1")

    def _rows_to_rank(self, word: str, counts: Iterable[int]) -> Iterator[tuple[None, str]]:
        for _, row in self.reducer(word, counts):
            yield None, row.decode("latin-1")

    def _most_frequent(self, _: None, rows: Iterable[str]) -> Iterator[tuple[None, bytes]]:
        for row in heapq.nsmallest(self.options.top, (row.encode("latin-1") for row in rows), key=rank_of):
            yield None, row


if __name__ == "__main__":
    WordCount.run()
