"""A reduce task of a user's job: a process for its keys, or in a slice, for those of each planned reducer."""

from __future__ import annotations

import contextlib
from collections import Counter
from functools import partial
from itertools import chain, groupby, starmap
from typing import Any, Callable, Iterator, Sequence

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._engine.kept import Stretch
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.raised import Raised
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.slices import REDUCE, Slice
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.process.host import Host
from mrjob_lelb._user.records.codec import key_of
from mrjob_lelb._user.records.ordering import marks_order
from mrjob_lelb._user.records.sorting import Sorter
from mrjob_lelb._user.reducing.kept_keys import KeptKeys
from mrjob_lelb._user.reducing.merging import UNMERGED, Merging, OutputsWriter
from mrjob_lelb._user.reducing.reducer import Reduction
from mrjob_lelb._user.reducing.sections import Keys
from mrjob_lelb._user.reducing.unreduced import positions_of
from mrjob_lelb._user.settings import WARNING, Settings
from mrjob_lelb._user.skipping import RAISED
from mrjob_lelb._user.slicing.feed import Feed
from mrjob_lelb._user.slicing.identity import identity_variables
from mrjob_lelb._user.slicing.instance import Instance
from mrjob_lelb._user.slicing.output import ROWS, RUN, RowWriter
from mrjob_lelb._user.slicing.portions import Portion, RunWriter, portions_in
from mrjob_lelb._user.step import JobStep

_COPIED_PER_SECOND = 10e6  # bytes: sorted, cut at their keys, written, and read again


class ReduceFeed(Feed):
    """A planned reducer's blocks, which its instance sorts, or a slice's sorted lines."""

    def __init__(
        self, kernel: Kernel, work: Slice | Iterator[Portion], records: int = 0, size: int = 0
    ) -> None:
        self._records, self._size = records, size
        self._last_key: tuple[int, bytes] | None = None
        super().__init__(kernel, REDUCE, work, instances=1)

    def _total(self) -> float:
        return self._records

    def _copy_seconds(self) -> float:
        return self._size / _COPIED_PER_SECOND

    def _whole(self, first: Portion, items: int) -> tuple[str, str]:
        return "", ""

    def _write(self, portion: Portion, writer: RunWriter, may_cut: bool) -> None:
        """A large key goes on from one portion to the next, and no run may begin there."""
        keys = Keys(*portion.content)
        groups = [(key, list(lines)) for key, lines in groupby(keys.data.split(b"\n")[:-1], key_of)]
        start, position = 0, portion.position
        while start < len(groups):
            goes_on = (portion.task, groups[start][0]) == self._last_key
            some = groups[start : start + (1 if goes_on else writer.room())]
            lines = [line for _, own in some for line in own]
            planned = {key: keys.planned[key] for key, _ in some if key in keys.planned}
            content = tuple(keys._replace(data=b"\n".join([*lines, b""]), planned=planned))
            piece = Portion(
                portion.task, 0, position, positions_of(keys.unit, len(lines)), content, is_cut=True
            )
            writer.add(piece, 0 if goes_on else len(some), may_begin_run=not goes_on)
            start, position = start + len(some), position + piece.lines
            self._last_key = portion.task, some[-1][0]


