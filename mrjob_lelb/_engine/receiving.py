"""A reducer's side of the shuffle. It checks that exactly what the winning maps sent has arrived."""

from __future__ import annotations

import heapq
import json
import time
from collections import Counter, defaultdict
from itertools import chain, groupby
from typing import Any, BinaryIO, Callable, Iterable, Iterator, Tuple

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._engine import blocks
from mrjob_lelb._engine.blocks import Address, Block, Label
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import Store, Ticket

Line = Tuple[Address, bytes, bytes]  # with its kind and body


def deliveries(lines: Iterable[bytes], spec: Spec, store: Store | None, tasks: int) -> Iterator[Delivery]:
    """One delivery for each of the plan's reducers that this task stands for."""
    records = map(blocks.parse_line, lines)
    for seen, (reducer, own) in enumerate(groupby(records, lambda record: record[0].reducer)):
        if seen and tasks >= len(spec.plan.reducers):
            raise LELBError("one reducer got blocks meant for two: the maps disagree about the binding")
        yield Delivery(spec, store, reducer, own)


class Delivery:
    """All that the maps sent to one of the plan's reducers."""

    def __init__(self, spec: Spec, store: Store | None, reducer: int, records: Iterator[Line]) -> None:
        self.reducer = reducer
        self.manifests: dict[int, dict[str, Any]] = {}
        self.unit_figures: dict[int, list[float]] = {}  # each unit's records and CPU seconds
        #: Told how many records the kernel has been handed so far.
        self.on_progress: Callable[[int], None] = lambda records: None
        self._fetch_bytes = spec.budget.fetch
        self._received: dict[int, Counter[str]] = defaultdict(Counter)
        self._spec, self._store = spec, store
        self._manifest_lines: list[Line] = []
        self._records = self._after_manifests(records)
        self._blocks: Iterator[Block] = iter(())
        #: For each map of this round that has handed back work, the file that holds it.
        self.handed_back = {
            sender: manifest["notice"]["handed_back"]
            for sender, manifest in self.manifests.items()
            if sender >= spec.round.first_task and "handed_back" in manifest.get("notice", ())
        }

    @property
    def notices(self) -> list[dict[str, Any]]:
        """What the maps' kernels had to tell."""
        return [manifest["notice"] for manifest in self.manifests.values() if "notice" in manifest]

    def total(self, name: str) -> int:
        """The blocks, rows or bytes that were sent."""
        return sum(manifest["sent"].get(name, 0) for manifest in self.manifests.values())

    def keep(self, stream: BinaryIO) -> None:
        """Write what has arrived, for the reducer of the round in which the maps' work is complete."""
        for address, kind, body in chain(self._manifest_lines, self._records):
            stream.writelines((address._replace(task=0).encode(), kind, body, b"\n"))

    def open(self, kept: Iterable[Iterable[bytes]] = ()) -> None:
        """Add what earlier rounds have `kept`, and check that every map is there."""
        earlier = [self._after_manifests(map(blocks.parse_line, lines)) for lines in kept]
        maps = self._spec.round.first_task + len(self._spec.splits)
        if set(self.manifests) != set(range(maps)):
            raise LELBError(f"reducer {self.reducer} heard from {len(self.manifests)} of {maps} maps")
        records = heapq.merge(self._records, *earlier, key=_order_of) if earlier else self._records
        self._blocks = self._fetched(records, self._store) if self._store else self._joined(records)

    def units(self) -> Iterator[tuple[int, Iterator[Block]]]:
        """In rising order. The time until the next is asked for counts as the unit's."""
        for unit, blocks_of_unit in groupby(self._with_progress(), lambda block: block.unit):
            figures = self.unit_figures[unit] = [0, 0.0]
            began = time.process_time()
            yield unit, _counted(blocks_of_unit, figures)
            figures[1] = round(time.process_time() - began, 5)

    def verify(self) -> None:
        for _ in self._blocks:
            pass
        for split in {*self.manifests, *self._received}:
            sent, received = self.manifests.get(split, {}).get("sent"), dict(self._received[split])
            if sent != received:
                raise LELBError(f"reducer {self.reducer}: map {split} sent {sent}, but {received} arrived")

    def _after_manifests(self, records: Iterator[Line]) -> Iterator[Line]:
        for record in records:
            address, kind, body = record
            if kind != blocks.MANIFEST:
                return chain([record], records)
            if address.sender in self.manifests:
                raise LELBError(f"reducer {self.reducer} heard twice from the map of split {address.split}")
            label, data = blocks.parse_label(body)
            self.manifests[address.sender] = json.loads(
                label.unpack(address.unit, data, "the shuffle").payload
            )
            self._manifest_lines.append(record)
        return records

    def _with_progress(self) -> Iterator[Block]:
        records = 0
        for block in self._blocks:
            records += block.rows
            self.on_progress(records)
            yield block

    def _joined(self, records: Iterable[Line]) -> Iterator[Block]:
        fragments = []
        for address, kind, body in records:
            if kind == blocks.FRAGMENT:
                fragments.append(body)
                continue
            label, last = self._accept(address, body)
            data = blocks.unescape(b"".join([*fragments, last]))
            fragments.clear()
            yield label.unpack(address.unit, data, "the shuffle")

    def _fetched(self, records: Iterable[Line], store: Store) -> Iterator[Block]:
        wanted: list[tuple[int, Label, Ticket]] = []
        size = 0
        for address, _, body in records:
            label, place = self._accept(address, body)
            wanted.append((address.unit, label, Ticket(place.decode(), label.length)))
            size += label.length
            if size >= self._fetch_bytes:
                yield from self._fetch(wanted, store)
                wanted, size = [], 0
        yield from self._fetch(wanted, store)

    def _fetch(self, wanted: list[tuple[int, Label, Ticket]], store: Store) -> Iterator[Block]:
        if wanted:
            found = store.get(self.reducer, [ticket for _, _, ticket in wanted])
            for (unit, label, _), data in zip(wanted, found):
                yield label.unpack(unit, data, store.name)

    def _accept(self, address: Address, body: bytes) -> tuple[Label, bytes]:
        label, rest = blocks.parse_label(body)
        self._received[address.sender].update(blocks=1, rows=label.rows, bytes=label.length)
        return label, rest


def _order_of(record: Line) -> tuple[int, ...]:
    address = record[0]
    return address.unit, address.split, address.position, address.sequence


def _counted(some: Iterable[Block], figures: list[float]) -> Iterator[Block]:
    for block in some:
        figures[0] += block.rows
        yield block
