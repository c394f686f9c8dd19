"""Join: in the maps where one side is broadcast, and else in the reducers."""

from __future__ import annotations

from collections import Counter
from functools import partial
from itertools import groupby
from typing import Iterable, Iterator

from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import Kernel, Seen
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import BadRow, Batch, Chunk, Rejected, Span, batches
from mrjob_lelb._kinds.join.grid import grids_of
from mrjob_lelb._kinds.join.joiner import Alone, Joiner
from mrjob_lelb._kinds.join.joining import LEFT, RIGHT, SIDES, Joining
from mrjob_lelb._kinds.join.output import Output
from mrjob_lelb._kinds.join.sending import NULL_KEYS, Dealer
from mrjob_lelb._kinds.join.stdlib import Reader, Rows
from mrjob_lelb._kinds.join.survey import keyed_lines, rows_out_per_row


class JoinKernel(Kernel):
    """What both methods share: reading the two sides. A source's `argument` is its side."""

    twins = "mrjob_lelb._kinds.join"

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        self._twin = self.load_twin(spec)
        self.name = self._twin.NAME
        self._joining = Joining(spec.plan.key, spec.code.settings)
        self._rows: type[Rows] = self._twin.Rows
        self._readers: list[Reader] = [self._twin.Reader(self._joining, side) for side in SIDES]

    def _batches(self, chunks: Iterable[Chunk]) -> Iterator[tuple[int, Batch]]:
        for side, own in groupby(chunks, lambda chunk: self.spec.sources[chunk.source].argument):
            yield from ((side, batch) for batch in batches(own, self.spec.budget.batch))

    def _read(self, side: int, batch: Batch, counted: bool = True) -> tuple[Rows, Rows]:
        """The rows that can match, and of those with a null key, the ones that come out."""
        try:
            rows, nulls = self._readers[side].read(batch.data)
        except BadRow:
            rows, nulls = self._readers[side].read(b"".join(self._readable(side, batch)))
        if counted:
            self.tally.update(
                {"input_records": len(rows) + len(nulls), f"rows {side}": len(rows) + len(nulls)}
            )
            self.tally.update(f"field {side} {field}" for field in self._readers[side].fields.found)
        return rows, nulls if self._joining.alone[side] is False else nulls[:0]

    def _readable(self, side: int, batch: Batch) -> Iterator[bytes]:
        """The batch's sound rows. Any other fails the task, unless --max-bad-records allows it."""
        reader = Reader(self._joining, side)
        for chunk in batch.chunks:
            position = 0
            for line in chunk.data.split(b"\n")[:-1]:
                try:
                    reader.read(line + b"\n")
                    yield line + b"\n"
                except BadRow as error:
                    self.bad_records.add(Rejected(chunk.source, chunk.offset_of(position), line, str(error)))
                position += len(line) + 1

    def _alone_to(self, output: Output) -> Alone:
        return [
            (wanted, partial(output.write_alone, side)) for side, wanted in enumerate(self._joining.alone)
        ]


class ShuffleKernel(JoinKernel):
    """Whether a split key has a match cannot be seen in one piece. So each map tells all reducers."""

    def __init__(self, spec: Spec, context: TaskContext) -> None:
        super().__init__(spec, context)
        self._grids = grids_of(spec.plan, spec.code.settings["hot"], self._joining.pairs)

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        dealer = Dealer(self.spec, self._twin, self._grids, self._joining.pairs, sender)
        for side, batch in self._batches(chunks):
            for tag, rows in zip((side, side + NULL_KEYS), self._read(side, batch)):
                self.tally["records"] += len(rows)
                if len(rows):
                    dealer.add(tag, rows)
        dealer.flush()
        self.notice["found"] = [sorted(units) for units in dealer.found]
        if sender.split == 0:
            for grid in {grid.units[0]: grid for grid in self._grids.values()}.values():
                self.tally["grids" if 1 < grid.columns < len(grid.units) else "split keys"] += 1

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        output = Output(self, self._joining, parts)
        joiner = Joiner(self, self._twin, output, self._joining.pairs, self._alone_to(output))
        found = [{unit for notice in delivery.notices for unit in notice["found"][side]} for side in SIDES]
        for unit, blocks in delivery.units():
            with joiner.hold() as left, joiner.hold() as right:
                sides = [left, right]
                for block in blocks:
                    tag, rows = block.payload[0], self._rows.decode(block.payload, 1)
                    if tag < NULL_KEYS:
                        sides[tag].add(rows)
                    else:
                        output.write_alone(tag - NULL_KEYS, rows)
                grid = self._grids.get(unit)
                if grid:
                    has_key = [grid.units[-1] in found[side] for side in SIDES]
                    joiner.join_one_key(sides, has_key, [grid.has_first_copy(side, unit) for side in SIDES])
                    continue
                # A limit can stop early among the left rows only if it is they that pass by the index.
                indexed = RIGHT if right.size <= left.size or (right.fits and self.spec.limit.cuts) else LEFT
                joiner.join(indexed, sides[indexed], sides[1 - indexed])
        output.finish()

    def sample(self, chunks: Iterable[Chunk]) -> Seen:
        """A hot key's row counts for its share of the rows that come out, so those are balanced."""
        records: Counter[bytes] = Counter()
        sizes: Counter[bytes] = Counter()
        for side, batch in self._batches(chunks):
            for key, line, can_match in keyed_lines(self._joining, side, batch.data):
                if can_match or self._joining.alone[side] is False:
                    records[key] += 1
                    sizes[key] += len(key) + (len(line) if side == LEFT or self._joining.pairs else 0)
        for spelled, (left, right) in self.spec.code.settings["hot"].items() if self._joining.pairs else ():
            key, weight = bytes.fromhex(spelled), rows_out_per_row(left, right)
            if key in records:
                records[key], sizes[key] = round(records[key] * weight), round(sizes[key] * weight)
        return Seen(records, sizes)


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
        output = Output(self, self._joining, parts)
        alone = list(self._alone_to(output))
        if alone[copied][0] is None or len(self.spec.splits) == 1:
            self._join(copied, chunks, split, output, alone, settles=True)
        else:
            with self.context.files.create(f"{self.context.output}/pending/matched-{split}") as matched:
                alone[copied] = (
                    True,
                    lambda rows: matched.writelines(key + b"\n" for key in set(rows.lists()[0])),
                )
                self._join(copied, chunks, split, output, alone, settles=False)
        output.finish()

    def _join(
        self, copied: int, chunks: Iterable[Chunk], split: int, output: Output, alone: Alone, settles: bool
    ) -> None:
        joiner = Joiner(self, self._twin, output, self._joining.pairs, alone)
        with joiner.hold(self.spec.budget.total // 4) as held:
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
            self.tally["input_bytes"] += len(chunk.data) * counted
            yield chunk


class SettlingKernel(BroadcastKernel):
    """The maps now share the copied side. The keys that found a match stand in for the other."""

    def map_to_output(self, chunks: Iterable[Chunk], split: int, parts: Parts) -> None:
        copied: int = self.spec.code.settings["copied"]
        output = Output(self, self._joining, parts)
        alone = list(self._alone_to(output))
        alone[1 - copied] = None, alone[1 - copied][1]
        joiner = Joiner(self, self._twin, output, False, alone)
        with joiner.hold() as held:
            for rows in self._passing(chunks, output, counted=False):
                held.add(rows)
            matched = (chunk.data.split(b"\n")[:-1] for chunk in self._whole(1 - copied, counted=False))
            joiner.join(copied, held, (self._rows.of(keys, [b""] * len(keys)) for keys in matched))
        output.finish()
