"""More local records within a load limit: a greedy start, and local search."""

from __future__ import annotations

from typing import Sequence

from mrjob_lelb._planning.bounds import SLACK, Market
from mrjob_lelb._planning.problem import Problem, totals


def by_price(problem: Problem, market: Market, limit: float) -> list[int]:
    """Give each unit, largest first, to the node with room that suits it best at the market's prices."""
    room = [limit * capacity * SLACK if capacity else -1e308 for capacity in problem.capacities]
    owners = [0] * len(problem.loads)
    for unit in sorted(range(len(owners)), key=problem.loads.__getitem__, reverse=True):
        load = problem.loads[unit]
        offers = [
            (count - market.prices[node] * load, node)
            for node, count in market.favourites[unit]
            if room[node] >= load
        ]
        value, owner = max(offers, default=(-1, 0))
        if value < 0:
            owner = room.index(max(room))
        owners[unit] = owner
        room[owner] -= load
    return owners


class Search:
    """Move units to nodes that hold more of them, evicting others where that gains more than it loses."""

    def __init__(self, problem: Problem, market: Market, limit: float, start: Sequence[int]) -> None:
        self.owners = list(start)
        self._problem = problem
        self._market = market
        self._work = 0
        summed = totals(problem.loads, start, len(problem.capacities))
        self._room = [limit * capacity * SLACK - load for capacity, load in zip(problem.capacities, summed)]
        self._members: list[dict[int, None]] = [{} for _ in summed]  # ordered sets
        for unit, owner in enumerate(start):
            self._members[owner][unit] = None

    def improve(self, enough: float, work: int) -> list[int]:
        """Stop at `enough` local records, when nothing helps, or after looking at `work` cells."""
        local = self._problem.local(self.owners)
        before = -1.0
        while before < local < enough:
            before = local
            for _, unit, node in self._wishes():
                if local >= enough:
                    break
                local += self._try(unit, node, evicting=self._work < work)
            if self._work >= work:
                break
        return self.owners

    def _wishes(self) -> list[tuple[float, int, int]]:
        """The moves that would gain, the most promising first."""
        prices = self._market.prices
        wishes = []
        for unit, owner in enumerate(self.owners):
            here, load = self._problem.held[unit].get(owner, 0), self._problem.loads[unit]
            for node, count in self._market.favourites[unit]:
                if count <= here:
                    break
                wishes.append((here - count + (prices[node] - prices[owner]) * load, unit, node))
        self._work += len(self.owners) + len(wishes)
        return sorted(wishes)

    def _try(self, unit: int, node: int, evicting: bool) -> float:
        """Move a unit if that gains, and return the gain."""
        held, source = self._problem.held[unit], self.owners[unit]
        gain = held[node] - held.get(source, 0)
        if gain <= 0 or (self._room[node] < self._problem.loads[unit] and not evicting):
            return 0
        self._move(unit, node)
        loss, evictions = self._make_room(node, unit, source) if self._room[node] < 0 else (0, [])
        if loss * SLACK >= gain:
            self._move(unit, source)
            return 0
        for evicted, target in evictions:
            self._move(evicted, target)
        return gain - loss

    def _make_room(self, node: int, newcomer: int, vacated: int) -> tuple[float, list[tuple[int, int]]]:
        """The cheapest way found to bring a node back within the limit: its loss, and its moves."""
        loads, room = self._problem.loads, self._room
        exits = []
        for unit in self._members[node]:
            load, held = loads[unit], self._problem.held[unit]
            if unit == newcomer or not load:
                continue
            for target, _ in (*self._market.favourites[unit], (vacated, 0)):
                self._work += 1
                if room[target] >= load:
                    loss = held.get(node, 0) - held.get(target, 0)
                    exits.append((loss / load, loss, unit, target))
                    break

        # Take exits by their loss per load. Each one that would finish the job is a candidate instead.
        best: tuple[float, list[tuple[int, int]]] = (float("inf"), [])
        needed, lost = -room[node], 0.0
        moves: list[tuple[int, int]] = []
        filled: dict[int, float] = {}
        for _, loss, unit, target in sorted(exits):
            if room[target] - filled.get(target, 0) < loads[unit]:
                continue
            if loads[unit] < needed:
                moves.append((unit, target))
                filled[target] = filled.get(target, 0) + loads[unit]
                needed -= loads[unit]
                lost += loss
            elif lost + loss < best[0]:
                best = (lost + loss, [*moves, (unit, target)])
        return best

    def _move(self, unit: int, node: int) -> None:
        source, load = self.owners[unit], self._problem.loads[unit]
        del self._members[source][unit]
        self._members[node][unit] = None
        self._room[source] += load
        self._room[node] -= load
        self.owners[unit] = node