class ReduceSide:
    """Feeds the reducer's process, and takes what it gives."""

    def __init__(self, kernel: Kernel, host: Host, settings: Settings, writer: RowWriter) -> None:
        self._kernel, self._host, self._settings, self._writer = kernel, host, settings, writer

    def reduce(self, delivery: Delivery) -> None:
        kernel, notices = self._kernel, _summed(delivery.notices)
        records: Counter[int] = Counter()
        batches = _blocks_in(delivery, kernel.spec.budget.batch, records)
        first = next(batches, [])
        # Hadoop, too, keeps nothing of a reducer with no input. But a step with none at all runs one.
        if not first and (notices["sent_any"] or delivery.reducer):
            return
        portions = (Portion(delivery.reducer, 0, 0, 0, blocks) for blocks in chain([first], batches))
        feed = ReduceFeed(kernel, portions, delivery.total("rows"), delivery.total("bytes"))
        if not kernel.spec.limit.pushed_down:  # under which it passes over later keys
            kernel.figures["given"] = delivery.total("rows")
        figures = self._each_reducer(feed, delivery.reducer, notices).get(delivery.reducer)
        if not figures:  # a checkpoint had all its work
            kernel.figures.pop("given", None)
            return
        kernel.figures["top_keys"] = figures["top_keys"]
        kernel.figures["slowest_keys"] = figures["slowest_keys"]
        kernel.figures["units"] = {
            unit: [count, *figures["units"].get(unit, (0, 0))] for unit, count in records.items()
        }

    def reduce_slice(self, work: Slice) -> None:
        found = self._each_reducer(ReduceFeed(self._kernel, work), work.first_instance, None)
        self._kernel.figures["of_reducers"] = {
            reducer: {
                "top_keys": figures["top_keys"],
                "slowest_keys": figures["slowest_keys"],
                "times_of_pieces": figures["times_of_pieces"],
                "units": figures["units"],
            }
            for reducer, figures in found.items()
        }

    def merge(self, work: Slice) -> None:
        kernel, takers = self._kernel, {ROWS: self._writer.write, RUN: self._writer.begin_run}

        def in_child(step: JobStep, items: Iterator[Any], emit: Emit) -> None:
            merging = Merging(step, marks_order(kernel.spec), emit)
            with self._host.blaming(lambda: on_key("the merge", merging.key)):
                merging.run(starmap(Portion, items))

        def hear(message: tuple[Any, ...]) -> None:
            take: Callable[..., None] = takers[message[0]]  # type: ignore[assignment]
            take(*message[1:])

        portions = map(tuple, portions_in(kernel.context.files, work.runs))
        variables = identity_variables(kernel, "reducer", work.first_instance)
        self._host.run("reducer", in_child, portions, hear, variables)

    def _each_reducer(self, feed: Feed, first_number: int, notices: dict[str, Any] | None) -> dict[int, Any]:
        """Return each planned reducer's figures. A slice has no `notices`, but finds them in its portions."""
        kernel, found = self._kernel, {}
        with contextlib.closing(OutputsWriter(kernel)) as unmerged:
            hear = feed.hearing(
                {
                    ROWS: self._writer.write,
                    RUN: self._writer.begin_run,
                    UNMERGED: unmerged.add,
                    RAISED: lambda *fields: kernel.errors.add(Raised(*fields)),
                },
                [UNMERGED],
            )
            for number, first in enumerate(feed.instances(), first_number):
                kept = feed.journal.kept(first.task) if feed.journal else []
                if kept and kept[0].is_whole:
                    feed.give_again(kept[0])
                    continue
                variables = identity_variables(kernel, "reducer", number)
                with feed.running(first, is_alone=len(kernel.spec.plan.reducers) == 1, kept=kept) as instance:
                    in_child = partial(self._in_child, instance, first, kept, notices)
                    figures = self._host.run("reducer", in_child, feed.items(), hear, variables)
                feed.finished(first, figures["keys"], figures["records"])
                found[first.task] = figures
                if figures["warning"]:
                    kernel.tally[WARNING + figures["warning"]] = 1
        return found

    def _in_child(
        self,
        instance: Instance,
        first: Portion,
        kept: Sequence[Stretch],
        notices: dict[str, Any] | None,
        step: JobStep,
        items: Iterator[Any],
        emit: Emit,
    ) -> dict[str, Any]:
        spec = self._kernel.spec
        step.streams.stdout.emit = lambda *rows: emit((ROWS, *rows))
        sorter = Sorter(spec.budget, self._host.directory)
        notices = notices or Keys(*first.content).notices
        reduction = Reduction(
            spec, step, self._settings, notices, sorter, emit, first, starmap(Portion, items)
        )
        if spec.keeping:
            reduction.kept_keys = KeptKeys(instance, kept, reduction.phase.output.finish)
        blaming = self._host.blaming(lambda: on_key("the reducer", reduction.key))
        with blaming, instance.serving(reduction, emit, step.streams.stderr.counters):
            return reduction.run()


def _blocks_in(delivery: Delivery, size: int, records: Counter[int]) -> Iterator[list[tuple[int, bytes]]]:
    """Units with some of their lines, about `size` bytes at a time. It counts each unit's `records`."""
    blocks = (block for _, own in delivery.units() for block in own)
    for some in gathered(blocks, lambda block: len(block.payload), size):
        for block in some:
            records[block.unit] += block.rows
        yield [(block.unit, block.payload) for block in some]


def on_key(who: str, key: bytes | None) -> str:
    return who if key is None else f"{who} on key {shorten(key)}"


def _summed(notices: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What all maps together have told a reducer."""
    last_keys = [bytes.fromhex(notice["last_key"]) for notice in notices if "last_key" in notice]
    return {
        "sent_any": any(notice.get("sent_any") for notice in notices),
        "respelled": any(notice.get("respelled") for notice in notices),
        "filled": {unit for notice in notices for unit in notice.get("filled", ())},
        "last_key": min(last_keys, default=None),
    }
