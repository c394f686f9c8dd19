"""WordCount in the driver."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Iterable, Iterator, Sequence

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.flags import check_flags, option, switch
from mrjob_lelb._engine.lines import Lines
from mrjob_lelb._engine.runs import SortedRuns
from mrjob_lelb._io.writing.rows import tab_separated
from mrjob_lelb._kind import Kind, Setup, Work
from mrjob_lelb._text.wordcount.tokens import rank_of, word_of

if TYPE_CHECKING:
    from mrjob_lelb._engine.spec import Spec
    from mrjob_lelb._io.splits import Source

_WORD_BYTES = 8
_ABOVE_TAB = bytes(range(ord("\t") + 1, 256))
_TOP_OBSTACLE = "--top orders by count, so each reducer picks after summing"


@dataclass
class WordCountKind(Kind):
    """Count words, and print each with its count."""

    name = "wordcount"
    definition = "mrjob_lelb.jobs.wordcount:WordCount"
    examples = (
        "wordcount book.txt --lower --top 20",
        "wordcount logs/ --pattern 'user=[a-z]+' -o counted",
    )

    lower: bool = switch("Lowercase the text first.", also_for=["sample"])
    pattern: str | None = option(
        None, str, "REGEX", "Words are the matches of this Python regular expression.", also_for=["sample"]
    )
    top: int | None = option(None, int, "K", "The K most frequent words, by falling count.", least=0)

    def __post_init__(self) -> None:
        check_flags(self)
        try:
            re.compile(self.pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"--pattern {self.pattern!r}: {error}") from None

    def key_definition(self) -> dict[str, Any]:
        return {"job": self.name, "lower": self.lower, "pattern": self.pattern}

    def prepare(self, sources: Sequence[Source], setup: Setup) -> Work:
        return _Counting(
            self.key_definition(),
            "mrjob_lelb._text.wordcount.kernel:WordKernel",
            sources,
            layout=tab_separated(word="text", count="integer"),
            record_bytes=_WORD_BYTES,
            pushdown_obstacle=None if self.top is None else _TOP_OBSTACLE,
        )


class _Counting(Work):
    """WordCount's step. A row starts with its word, so the driver can merge the parts of any plan."""

    merges = True

    def merged(
        self, spec: Spec, parts: Iterable[Iterable[bytes]], runs: SortedRuns[Any]
    ) -> Iterator[bytes] | None:
        if spec.limit.ranked:
            read = [Lines.read(part, rank_of) for part in parts]
        elif spec.output.ordered and not spec.plan.in_key_order:
            read = [_ByWord.read(part, word_of) for part in parts]
        else:
            return None
        return (lines.text() for lines in runs.merged(read))


class _ByWord(Lines):
    """Whole lines sort as their words do, and much faster, unless a word has a tab or a lower byte."""

    def sorted(self) -> _ByWord:
        has_low_bytes = len(b"".join(self.items).translate(None, _ABOVE_TAB)) > len(self)
        return super().sorted() if has_low_bytes else self._like(sorted(self.items))
