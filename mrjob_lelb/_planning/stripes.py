"""A grouping job's units: ranges of stripes, with the heavy keys placed among them."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from typing import AbstractSet, Sequence

from mrjob_lelb._core.plan import Unit
from mrjob_lelb._core.routing import HASHES, stripe_hash
from mrjob_lelb._planning.dealing import Dealing, Owner
from mrjob_lelb._planning.figures import tidy, tidy_share
from mrjob_lelb._planning.lots import Columns, Lot
from mrjob_lelb._planning.ranges import shortest_cut

_MOST_MOVES = 64  # keys that are placed to relieve one reducer


@dataclass
class Span:
    """A range in the making. It is either striped, or one key that is alone in it."""

    start: bytes
    owner: Owner = None
    alone: bool = False
    light: list[Lot] = field(default_factory=list)
    heavy: list[tuple[Lot, int]] = field(default_factory=list)  # each with its reducer
    size: float = 0  # of the light lots
    stripes: dict[int, int] = field(default_factory=dict)  # by reducer, the lowest hash that it takes
    light_loads: dict[int, float] = field(default_factory=dict)  # by reducer
    moved: dict[bytes, int] = field(default_factory=dict)  # light keys that left their stripe, and for where


class Stripes:
    """Lays a dealing out as units.

    The shares of a dealing hold on average. So every key that the counts know well is then hashed to its
    real stripe, and where chance has overloaded a reducer, some of its keys are placed on others.
    """

    def __init__(self, columns: Columns, dealing: Dealing, tolerance: float) -> None:
        self._columns = columns
        self._dealing = dealing
        self._tolerance = tolerance
        self.spans: list[Span] = []
        self.units: list[Unit] = []
        self.placed: dict[bytes, int] = {}
        self.held: list[dict[int, float]] = []  # by unit, as in a lot
        self.loads: list[float] = []  # by unit, not rounded
        self._movable: dict[int, list[tuple[float, bytes, Span]]] = defaultdict(list)  # by reducer

    def lay_out(
        self, lots: Sequence[Lot], owners: Sequence[Owner], alone: AbstractSet[int], unit_bytes: float
    ) -> None:
        self._cut(lots, owners, alone, unit_bytes)
        for span in self.spans:
            self._hash_known_keys(span)
        self._even_out_chance()
        for span in self.spans:
            if span.alone:
                for lot, reducer in span.heavy:
                    self._add(lot.unit._replace(start=span.start, reducer=reducer), lot.held, lot.load)
            else:
                self._add_stripes(span)

    def _cut(
        self, lots: Sequence[Lot], owners: Sequence[Owner], alone: AbstractSet[int], unit_bytes: float
    ) -> None:
        """Join neighbouring lots that are treated alike, for as long as a stripe of them fits a unit."""
        keys, spans = self._columns.keys, [Span(b"")]
        for number, (lot, owner) in enumerate(zip(lots, owners)):
            span, key = spans[-1], keys[lot.first]
            if number in alone:
                if not number or lots[number - 1].first != lot.first:  # not a further piece
                    spans += [Span(key, alone=True), Span(key + b"\0")]
                spans[-2].heavy.append((lot, self._dealing.reducer_of[number]))
            elif number in self._dealing.reducer_of:
                span.heavy.append((lot, self._dealing.reducer_of[number]))
            else:
                fits = span.size + lot.size <= unit_bytes * len(self._dealing.reducers_of[owner])
                if span.light and not (
                    fits and span.owner == owner and span.light[0].combined == lot.combined
                ):
                    span = Span(shortest_cut(keys[lots[number - 1].end - 1], key))
                    spans.append(span)
                span.owner = owner
                span.light.append(lot)
                span.size += lot.size
        # Nothing says that keys beyond all that were counted, such as next month's, lie on the same nodes.
        if spans[0].owner is not None:
            spans[0].start = keys[0]
            spans.insert(0, Span(b""))
        if spans[-1].owner is not None:
            spans.append(Span(keys[-1] + b"\0"))
        # A span that starts where the next one does has no keys.
        self.spans = [span for span, following in zip(spans, spans[1:]) if span.start != following.start]
        self.spans.append(spans[-1])

    def _shares(self, span: Span) -> dict[int, float]:
        """By reducer. Where no light key was counted, none is expected to fill any gap."""
        shares = self._dealing.shares[span.owner] if span.light else self._dealing.even_shares(None)
        return {reducer: share for reducer, share in shares.items() if share}

    def _hash_known_keys(self, span: Span) -> None:
        if span.alone:
            return
        columns = self._columns
        shares = self._shares(span)
        lowest_hashes = [
            min(round(before * HASHES), HASHES) for before in accumulate([0.0, *shares.values()])
        ]
        span.stripes = dict(zip(shares, lowest_hashes))
        span.light_loads = dict.fromkeys(shares, 0.0)
        reducers, bounds = list(shares), lowest_hashes[1:-1]
        unknown = sum(lot.load for lot in span.light)
        for lot in span.light if bounds else ():
            for key, load in enumerate(columns.loads(lot.first, lot.end, lot.combined), lot.first):
                if load and columns.is_known(key):
                    reducer = reducers[bisect_right(bounds, stripe_hash(columns.keys[key]))]
                    span.light_loads[reducer] += load
                    self._movable[reducer].append((load, columns.keys[key], span))
                    unknown -= load
        for reducer, share in shares.items():
            span.light_loads[reducer] += max(unknown, 0) * share

    def _even_out_chance(self) -> None:
        dealing = self._dealing
        everyone = dealing.reducers_of[None]
        height = max(dealing.fair * (1 + self._leeway()), *map(dealing.height, everyone))
        room = [height * capacity for capacity in dealing.capacities]
        for span in self.spans:
            for reducer, load in span.light_loads.items():
                room[reducer] -= load
            for lot, reducer in span.heavy:
                room[reducer] -= lot.load
        for reducer, movable in self._movable.items():
            if room[reducer] >= 0:
                continue
            movable.sort(key=lambda candidate: candidate[0], reverse=True)
            moves_left = _MOST_MOVES
            for load, key, span in movable:
                if room[reducer] >= 0 or not moves_left:
                    break
                target = max(span.stripes, key=room.__getitem__)
                if room[target] - load > room[reducer] / 2:  # it may overflow, but by far less
                    span.moved[key] = target
                    span.light_loads[reducer] -= load
                    span.light_loads[target] += load
                    room[reducer] += load
                    room[target] -= load
                    moves_left -= 1

    def _leeway(self) -> float:
        """The excess that is left alone: a part of the tolerance, or what could be the sample's noise."""
        columns = self._columns
        seen_by_each = sum(columns.records) * columns.fraction / len(self._dealing.capacities)
        noise = 2 / math.sqrt(max(seen_by_each, 1)) if columns.fraction < 1 else 0
        return max(self._tolerance / 4, noise)

    def _add_stripes(self, span: Span) -> None:
        """A reducer that has only placed keys in this range gets a stripe that takes no hash."""
        heavy_on: dict[int, list[Lot]] = defaultdict(list)
        for lot, reducer in span.heavy:
            heavy_on[reducer].append(lot)
        stripes = {**span.stripes, **dict.fromkeys(sorted(heavy_on.keys() - span.stripes.keys()), HASHES)}
        light = _joined([(lot, 1.0) for lot in span.light])
        shares = self._shares(span)
        unit_of = {}
        for reducer, lowest_hash in stripes.items():
            share = (
                max(span.light_loads.get(reducer, 0), 0) / light.load
                if light.load
                else shares.get(reducer, 0)
            )
            own = _joined([(light, share), *((lot, 1.0) for lot in heavy_on[reducer])])
            stripe = lowest_hash if len(stripes) > 1 else None
            unit_of[reducer] = len(self.units)
            self._add(own.unit._replace(start=span.start, reducer=reducer, stripe=stripe), own.held, own.load)
        if len(stripes) > 1:
            self.placed.update(
                (self._columns.keys[lot.first], unit_of[reducer]) for lot, reducer in span.heavy
            )
            self.placed.update((key, unit_of[reducer]) for key, reducer in span.moved.items())

    def _add(self, unit: Unit, held: dict[int, float], load: float) -> None:
        self.units.append(unit)
        self.held.append(held)
        self.loads.append(load)


def _joined(parts: Sequence[tuple[Lot, float]]) -> Lot:
    """The figures of these shares of lots, taken together."""
    held: dict[int, float] = defaultdict(float)
    for lot, share in parts:
        for node, count in lot.held.items() if share else ():
            held[node] += count * share
    figures = {
        name: tidy(sum(getattr(lot.unit, name) * share for lot, share in parts))
        for name in ("records", "reduced", "arriving", "keys")
    }
    load = sum(lot.load * share for lot, share in parts)
    # β is of a key, so it is averaged over the lots, and not taken from their sum.
    records = sum(lot.unit.records * share for lot, share in parts)
    on_one_node = sum(lot.unit.records * lot.unit.share * share for lot, share in parts)
    unit = Unit(b"", 0)._replace(
        **figures,
        load=tidy(load),
        share=tidy_share(on_one_node / records) if records else 1,
        holders=max((lot.unit.holders for lot, _ in parts), default=1),
    )
    return Lot(0, 0, unit, dict(held), load, size=0, combined=False)
