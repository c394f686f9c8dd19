"""WordCount."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterable, Iterator

from mrjob_lelb._api.adopt import LELBJob
from mrjob_lelb._kinds.wordcount.tokens import Tokens

# isort: split
from mrjob.protocol import BytesValueProtocol, StandardJSONProtocol
from mrjob.step import MRStep

if TYPE_CHECKING:
    from mrjob_lelb._driver.workloads import Workload

__all__ = ["WordCount"]


class WordCount(LELBJob):
    """Prints `word<TAB>count`. Between tasks a word is its bytes as Latin-1, which JSON can carry."""

    INPUT_PROTOCOL = OUTPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = StandardJSONProtocol

    def configure_args(self) -> None:
        super().configure_args()
        self.add_passthru_arg("--lower", action="store_true", help="Lowercase the text first.")
        self.add_passthru_arg("--pattern", help="Words are the matches of this regular expression.")
        self.add_passthru_arg("--top", type=int, help="Only the most frequent words.")

    def steps(self) -> list[Any]:
        return [
            MRStep(
                mapper_init=self.mapper_init, mapper=self.mapper, combiner=self.combiner, reducer=self.reducer
            )
        ]

    def mapper_init(self) -> None:
        if self.options.top is not None:
            raise ValueError("--top needs the inline, local or hadoop runner")
        self._tokens = Tokens(vars(self.options))

    def mapper(self, _: None, line: bytes) -> Iterator[tuple[str, int]]:
        for word in self._tokens.words(line + b"\n"):
            yield word.decode("latin-1"), 1

    def combiner(self, word: str, counts: Iterable[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    def reducer(self, word: str, counts: Iterable[int]) -> Iterator[tuple[None, bytes]]:
        yield None, b"%b\t%d" % (word.encode("latin-1"), sum(counts))

    def _workload(self) -> Workload:
        return super()._workload() if self._redefines(WordCount) else self._words()

    def _words(self) -> Workload:
        from mrjob_lelb._driver.workloads import Words

        return Words(self.options.lower, self.options.pattern, self.options.top)


if __name__ == "__main__":
    WordCount.run()
