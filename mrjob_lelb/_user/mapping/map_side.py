"""A map task of a user's job: a process for each file of its split, or of its slice."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from itertools import chain, starmap
from typing import Any, Callable, Iterable, Iterator, Mapping

from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.raised import Raised
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.slices import Slice
from mrjob_lelb._io.splits import Chunk, Rejected
from mrjob_lelb._user.mapping.dispatch import UNROUTED, Dispatch
from mrjob_lelb._user.mapping.feed import MapFeed, is_compressed
from mrjob_lelb._user.mapping.mapper import MapperLoop, Rows, guard_mapper
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.process.code_host import Blame
from mrjob_lelb._user.process.host import Host
from mrjob_lelb._user.records.codec import Pair
from mrjob_lelb._user.records.natural import in_natural_order
from mrjob_lelb._user.records.sorting import Sorter
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.skipping import RAISED
from mrjob_lelb._user.slicing.identity import identity_variables
from mrjob_lelb._user.slicing.instance import Instance
from mrjob_lelb._user.slicing.output import ROWS, RUN, RowWriter
from mrjob_lelb._user.slicing.portions import Portion
from mrjob_lelb._user.step import JobStep
from mrjob_lelb._user.trials.gathering import within_bounds

_BLOCK, _FOUND, _REJECTED = "block", "found", "rejected"  # an instance's messages

_Runs = Callable[[bool], Iterator[Iterator[Pair]]]  # `MapperLoop.runs`
_Work = Callable[[JobStep, MapperLoop, _Runs, Emit], None]  # it runs in the child


class MapSide:
    """Runs the mapper, and the combiner where that needs a process of its own."""

    def __init__(
        self, kernel: Kernel, host: Host, settings: Settings, split: int, work: Slice | Iterable[Chunk]
    ) -> None:
        self._kernel, self._host, self._settings, self._spec = kernel, host, settings, kernel.spec
        self._feed = MapFeed(kernel, split, work)
        self._has_many_files = isinstance(work, Slice) or len(kernel.spec.splits[split].spans) > 1
        # The task number of the next instance, and the step to the one after it.
        self._number, self._stride = (
            (work.first_instance, 1) if isinstance(work, Slice) else (split, len(kernel.spec.splits))
        )
        self._waiting: dict[int, list[tuple[int, bytes]]] = defaultdict(list)  # by unit: records, and lines
        self._waiting_bytes = 0
        self._variables: dict[str, str] = {}
        self._turn = 0
        self._trial_rows: list[bytes] = []

    def write(self, writer: RowWriter) -> None:
        """For a step with no shuffle."""

        def work(step: JobStep, loop: MapperLoop, runs: _Runs, emit: Emit) -> None:
            output = loop.phase.output
            output.emit = lambda *rows: emit((ROWS, *rows))
            with self._host.blaming(lambda: Blame("the mapper", loop.place())):
                for pairs in runs(False):
                    output.add(pairs, loop.phase.writer())
                    output.finish()

        def write(data: bytes, *marks: Any) -> None:
            self._kernel.tally["records"] += data.count(b"\n")
            writer.write(data, *marks)

        self._each_file(work, {ROWS: write, RUN: writer.begin_run})

    def send(self, sender: Sender) -> None:
        self._sender = sender

        def work(step: JobStep, loop: MapperLoop, runs: _Runs, emit: Emit) -> None:
            dispatch = self._dispatch(step, emit)
            with self._host.blaming(
                lambda: Blame(dispatch.aside) if dispatch.aside else Blame("the mapper", loop.place())
            ):
                for pairs in runs(True):
                    dispatch.send_mapped(pairs)
                    emit((_FOUND, dispatch.findings()))

        self._each_file(work, {_BLOCK: self._take, _FOUND: self._note, RUN: self._begin_run})
        self._send_all_waiting()
        if self._trial_rows:
            self._kernel.notice["trial"] = [row.hex() for row in self._trial_rows]

    def _each_file(self, work: _Work, takers: Mapping[str, Callable[..., None]]) -> None:
        feed = self._feed
        takers = {**takers, RAISED: lambda *fields: self._kernel.errors.add(Raised(*fields))}
        hear = feed.hearing({**takers, _REJECTED: lambda *row: self._kernel.bad_records.add(Rejected(*row))})
        for stretch in feed.kept:
            takers[RUN](stretch.task, stretch.first)
            feed.give_again(stretch)
            self._kernel.tally["input_records"] += stretch.items
        for first in feed.instances():
            rows = Rows(*first.content)
            self._variables = {**rows.variables, **identity_variables(self._kernel, "mapper", self._number)}
            self._number += self._stride
            self._turn = first.task + first.file
            with feed.running(first, rows.is_alone) as instance:
                in_child = partial(self._in_child, work, instance, first)
                count = self._host.run("mapper", in_child, feed.items(), hear, self._variables)
            feed.finished(first, count, count)
            self._kernel.tally["input_records"] += count

    def _in_child(
        self, work: _Work, instance: Instance, first: Portion, step: JobStep, items: Iterator[Any], emit: Emit
    ) -> int:
        """Return the number of rows."""
        portions, sources, plan = starmap(Portion, items), self._spec.sources, self._spec.plan
        loop = MapperLoop(
            step, step.started("mapper"), portions, sources, lambda row: emit((_REJECTED, *row))
        )
        if step.skips_errors and "mapper" in step.has:
            guard_mapper(loop, not self._spec.map_only, emit)
        runs = partial(loop.runs, begin_run=lambda *run: emit((RUN, *run)), end_run=instance.end_stretch)
        obstacle = f"{sources[first.file].name} is compressed" if is_compressed(sources, first) else None
        # Which piece gets a value would depend on where the work was cut.
        deals = self._settings.splits and plan.pieces and not (plan.traits.pairwise or step.job.sort_values())
        if deals:
            obstacle = "it deals the values of a split key in turn"
        with instance.serving(loop, emit, step.streams.stderr.counters, obstacle, is_binding=bool(deals)):
            work(step, loop, runs, emit)
        return loop.begun()[0]

    def _dispatch(self, step: JobStep, emit: Emit) -> Dispatch:
        return Dispatch(
            self._spec,
            step,
            self._settings,
            lambda *block: emit((_BLOCK, *block)),
            self._sender.remote_first,
            self._turn,
        )

    def _begin_run(self, split: int, position: int) -> None:
        self._send_all_waiting()
        self._sender.origin = split, position

    def _take(self, unit: int, records: int, lines: bytes) -> None:
        """Small blocks wait for more of their unit, so that small files do not make small blocks."""
        self._kernel.notice["sent_any"] = True
        if unit != UNROUTED and not self._has_many_files:
            self._sender.send(Block(unit, records, lines))
            return
        self._waiting[unit].append((records, lines))
        self._waiting_bytes += len(lines) + 100
        if self._waiting_bytes >= self._spec.budget.in_flight:
            self._send_waiting()

    def _send_all_waiting(self) -> None:
        while self._waiting:  # a second time for what a combiner gave
            self._send_waiting()

    def _send_waiting(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, defaultdict(list), 0
        unrouted = waiting.pop(UNROUTED, None)
        for unit in self._sender.remote_first(waiting):
            records, lines = zip(*waiting.pop(unit))
            self._sender.send(Block(unit, sum(records), b"".join(lines)))
        if unrouted:
            self._combine([lines for _, lines in unrouted])

    def _combine(self, payloads: list[bytes]) -> None:
        """A combiner with an init or a final keeps state. As on Hadoop, each run of it is a new process."""

        def work(step: JobStep, payloads: Iterator[bytes], emit: Emit) -> dict[str, Any]:
            combiner, dispatch = step.started("combiner"), self._dispatch(step, emit)
            codec, sorter = dispatch.codec, Sorter(self._spec.budget, self._host.directory)
            lines = sorter.sorted((payload.split(b"\n")[:-1] for payload in payloads), codec.sort_key)

            def calls() -> Iterator[Any]:
                yield combiner.init()
                for _, key, portions in codec.groups(
                    in_natural_order(codec, lines, sorter) if step.natural else lines
                ):
                    yield combiner.call(key, (value for portion in portions for value in portion)) or ()
                    yield combiner.written()
                yield combiner.final()
                yield combiner.written(finished=True)

            with self._host.blaming(lambda: Blame("the combiner")):
                dispatch.send_combined(chain.from_iterable(calls()))
            return dispatch.findings()

        self._note(
            self._host.run(
                "combiner", work, iter(payloads), lambda sent: self._take(*sent[1:]), self._variables
            )
        )

    def _note(self, findings: dict[str, Any]) -> None:
        notice = self._kernel.notice
        self._kernel.tally["records"] += findings["records"]
        if findings["respelled"]:
            notice["respelled"] = True
        if findings["filled"]:
            notice["filled"] = sorted({*findings["filled"], *notice.get("filled", ())})
        if findings["last_key"] is not None:
            last_key = findings["last_key"].hex()
            notice["last_key"] = min(last_key, notice.get("last_key", last_key))
        self._trial_rows += within_bounds(findings["trial"], self._trial_rows)
