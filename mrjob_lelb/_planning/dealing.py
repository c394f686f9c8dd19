"""A grouping job's heavy keys onto reducers, and the shares in which stripes fill the room that is left."""

from __future__ import annotations

import heapq
from collections import defaultdict
from typing import AbstractSet, Optional, Sequence

from mrjob_lelb._planning.balance import level, longest_first
from mrjob_lelb._planning.bounds import SLACK
from mrjob_lelb._planning.goal import Goal
from mrjob_lelb._planning.lots import Lot
from mrjob_lelb._planning.problem import totals

#: A node, or None for all of them.
Owner = Optional[int]

_CAUTIOUS_SHARE = 1.08  # times an even share
_AS_EVEN_AS_MATTERS = 1 / 50  # of the tolerance


class Dealing:
    """Deals the load as stones and water.

    Heavy keys and pieces are the stones, and are placed one by one. Light keys are the water: stripes can
    give a reducer any share of them. A range that has an owner is poured over that node's reducers, and
    the other ranges over all reducers. Shares stay even unless the tolerance demands otherwise, since
    even shares are right whatever the sample missed.

    Loads are compared as heights, that is per capacity.
    """

    def __init__(
        self,
        lots: Sequence[Lot],
        heavy: AbstractSet[int],
        reducers: Sequence[int],
        capacities: Sequence[float],
        goal: Goal,
        cautious: bool,
    ) -> None:
        self.reducer_of: dict[int, int] = {}  # by heavy lot
        self.shares: dict[Owner, dict[int, float]] = {}  # by owner, then by reducer
        self.loads = [0.0] * len(reducers)
        self.reducers_of: dict[Owner, list[int]] = defaultdict(list)
        for reducer, node in enumerate(reducers):
            self.reducers_of[node].append(reducer)
        per_node = len(reducers) / len(self.reducers_of)
        self.capacities = [capacities[node] * per_node / len(self.reducers_of[node]) for node in reducers]
        self.reducers_of[None] = list(range(len(reducers)))
        self.fair = sum(lot.load for lot in lots) / len(reducers)
        self.lowest = self.fair  # the lowest height that was found for the heaviest reducer
        self._lots = lots
        self._heavy = heavy
        self._goal = goal
        self._cautious = cautious  # the sample may mislead, so shares stay nearly even

    @property
    def limit(self) -> float:
        return self.lowest * (1 + self._goal.tolerance)

    def height(self, reducer: int) -> float:
        return self.loads[reducer] / self.capacities[reducer]

    def even_shares(self, owner: Owner) -> dict[int, float]:
        capacity = sum(self.capacities[reducer] for reducer in self.reducers_of[owner])
        return {reducer: self.capacities[reducer] / capacity for reducer in self.reducers_of[owner]}

    def place(self, owners: Sequence[Owner]) -> None:
        """Give each heavy lot a reducer: one of its owner's, as long as that keeps within the limit."""
        heavy = sorted(self._heavy)
        whole = [lot for lot in heavy if self._lots[lot].pieces == 1]
        self._place_pieces([lot for lot in heavy if self._lots[lot].pieces > 1])
        pieces_only = self.loads[:]
        by_owner: dict[Owner, list[int]] = defaultdict(list)
        for lot in whole:
            by_owner[owners[lot]].append(lot)
        free = by_owner.pop(None, [])
        for owner, own in by_owner.items():
            self._place_evenly(own, self.reducers_of[owner], self.loads)
        # The free keys keep clear of the nodes that their ranges will fill.
        self._place_evenly(free, self.reducers_of[None], self._with_ranges(owners))
        self.lowest = max(self.fair, max(self._heights(self.loads)))
        if self._goal.algorithm == "refined" and self.lowest > self.fair:
            self._hold_limit(whole, pieces_only)

    def overflow(self, owners: Sequence[Owner], leads: Sequence[float]) -> list[int]:
        """The light lots that their owners have no room for, those with the least locality first."""
        room = {
            node: sum(self.limit * self.capacities[reducer] - self.loads[reducer] for reducer in own)
            for node, own in self.reducers_of.items()
        }
        spilled = []
        for lot in sorted(range(len(owners)), key=lambda lot: -leads[lot]):
            if owners[lot] is not None and lot not in self._heavy:
                room[owners[lot]] -= self._lots[lot].load
                if room[owners[lot]] < -1e-9 * self.limit:
                    spilled.append(lot)
        return spilled

    def pour(self, owners: Sequence[Owner]) -> None:
        """Find the shares of the light lots: on each node first, and then of those that have no owner."""
        light = self._light_loads(owners)
        for owner in self.reducers_of:
            self.shares[owner] = self._shares(light[owner], owner)
            for reducer, share in self.shares[owner].items():
                self.loads[reducer] += share * light[owner]

    def _place_pieces(self, pieces: Sequence[int]) -> None:
        """The pieces of a key go to as many reducers, the least loaded ones."""
        by_key: dict[int, list[int]] = defaultdict(list)
        for lot in sorted(pieces, key=lambda lot: -self._lots[lot].load):
            by_key[self._lots[lot].first].append(lot)
        for own in by_key.values():
            lightest = heapq.nsmallest(len(own), self.reducers_of[None], key=self.height)
            self._assign(own, sorted(lightest))

    def _place_evenly(self, lots: Sequence[int], reducers: Sequence[int], before: Sequence[float]) -> None:
        places = self._most_even(lots, reducers, before)
        self._assign(lots, [reducers[place] for place in places])

    def _most_even(self, lots: Sequence[int], reducers: Sequence[int], before: Sequence[float]) -> list[int]:
        loads = [self._lots[lot].load for lot in lots]
        capacities = [self.capacities[reducer] for reducer in reducers]
        base = [before[reducer] for reducer in reducers]
        mean = (sum(loads) + sum(base)) / sum(capacities)
        even_enough = mean * (1 + self._goal.tolerance * _AS_EVEN_AS_MATTERS)
        return level(loads, longest_first(loads, capacities, base), capacities, even_enough, base)

    def _hold_limit(self, whole: Sequence[int], base: list[float]) -> None:
        """A node within its limit may still have keys that its reducers cannot share evenly. Move some."""
        everyone = self.reducers_of[None]
        nodes = len(self.reducers_of) - 1
        if nodes == len(everyone) and len(whole) == len(self._lots):
            return  # each key is where the solver put it, and a reducer is a node
        loads = [self._lots[lot].load for lot in whole]

        def top(reducers: Sequence[int]) -> float:
            summed = totals(loads, reducers, len(everyone), base)
            return max(self._heights(summed))

        placed = [self.reducer_of[lot] for lot in whole]
        most_even = min(placed, self._most_even(whole, everyone, base), key=top)
        self.lowest = max(self.fair, top(most_even))
        moved = level(loads, placed, self.capacities, self.limit, base)
        self.loads = base
        self._assign(whole, moved if top(moved) <= self.limit else most_even)

    def _shares(self, light: float, owner: Owner) -> dict[int, float]:
        reducers, even = self.reducers_of[owner], self.even_shares(owner)
        capacity = sum(self.capacities[reducer] for reducer in reducers)
        mean = (light + sum(self.loads[reducer] for reducer in reducers)) / capacity
        highest = max(mean, *map(self.height, reducers))
        if_even = light / capacity + max(map(self.height, reducers))
        if if_even <= max(highest, self.lowest * (1 + self._goal.tolerance / 2)) * SLACK:
            return even
        shares = self._shares_up_to(max(highest, self.fair * (1 + self._goal.tolerance / 4)), light, reducers)
        steepest = max(shares[reducer] / even[reducer] for reducer in reducers)
        if not self._cautious or steepest <= _CAUTIOUS_SHARE:
            return shares
        trust = (_CAUTIOUS_SHARE - 1) / (steepest - 1)
        return {reducer: trust * shares[reducer] + (1 - trust) * even[reducer] for reducer in reducers}

    def _shares_up_to(self, height: float, light: float, reducers: Sequence[int]) -> dict[int, float]:
        """The most even shares that lift no reducer above `height`: the fullest take what fits."""
        poured = {}
        left, capacity_left = light, sum(self.capacities[reducer] for reducer in reducers)
        for reducer in sorted(reducers, key=self.height, reverse=True):
            capacity = self.capacities[reducer]
            room = max(height * capacity - self.loads[reducer], 0)
            poured[reducer] = max(min(room, left * capacity / max(capacity_left, capacity)), 0)
            left -= poured[reducer]
            capacity_left -= capacity
        total = sum(poured.values())
        return {reducer: poured[reducer] / total for reducer in reducers}

    def _with_ranges(self, owners: Sequence[Owner]) -> list[float]:
        """The loads if each node's light lots were spread evenly over its reducers."""
        loads = self.loads[:]
        for node, light in self._light_loads(owners).items():
            if node is not None:
                for reducer in self.reducers_of[node]:
                    loads[reducer] += light / len(self.reducers_of[node])
        return loads

    def _light_loads(self, owners: Sequence[Owner]) -> dict[Owner, float]:
        light: dict[Owner, float] = defaultdict(float)
        for lot, owner in enumerate(owners):
            if lot not in self._heavy:
                light[owner] += self._lots[lot].load
        return light

    def _heights(self, loads: Sequence[float]) -> list[float]:
        return [load / capacity for load, capacity in zip(loads, self.capacities)]

    def _assign(self, lots: Sequence[int], reducers: Sequence[int]) -> None:
        for lot, reducer in zip(lots, reducers):
            self.reducer_of[lot] = reducer
            self.loads[reducer] += self._lots[lot].load
