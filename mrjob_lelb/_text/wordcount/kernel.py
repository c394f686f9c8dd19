"""WordCount: the local reduce and the final reduce are both sums."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cached_property
from itertools import chain, groupby
from types import ModuleType
from typing import Iterable, Iterator

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.combiner import ConditionalCombiner
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import TOP_KEYS, Kernel, Seen
from mrjob_lelb._engine.lines import Lines, items_of
from mrjob_lelb._engine.native import native_twin
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.splits import Chunk, batches
from mrjob_lelb._text.wordcount.stdlib import Router, Words
from mrjob_lelb._text.wordcount.tokens import Tokens, rank_of, word_of

# A batch that keeps more than this share of its rows makes the combiner look at its units at once.
_BARELY_SHRUNK = 0.9
# Summed batches are summed again once they take this much, and several times what the last sum left.
_FOLD_BYTES, _FOLD_GROWTH = 16 << 20, 4


class WordKernel(Kernel):
    """Counts batches of words. Under `--top` each reducer writes its own most frequent, in that order."""

    twins = "mrjob_lelb._text.wordcount"

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        twin = self.load_twin(spec)
        self.name = twin.NAME
        self._table: type[Words] = twin.Words
        self._count_lines = twin.count_lines
        self._router_class = twin.Router
        self._tokens = Tokens(spec.plan.key)

    @classmethod
    def load_twin(cls, spec: Spec) -> ModuleType:
        return native_twin(spec, f"{cls.twins}.native") or super().load_twin(spec)

    @cached_property
    def _router(self) -> Router:
        """Only a map needs it, and making it takes time for every unit."""
        router: Router = self._router_class(self.spec.plan)
        return router

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        combiner = ConditionalCombiner(self.spec)
        held: list[Words] = []
        size = 0
        texts = self._texts(chunks)
        for text in texts:
            if combiner.wants_most:
                room = self.spec.budget.combining_buffer - size
                words = self._table.summed_in(chain([text], texts), self._tokens, room)
            else:
                words = self._table.found_in(text, self._tokens)
            records = words.total
            self.tally.update(records=records)
            if not records:
                continue
            adapts = combiner.wants_most and self.spec.shuffle.combine == "auto"
            in_vain = adapts and len(words) > records * _BARELY_SHRUNK
            held.append(words)
            size += words.size
            if self.spec.limit.pushed_down:
                held = [self._first(held, combiner)]
                size, in_vain = held[0].size * 2, False
            elif combiner.wants_most and size >= max(_FOLD_BYTES, _FOLD_GROWTH * held[0].size):
                held = [self._table.joined(held).summed()]
                size = held[0].size
            if size >= self._buffer_bytes(combiner) or in_vain:
                self._flush(held, sender, combiner)
                size = 0
        self._flush(held, sender, combiner)

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        ranked = self.new_runs()
        for unit, blocks in delivery.units():
            if parts.full:
                return
            for words in self._totals(blocks):
                self._note_most_frequent(words)
                if self.spec.limit.ranked and self.spec.limit.stop:
                    ranked.add(Lines.read([words.most_frequent(self.spec.limit.stop).lines()], rank_of))
                else:
                    parts.write(words.sorted().lines(), len(words), unit)
        for lines in ranked.merged():
            parts.write(lines.text(), len(lines))
            if parts.full:
                return

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        records: Counter[bytes] = Counter()
        for batch in batches(chunks, self.spec.budget.batch):
            records.update(self._tokens.words(batch.data))
        return Seen.of((word, count, len(word) + 1) for word, count in records.items())

    def _texts(self, chunks: Iterable[Chunk]) -> Iterator[bytes]:
        for batch in batches(chunks, self.spec.budget.batch):
            self.tally.update(input_records=self._count_lines(batch.data))
            yield batch.data

    def _note_most_frequent(self, words: Words) -> None:
        if len(self.top_keys) < TOP_KEYS or words.highest_count > min(self.top_keys)[0]:
            self.note_keys((count, word) for word, count in words.most_frequent(TOP_KEYS).pairs())

    def _buffer_bytes(self, combiner: ConditionalCombiner) -> int:
        return self.spec.budget.combining_buffer if combiner.wants_most else self.spec.budget.map_buffer

    def _first(self, held: list[Words], combiner: ConditionalCombiner) -> Words:
        first = self._table.joined(held).first(self.spec.limit.stop or 1)
        return first.summed() if combiner.wants_most else first

    def _flush(self, held: list[Words], sender: Sender, combiner: ConditionalCombiner) -> None:
        if not held:
            return
        all_summed = combiner.wants_most
        if all_summed and len(held) > 1:
            held[:] = [self._table.joined(held).summed()]
        units: dict[int, list[Words]] = defaultdict(list)
        while held:
            for unit, words in held.pop().by_unit(self._router):
                units[unit].append(words)
        for unit in sender.remote_first(units):
            words = self._table.joined(units.pop(unit))
            if all_summed or combiner.wants(unit):
                words = words if all_summed else words.summed()
                combiner.observe(unit, words.total, len(words))
            sender.send(Block(unit, len(words), words.encode()))
        combiner.flushed()

    def _totals(self, blocks: Iterable[Block]) -> Iterator[Words]:
        """A unit's words, each once. If they come in several tables, those are in order."""
        limit = self.spec.budget.reduce_buffer
        runs = self.new_runs()
        held: list[Words] = []
        tables = (self._table.decode(block.payload, block.rows) for block in blocks)
        for group in gathered(tables, lambda words: words.size, limit // 2):
            if held and held[0].size >= limit:
                runs.add(Lines.read([held.pop().sorted().lines()], word_of))
            held = [self._table.joined(held + group).summed()]
            group.clear()
        if not runs:
            yield from held
            return
        runs.add(Lines.read([held.pop().sorted().lines()], word_of))
        totals = (
            (word, sum(int(line[len(word) + 1 :]) for line in lines))
            for word, lines in groupby(items_of(runs.merged()), word_of)
        )
        for pairs in gathered(totals, lambda pair: len(pair[0]) + 128, self.spec.budget.batch):
            yield self._table.of(pairs)
