"""A map task of a user's job: a process for each file of its split."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from itertools import chain, groupby, starmap
from typing import Any, Iterable, Iterator, Sequence

from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._io.splits import Chunk, Rejected, Source, Span
from mrjob_lelb._user.mapping.dispatch import UNROUTED, Dispatch
from mrjob_lelb._user.mapping.mapper import Mapping
from mrjob_lelb._user.process.child import Emit
from mrjob_lelb._user.process.host import Host
from mrjob_lelb._user.records.natural import in_natural_order
from mrjob_lelb._user.records.sorting import Sorter
from mrjob_lelb._user.settings import Settings
from mrjob_lelb._user.step import JobStep


class MapSide:
    """Runs the mapper, and the combiner where that needs a process of its own."""

    def __init__(self, kernel: Kernel, host: Host, settings: Settings, split: int) -> None:
        self._kernel, self._host, self._settings, self._spec = kernel, host, settings, kernel.spec
        self._spans = kernel.spec.splits[split].spans
        self._turn = split
        self._waiting: dict[int, list[tuple[int, bytes]]] = defaultdict(list)  # by unit: records, and lines
        self._waiting_bytes = 0
        self._variables: dict[str, str] = {}

    def write(self, chunks: Iterable[Chunk], write: Emit) -> None:
        """For a step with no shuffle."""

        def work(step: JobStep, items: Iterator[Any], emit: Emit) -> dict[str, int]:
            mapper = step.started("mapper")
            mapper.output.emit = lambda *rows: emit(rows)
            mapping = Mapping(
                step, mapper, starmap(Chunk, items), self._spec.sources, lambda row: emit([*row])
            )
            with self._host.blaming(lambda: "the mapper", mapping.place):
                mapper.output.add(mapping.pairs(shuffled=False), mapper.writer())
                mapper.output.finish()
            return {"input_records": mapping.lines_read, "records": mapper.output.rows()}

        for items in self._files(chunks):
            self._kernel.tally.update(
                self._host.run("mapper", work, items, self._sifting(write), self._variables)
            )

    def send(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        self._sender = sender

        def work(step: JobStep, items: Iterator[Any], emit: Emit) -> dict[str, Any]:
            mapping = Mapping(
                step,
                step.started("mapper"),
                starmap(Chunk, items),
                self._spec.sources,
                lambda row: emit([*row]),
            )
            dispatch = self._dispatch(step, emit)
            with self._host.blaming(
                lambda: dispatch.doing, lambda: mapping.place() if dispatch.doing == "the mapper" else None
            ):
                dispatch.send_mapped(mapping.pairs(shuffled=True))
            return {**dispatch.findings(), "input_records": mapping.lines_read}

        for items in self._files(chunks):
            self._note(self._host.run("mapper", work, items, self._sifting(self._take), self._variables))
        while self._waiting:  # a second time for what a combiner gave
            self._send_waiting()

    def _files(self, chunks: Iterable[Chunk]) -> Iterator[Iterator[Any]]:
        """Each file's chunks, as plain data. Each gets a mapper of its own, even an empty one."""
        by_file = groupby(chunks, lambda chunk: chunk.source)
        ahead = next(by_file, None)
        if not self._spec.sources and self._turn == 0:
            yield iter(())
        for source, spans in groupby(self._spans, lambda span: span.source):
            self._variables = input_variables(self._spec.sources[source], list(spans))
            if ahead and ahead[0] == source:
                yield map(tuple, ahead[1])
                ahead = next(by_file, None)
            else:
                yield iter(())

    def _sifting(self, take: Emit) -> Emit:
        """A list is a row that the input protocol could not read."""
        bad_records = self._kernel.bad_records
        return lambda given: bad_records.add(Rejected(*given)) if isinstance(given, list) else take(given)

    def _dispatch(self, step: JobStep, emit: Emit) -> Dispatch:
        return Dispatch(
            self._spec,
            step,
            self._settings,
            lambda *block: emit(block),
            self._sender.remote_first,
            self._turn,
        )

    def _take(self, block: tuple[int, int, bytes]) -> None:
        """Small blocks wait for more of their unit, so that small files do not make small blocks."""
        unit, records, lines = block
        self._kernel.notice["sent_any"] = True
        if unit != UNROUTED and len(self._spans) == 1:
            self._sender.send(Block(*block))
            return
        self._waiting[unit].append((records, lines))
        self._waiting_bytes += len(lines) + 100
        if self._waiting_bytes >= self._spec.budget.in_flight:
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

            with self._host.blaming(lambda: "the combiner"):
                dispatch.send_combined(chain.from_iterable(calls()))
            return dispatch.findings()

        self._note(self._host.run("combiner", work, iter(payloads), self._take, self._variables))

    def _note(self, findings: dict[str, Any]) -> None:
        notice, tally = self._kernel.notice, self._kernel.tally
        tally.update(records=findings["records"], input_records=findings.get("input_records", 0))
        self._turn += findings["records"]
        if findings["respelled"]:
            notice["respelled"] = True
        if findings["filled"]:
            notice["filled"] = sorted({*findings["filled"], *notice.get("filled", ())})
        if findings["last_key"] is not None:
            last_key = findings["last_key"].hex()
            notice["last_key"] = min(last_key, notice.get("last_key", last_key))


def input_variables(source: Source, spans: Sequence[Span]) -> dict[str, str]:
    """Hadoop's variables for the input file, under their old and new names."""
    start = spans[0].start if spans[0].start > source.skip else 0
    length = spans[-1].end - start
    if source.whole and source.original and "://" not in source.original:  # tasks read a decompressed copy
        with contextlib.suppress(OSError):
            length = os.path.getsize(source.original)
    values = {"file": source.uri, "start": start, "length": length}
    return {
        f"{era}map_input_{name}": str(value) for era in ("", "mapreduce_") for name, value in values.items()
    }
