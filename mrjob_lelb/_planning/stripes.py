"""A grouping job's units: ranges of stripes, with the heavy keys placed among them."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate, count
from typing import AbstractSet, Callable, NamedTuple, Sequence

from mrjob_lelb._core.plan import Unit
from mrjob_lelb._core.routing import HASHES, stripe_hash
from mrjob_lelb._planning.dealing import Dealing, Owner
from mrjob_lelb._planning.figures import tidy, tidy_share
from mrjob_lelb._planning.lots import Columns, Lot
from mrjob_lelb._planning.ranges import shortest_cut

_MOST_MOVES = 64  # keys that are placed to relieve one reducer


@dataclass
class Draft:
    """A range in the making. It is either striped, or one key that is alone in it."""

    start: bytes
    owner: Owner = None
    alone: bool = False
    light: list[Lot] = field(default_factory=list)
    heavy: list[tuple[Lot, int]] = field(default_factory=list)  # each with its reducer
    size: float = 0  # of the light lots
    stripes: dict[int, int] = field(default_factory=dict)  # by reducer, the lowest hash that it takes
    light_loads: dict[int, float] = field(default_factory=dict)  # by reducer
    light_records: dict[int, float] = field(default_factory=dict)  # likewise, as they arrive
    moved: dict[bytes, int] = field(default_factory=dict)  # light keys that left their stripe, and for where


class LightKey(NamedTuple):
    """A key that the counts know well, in the range that it is hashed in."""

    key: bytes
    load: float
    records: float
    draft: Draft

    def add_to(self, reducer: int, times: int = 1) -> None:
        self.draft.light_loads[reducer] += times * self.load
        self.draft.light_records[reducer] += times * self.records


class Stripes:
    """Lays a dealing out as units.

    The shares of a dealing hold on average. So every key that the counts know well is then hashed to its
    real stripe, and where chance has overloaded a reducer, some of its keys are placed on others.
    """

    def __init__(self, columns: Columns, dealing: Dealing, tolerance: float) -> None:
        self._columns = columns
        self._dealing = dealing
        self._tolerance = tolerance
        self.drafts: list[Draft] = []
        self.units: list[Unit] = []
        self.placed: dict[bytes, int] = {}
        self.held: list[dict[int, float]] = []  # by unit, as in a lot
        self.loads: list[float] = []  # by unit, not rounded
        self._movable: dict[int, list[LightKey]] = defaultdict(list)  # by reducer

    def lay_out(
        self, lots: Sequence[Lot], owners: Sequence[Owner], alone: AbstractSet[int], unit_bytes: float
    ) -> None:
        self._cut(lots, owners, alone, unit_bytes)
        for draft in self.drafts:
            self._hash_known_keys(draft)
        self._even_out_chance()
        for draft in self.drafts:
            if draft.alone:
                for lot, reducer in draft.heavy:
                    self._add(lot.unit._replace(start=draft.start, reducer=reducer), lot.held, lot.load)
            else:
                self._add_stripes(draft)

    def _cut(
        self, lots: Sequence[Lot], owners: Sequence[Owner], alone: AbstractSet[int], unit_bytes: float
    ) -> None:
        """Join neighbouring lots that are treated alike, for as long as a stripe of them fits a unit."""
        keys, drafts = self._columns.keys, [Draft(b"")]
        for number, (lot, owner) in enumerate(zip(lots, owners)):
            draft, key = drafts[-1], keys[lot.first]
            if number in alone:
                if not number or lots[number - 1].first != lot.first:  # not a further piece
                    drafts += [Draft(key, alone=True), Draft(key + b"\0")]
                drafts[-2].heavy.append((lot, self._dealing.reducer_of[number]))
            elif number in self._dealing.reducer_of:
                draft.heavy.append((lot, self._dealing.reducer_of[number]))
            else:
                fits = draft.size + lot.size <= unit_bytes * len(self._dealing.reducers_of[owner])
                if draft.light and not (
                    fits and draft.owner == owner and draft.light[0].combined == lot.combined
                ):
                    draft = Draft(shortest_cut(keys[lots[number - 1].end - 1], key))
                    drafts.append(draft)
                draft.owner = owner
                draft.light.append(lot)
                draft.size += lot.size
        # Nothing says that keys beyond all that were counted, such as next month's, lie on the same nodes.
        if drafts[0].owner is not None:
            drafts[0].start = keys[0]
            drafts.insert(0, Draft(b""))
        if drafts[-1].owner is not None:
            drafts.append(Draft(keys[-1] + b"\0"))
        # A draft that starts where the next one does has no keys.
        self.drafts = [
            draft for draft, following in zip(drafts, drafts[1:]) if draft.start != following.start
        ]
        self.drafts.append(drafts[-1])

    def _shares(self, draft: Draft) -> dict[int, float]:
        """By reducer. Where no light key was counted, none is expected to fill any gap."""
        shares = self._dealing.shares[draft.owner] if draft.light else self._dealing.even_shares(None)
        return {reducer: share for reducer, share in shares.items() if share}

    def _hash_known_keys(self, draft: Draft) -> None:
        if draft.alone:
            return
        columns = self._columns
        shares = self._shares(draft)
        lowest_hashes = [
            min(round(before * HASHES), HASHES) for before in accumulate([0.0, *shares.values()])
        ]
        draft.stripes = dict(zip(shares, lowest_hashes))
        draft.light_loads, draft.light_records = dict.fromkeys(shares, 0.0), dict.fromkeys(shares, 0.0)
        reducers, bounds = list(shares), lowest_hashes[1:-1]
        unknown = sum(lot.load for lot in draft.light)
        unknown_records = sum(sum(lot.held.values()) for lot in draft.light)
        for lot in draft.light if bounds else ():
            stretch = lot.first, lot.end, lot.combined
            for key, load, records in zip(
                count(lot.first), columns.loads(*stretch), columns.arriving(*stretch)
            ):
                if load and columns.is_known(key):
                    known = LightKey(columns.keys[key], load, records, draft)
                    reducer = reducers[bisect_right(bounds, stripe_hash(known.key))]
                    known.add_to(reducer)
                    self._movable[reducer].append(known)
                    unknown -= load
                    unknown_records -= records
        for reducer, share in shares.items():
            draft.light_loads[reducer] += max(unknown, 0) * share
            draft.light_records[reducer] += max(unknown_records, 0) * share

    def _even_out_chance(self) -> None:
        dealing = self._dealing
        everyone = dealing.reducers_of[None]
        height = max(dealing.fair * (1 + self._leeway()), *map(dealing.height, everyone))
        room = [height * capacity for capacity in dealing.capacities]
        for draft in self.drafts:
            for reducer, load in draft.light_loads.items():
                room[reducer] -= load
            for lot, reducer in draft.heavy:
                room[reducer] -= lot.load
        for reducer, movable in self._movable.items():
            if room[reducer] >= 0:
                continue
            movable.sort(key=lambda candidate: candidate.load, reverse=True)
            moves_left = _MOST_MOVES
            for known in movable:
                key, load, _, draft = known
                if room[reducer] >= 0 or not moves_left:
                    break
                target = max(draft.stripes, key=room.__getitem__)
                if room[target] - load > room[reducer] / 2:  # it may overflow, but by far less
                    draft.moved[key] = target
                    known.add_to(reducer, times=-1)
                    known.add_to(target)
                    room[reducer] += load
                    room[target] -= load
                    moves_left -= 1

    def _leeway(self) -> float:
        """The excess that is left alone: a part of the tolerance, or what could be the sample's noise."""
        columns = self._columns
        seen_by_each = sum(columns.records) * columns.fraction / len(self._dealing.capacities)
        noise = 2 / math.sqrt(max(seen_by_each, 1)) if columns.fraction < 1 else 0
        return max(self._tolerance / 4, noise)

    def _add_stripes(self, draft: Draft) -> None:
        """A reducer that has only placed keys in this range gets a stripe that takes no hash."""
        heavy_on: dict[int, list[Lot]] = defaultdict(list)
        for lot, reducer in draft.heavy:
            heavy_on[reducer].append(lot)
        stripes = {**draft.stripes, **dict.fromkeys(sorted(heavy_on.keys() - draft.stripes.keys()), HASHES)}
        light = _joined([(lot, 1.0) for lot in draft.light])
        shares = self._shares(draft)
        light_records = sum(light.held.values())
        unit_of = {}
        for reducer, lowest_hash in stripes.items():
            share = (
                max(draft.light_records.get(reducer, 0), 0) / light_records
                if light_records
                else shares.get(reducer, 0)
            )
            own = _joined([(light, share), *((lot, 1.0) for lot in heavy_on[reducer])])
            # Unless loads are records, a stripe's share of the one is not its share of the other.
            load = max(draft.light_loads.get(reducer, 0), 0) + sum(lot.load for lot in heavy_on[reducer])
            stripe = lowest_hash if len(stripes) > 1 else None
            unit_of[reducer] = len(self.units)
            unit = own.unit._replace(start=draft.start, reducer=reducer, stripe=stripe, load=tidy(load))
            self._add(unit, own.held, load)
        if len(stripes) > 1:
            self.placed.update(
                (self._columns.keys[lot.first], unit_of[reducer]) for lot, reducer in draft.heavy
            )
            self.placed.update((key, unit_of[reducer]) for key, reducer in draft.moved.items())

    def _add(self, unit: Unit, held: dict[int, float], load: float) -> None:
        self.units.append(unit)
        self.held.append(held)
        self.loads.append(load)


def _joined(shares: Sequence[tuple[Lot, float]]) -> Lot:
    """The figures of these shares of lots, taken together."""

    def total(figure: Callable[[Unit], float]) -> float:
        return sum(figure(lot.unit) * share for lot, share in shares)

    held: dict[int, float] = defaultdict(float)
    for lot, share in shares:
        for node, records in lot.held.items() if share else ():
            held[node] += records * share
    load = sum(lot.load * share for lot, share in shares)
    records = total(lambda unit: unit.records)
    unit = Unit(
        b"",
        0,
        records=tidy(records),
        reduced=tidy(total(lambda unit: unit.reduced)),
        arriving=tidy(total(lambda unit: unit.arriving)),
        load=tidy(load),
        keys=tidy(total(lambda unit: unit.keys)),
        # β is of a key, so it is averaged over the lots, and not taken from their sum.
        share=tidy_share(total(lambda unit: unit.records * unit.share) / records) if records else 1,
        holders=max((lot.unit.holders for lot, _ in shares), default=1),
    )
    return Lot(0, 0, unit, dict(held), load, size=0, combined=False)
