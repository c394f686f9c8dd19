"""A map's side of the shuffle."""

from __future__ import annotations

import json
import time
from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable, Iterable, NamedTuple, Sequence

from mrjob_lelb._engine.blocks import MANIFEST, NO_UNIT, STORED, Address, Block, Label, bodies_of, pack
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._engine.stores import Parcel, Store

_PUT_BYTES = 1 << 20
_MAPS_FOR_A_TRIAL = 16


class Sender:
    """Sends blocks to their reducers: in the task's output, or through a store with only their list there."""

    def __init__(self, spec: Spec, split: int, context: TaskContext) -> None:
        self._spec = spec
        self.split = split
        #: The split and the position in it of the rows that are being mapped. A slice moves it for each run.
        self.origin = split, 0
        self._number = spec.round.first_task + split
        self._context = context
        self._own_host = spec.hosts[spec.splits[split].node]  # by the plan
        self._tasks: Sequence[int] = ()
        self._sequence = 0
        self._hosts = [spec.host_of(reducer) for reducer in range(len(spec.plan.reducers))]
        self._sent: list[Counter[str]] = [Counter() for _ in self._hosts]
        store = context.store(spec)
        self._uploader = store and _Uploader(store, spec, self._list_stored)

    def remote_first(self, units: Iterable[int]) -> list[int]:
        """MLSR's order: what is owned elsewhere travels while the node reduces its own."""

        def turn(unit: int) -> tuple[bool, bool, int, int]:
            reducer = self._spec.plan.units[unit].reducer
            host = self._hosts[reducer]
            # Each map starts with the host after its own, or they would all crowd one link.
            return host == self._own_host, host < self._own_host, reducer, unit

        return sorted(units, key=turn)

    def send(self, block: Block) -> None:
        reducer = self._spec.plan.units[block.unit].reducer
        label, data = pack(block, self._spec.shuffle.compress and self._is_remote(block.unit))
        self._sent[reducer].update(blocks=1, rows=block.rows, bytes=len(data))
        if self._uploader:
            parcel = Parcel(reducer, self._spec.address_of(reducer), data)
            self._uploader.add(parcel, _Listing(block.unit, self.origin, label))
        else:
            for body in bodies_of(label, data):
                self._emit(reducer, block.unit, self.origin, body)

    def finish(self, notice: dict[str, Any], stats: Callable[[], dict[str, Any]]) -> None:
        """Tell every reducer what it should have got. The map's figures ride along to one of them."""
        overlap = self._uploader.finish() if self._uploader else 0.0
        self._tasks = self._tasks or self._context.task_numbers(self._spec)
        for reducer, sent in enumerate(self._sent):
            manifest: dict[str, Any] = {"host": self._context.host(self._own_host), "sent": sent}
            # Records for a trial may be many. The first reducer runs it, and those of a few maps will do.
            takes_trial = reducer == 0 and self.split < _MAPS_FOR_A_TRIAL
            if notice:
                manifest["notice"] = {name: notice[name] for name in notice if takes_trial or name != "trial"}
            if reducer == self.split % len(self._sent):
                manifest["stats"] = {**stats(), "overlap_seconds": overlap}
            label, data = pack(Block(NO_UNIT, 0, json.dumps(manifest).encode()), compress=False)
            self._emit(reducer, NO_UNIT, (self._number, 0), MANIFEST + label.encode() + data)
        self._context.outbox.flush()

    def _is_remote(self, unit: int) -> bool:
        return self._hosts[self._spec.plan.units[unit].reducer] != self._own_host

    def _list_stored(self, listing: _Listing, place: str) -> None:
        unit, origin, label = listing
        self._emit(
            self._spec.plan.units[unit].reducer, unit, origin, STORED + label.encode() + place.encode()
        )

    def _emit(self, reducer: int, unit: int, origin: tuple[int, int], body: bytes) -> None:
        # Bound at the first record, so that waiting for the reducers overlaps with mapping.
        self._tasks = self._tasks or self._context.task_numbers(self._spec)
        self._sequence += 1
        split, position = origin
        address = Address(self._tasks[reducer], reducer, split, unit, self._sequence, position, self._number)
        self._context.outbox.writelines((address.encode(), body, b"\n"))


class _Listing(NamedTuple):
    """What a reducer is told of a block, once the store has given it a place."""

    unit: int
    origin: tuple[int, int]
    label: Label


class _Uploader:
    """Writes to a store in the background, with bounded bytes in flight."""

    def __init__(self, store: Store, spec: Spec, stored: Callable[[_Listing, str], None]) -> None:
        self._store = store
        self._stored = stored
        self._thread = ThreadPoolExecutor(1) if spec.shuffle.overlap else None
        self._most_in_flight = spec.budget.in_flight
        self._parcels: list[Parcel] = []
        self._listings: list[_Listing] = []
        self._gathered = self._in_flight = 0
        self._puts: deque[tuple[Future[list[str]], list[_Listing]]] = deque()
        self._sending_seconds = self._waiting_seconds = 0.0

    def add(self, parcel: Parcel, listing: _Listing) -> None:
        self._parcels.append(parcel)
        self._listings.append(listing)
        self._gathered += listing.label.length
        if self._gathered >= min(_PUT_BYTES, self._most_in_flight):
            self._dispatch()
        while self._puts and (self._in_flight > self._most_in_flight or self._puts[0][0].done()):
            self._collect()

    def finish(self) -> float:
        """Return for how long sending and reducing overlapped."""
        if self._parcels:
            self._dispatch()
        while self._puts:
            self._collect()
        self._store.finish()
        if not self._thread:
            return 0.0
        self._thread.shutdown()
        return max(self._sending_seconds - self._waiting_seconds, 0.0)

    def _dispatch(self) -> None:
        if self._thread:
            put = self._thread.submit(self._put, self._parcels)
        else:
            put = Future()
            put.set_result(self._put(self._parcels))
        self._puts.append((put, self._listings))
        self._in_flight += self._gathered
        self._parcels, self._listings, self._gathered = [], [], 0

    def _put(self, parcels: list[Parcel]) -> list[str]:
        began = time.monotonic()
        places = self._store.put(parcels)
        self._sending_seconds += time.monotonic() - began
        return places

    def _collect(self) -> None:
        put, listings = self._puts.popleft()
        began = time.monotonic()
        places = put.result()
        self._waiting_seconds += time.monotonic() - began
        for listing, place in zip(listings, places):
            self._in_flight -= listing.label.length
            self._stored(listing, place)
