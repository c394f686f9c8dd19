"""A reduce task of a user's job: its lines for the reducer's process, and the merge of split keys."""

from __future__ import annotations

import contextlib
from itertools import chain, groupby, starmap
from typing import Any, Iterator, Sequence

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._engine.kept import Stretch
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.slices import Slice
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.process.code_host import Blame
from mrjob_lelb._user.process.host import Host
from mrjob_lelb._user.records.codec import key_of
from mrjob_lelb._user.records.key_order import marks_order
from mrjob_lelb._user.records.sorting import Sorter
from mrjob_lelb._user.reducing.kept_keys import KeptKeys
from mrjob_lelb._user.reducing.key_side import KeyFeed, KeySide
from mrjob_lelb._user.reducing.merging import UNMERGED, Merging, OutputsWriter
from mrjob_lelb._user.reducing.reducer import Reduction
from mrjob_lelb._user.reducing.sections import Keys
from mrjob_lelb._user.reducing.unreduced import positions_of
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.slicing.identity import identity_variables
from mrjob_lelb._user.slicing.instance import Instance
from mrjob_lelb._user.slicing.output import ROWS, RUN, RowWriter
from mrjob_lelb._user.slicing.portions import Portion, RunWriter, portions_in
from mrjob_lelb._user.step import JobStep


class ReduceFeed(KeyFeed):
    """A planned reducer's blocks, which its instance sorts, or a slice's sorted lines."""

    _last_key: tuple[int, bytes] | None = None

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


class ReduceSide(KeySide[JobStep]):
    """Feeds the reducer's process, and takes what it gives."""

    def __init__(self, kernel: Kernel, host: Host, settings: Settings, writer: RowWriter) -> None:
        self._unmerged = OutputsWriter(kernel)
        takers: dict[str, Any] = {ROWS: writer.write, RUN: writer.begin_run, UNMERGED: self._unmerged.add}
        super().__init__(kernel, host, takers, unkept=[UNMERGED])
        self._settings = settings
        self._notices: dict[str, Any] | None = None  # a slice finds them in its portions

    def reduce(self, delivery: Delivery) -> None:
        kernel, self._notices = self._kernel, _summed(delivery.notices)
        batches = _blocks_in(delivery, kernel.spec.budget.batch)
        first = next(batches, [])
        # Hadoop, too, keeps nothing of a reducer with no input. But a step with none at all runs one.
        if not first and (self._notices["sent_any"] or delivery.reducer):
            return
        portions = (Portion(delivery.reducer, 0, 0, 0, blocks) for blocks in chain([first], batches))
        feed = ReduceFeed(kernel, portions, delivery.total("rows"), delivery.total("bytes"))
        with contextlib.closing(self._unmerged):
            self._reduce_planned(feed, delivery)

    def reduce_slice(self, work: Slice) -> None:
        with contextlib.closing(self._unmerged):
            self._reduce_slice(ReduceFeed(self._kernel, work), work)

    def merge(self, work: Slice) -> None:
        kernel = self._kernel

        def in_child(step: JobStep, items: Iterator[Any], emit: Emit) -> None:
            merging = Merging(step, marks_order(kernel.spec), emit)
            with self._host.blaming(lambda: on_key("the merge", merging.key)):
                merging.run(starmap(Portion, items))

        def hear(message: tuple[Any, ...]) -> None:
            self._takers[message[0]](*message[1:])

        portions = map(tuple, portions_in(kernel.context.files, work.runs))
        variables = identity_variables(kernel, "reducer", work.first_instance)
        self._host.run("reducer", in_child, portions, hear, variables)

    def _in_child(
        self,
        instance: Instance,
        first: Portion,
        kept: Sequence[Stretch],
        step: JobStep,
        items: Iterator[Any],
        emit: Emit,
    ) -> dict[str, Any]:
        spec = self._kernel.spec
        step.streams.stdout.emit = lambda *rows: emit((ROWS, *rows))
        sorter = Sorter(spec.budget, self._host.directory)
        notices = self._notices or Keys(*first.content).notices
        reduction = Reduction(
            spec, step, self._settings, notices, sorter, emit, first, starmap(Portion, items)
        )
        if spec.keeping:
            reduction.kept_keys = KeptKeys(instance, kept, reduction.phase.output.finish)
        blaming = self._host.blaming(lambda: on_key("the reducer", reduction.key))
        with blaming, instance.serving(reduction, emit, step.streams.stderr.counters):
            return reduction.run()


def _blocks_in(delivery: Delivery, size: int) -> Iterator[list[tuple[int, bytes]]]:
    """Units with some of their lines, about `size` bytes at a time."""
    blocks = (block for _, own in delivery.units() for block in own)
    for some in gathered(blocks, lambda block: len(block.payload), size):
        yield [(block.unit, block.payload) for block in some]


def on_key(who: str, key: bytes | None) -> Blame:
    return Blame(who, key=None if key is None else shorten(key))


def _summed(notices: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What all maps together have told a reducer."""
    last_keys = [bytes.fromhex(notice["last_key"]) for notice in notices if "last_key" in notice]
    return {
        "sent_any": any(notice.get("sent_any") for notice in notices),
        "respelled": any(notice.get("respelled") for notice in notices),
        "filled": {unit for notice in notices for unit in notice.get("filled", ())},
        "last_key": min(last_keys, default=None),
    }
