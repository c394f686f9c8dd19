"""What no plan can beat: a lower bound on the heaviest load, and an upper bound on local records."""

from __future__ import annotations

import math
from itertools import accumulate
from operator import itemgetter
from typing import Sequence

from mrjob_lelb._planning.problem import Problem

_FAVOURITES = 12
_FEWEST_ROUNDS, _MOST_ROUNDS = 12, 120
_PRICING_WORK = 200_000  # cells, over all rounds
_PROGRESS = 1e-4  # a round that lowers the bound by a smaller share has stalled
SLACK = 1 + 1e-9  # for the rounding of sums


def lowest_heaviest(loads: Sequence[float], capacities: Sequence[float]) -> float:
    """No assignment of these loads has a highest load per capacity below this."""
    falling = sorted(loads, reverse=True)
    strongest = sorted(filter(None, capacities), reverse=True)
    nodes = len(strongest)
    before = [0, *accumulate(falling)]
    bound = before[-1] / sum(strongest)
    # The j largest units have at most j nodes.
    for load, capacity in zip(before[1:], accumulate(strongest)):
        bound = max(bound, load / capacity)
    # Of the j * nodes + 1 largest, some node has j + 1.
    for j, last in enumerate(range(0, len(falling), nodes)):
        bound = max(bound, (before[last + 1] - before[last - j]) / strongest[0])
    if strongest[0] == strongest[-1] and bound < 1e9 and all(load == int(load) for load in falling):
        return math.ceil(bound - 1e-6)
    return bound


class Market:
    """The load limit relaxed into a price on each node's room (a Lagrangian relaxation).

    At any prices, letting every unit pick its best node gives an upper bound on local records. The
    prices that give the lowest bound also say where room is scarce.
    """

    def __init__(self, problem: Problem, limit: float) -> None:
        self._problem = problem
        self.favourites: list[list[tuple[int, float]]] = []  # by unit: the nodes that hold most of it
        self._elsewhere: list[float] = []  # by unit: the most that any other node holds
        for held in problem.held:
            able = [cell for cell in held.items() if problem.capacities[cell[0]]]
            able.sort(key=itemgetter(1), reverse=True)
            self.favourites.append(able[:_FAVOURITES])
            self._elsewhere.append(able[_FAVOURITES][1] if len(able) > _FAVOURITES else 0)
        self.prices = self._find_prices(limit)

    def most_local(self, limit: float) -> float:
        """No plan within this limit keeps more records local."""
        free = [0.0] * len(self.prices)
        bound = min(self._shop(self.prices, limit)[0], self._shop(free, limit)[0])
        whole = all(count == int(count) for held in self._problem.held for count in held.values())
        return math.floor(bound * (1 + 1e-12) + 1e-6) if whole else bound

    def _shop(self, prices: Sequence[float], limit: float) -> tuple[float, list[float]]:
        """The bound at these prices, and how far each node is then over the limit."""
        excess = [-limit * capacity for capacity in self._problem.capacities]
        bound = -sum(price * over for price, over in zip(prices, excess))
        for favourites, best, load in zip(self.favourites, self._elsewhere, self._problem.loads):
            choice = -1
            for node, count in favourites:
                if count <= best:
                    break
                value = count - prices[node] * load
                if value > best:
                    best, choice = value, node
            bound += best
            if choice >= 0:
                excess[choice] += load
        return bound, excess

    def _find_prices(self, limit: float) -> list[float]:
        """Raise the price of an overfull node and lower the others, in steps that shrink at each turn."""
        nodes = len(self._problem.capacities)
        prices = [0.0] * nodes
        best, excess = self._shop(prices, limit)
        if max(excess) <= 0:
            return prices
        steps = [best / sum(self._problem.loads) / 8] * nodes
        rising: list[bool | None] = [None] * nodes
        best_prices = prices[:]
        cells = sum(map(len, self.favourites))
        stalled = 0
        for _ in range(min(max(_PRICING_WORK // cells, _FEWEST_ROUNDS), _MOST_ROUNDS)):
            for node, over in enumerate(excess):
                if over > 0 or prices[node]:
                    steps[node] *= 1.3 if rising[node] in (None, over > 0) else 0.6
                    rising[node] = over > 0
                    prices[node] = max(prices[node] + math.copysign(steps[node], over), 0)
            bound, excess = self._shop(prices, limit)
            stalled = 0 if bound < best * (1 - _PROGRESS) else stalled + 1
            if bound < best:
                best, best_prices = bound, prices[:]
            if stalled == _FEWEST_ROUNDS:
                break
        return best_prices
