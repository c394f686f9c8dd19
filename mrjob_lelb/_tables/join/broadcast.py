"""A join in the maps."""

from __future__ import annotations

from functools import partial
from typing import BinaryIO, Iterable, Iterator

from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import Chunk, Span
from mrjob_lelb._tables.join.joiner import Alone, Joiner, Output
from mrjob_lelb._tables.join.kernel import JoinKernel
from mrjob_lelb._tables.rows import Rows


class BroadcastKernel(JoinKernel):
    """Every map reads all of the copied side.

    One of several maps cannot know that a copied row has no match anywhere. Where that matters, each leaves
    the keys that it did match in `pending/`, and a `SettlingKernel` decides.
    """

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        raise NotImplementedError("it has no shuffle")

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        raise NotImplementedError("it has no shuffle")

    def map_to_output(self, chunks: Iterable[Chunk], split: int, parts: Parts) -> None:
        copied: int = self.spec.code.settings["copied"]
        output = Output(self, self._twin, self._joining, parts)
        alone = self._alone_to(output)
        if alone[copied].matched is None or len(self.spec.splits) == 1:
            self._join(copied, chunks, split, output, alone, settles=True)
        else:
            with self.context.files.create(f"{self.context.output}/pending/matched-{split}") as matched:
                alone[copied] = Alone(True, partial(_write_keys, matched))
                self._join(copied, chunks, split, output, alone, settles=False)
        output.finish()

    def _join(
        self,
        copied: int,
        chunks: Iterable[Chunk],
        split: int,
        output: Output,
        alone: list[Alone],
        settles: bool,
    ) -> None:
        joiner = Joiner(self, self._twin, output, self._joining.pairs, alone)
        with joiner.spool(self.spec.budget.total // 4) as held:
            for _, batch in self._batches(self._whole(copied, counted=split == 0)):
                rows, nulls = self._read(copied, batch, counted=split == 0)
                held.add(rows)
                if settles:
                    output.write_alone(copied, nulls)
            joiner.join(copied, held, self._passing(chunks, output))

    def _passing(self, chunks: Iterable[Chunk], output: Output, counted: bool = True) -> Iterator[Rows]:
        for side, batch in self._batches(chunks):
            rows, nulls = self._read(side, batch, counted)
            output.write_alone(side, nulls)
            yield rows

    def _whole(self, argument: int, counted: bool) -> Iterator[Chunk]:
        sources = self.spec.sources
        spans = [Span(n, each.skip, each.size) for n, each in enumerate(sources) if each.argument == argument]
        for chunk in self.bad_records.sifted(
            read_spans(self.context.files, sources, spans, self.spec.budget.batch)
        ):
            self.tally["input_bytes"] += sources[chunk.source].bytes_for(chunk) * counted
            yield chunk


class SettlingKernel(BroadcastKernel):
    """The maps now share the copied side. The keys that found a match stand in for the other."""

    def map_to_output(self, chunks: Iterable[Chunk], split: int, parts: Parts) -> None:
        copied: int = self.spec.code.settings["copied"]
        output = Output(self, self._twin, self._joining, parts)
        alone = self._alone_to(output)
        alone[1 - copied] = alone[1 - copied]._replace(matched=None)
        joiner = Joiner(self, self._twin, output, False, alone)
        with joiner.spool() as held:
            for rows in self._passing(chunks, output, counted=False):
                held.add(rows)
            matched = (chunk.data.split(b"\n")[:-1] for chunk in self._whole(1 - copied, counted=False))
            joiner.join(copied, held, map(self._rows.of_keys, matched))
        output.finish()


def _write_keys(file: BinaryIO, rows: Rows) -> None:
    file.writelines(key + b"\n" for key in rows.distinct_keys())
