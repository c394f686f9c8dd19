"""Evening out loads over owners, with no regard to locality. An owner is a node or a reducer."""

from __future__ import annotations

import heapq
from bisect import bisect_left, bisect_right, insort
from itertools import accumulate
from typing import Sequence

from mrjob_lelb._planning.problem import totals

_PARTNERS = 12  # how many of the lightest owners the heaviest tries to trade with
_TRADES_PER_OWNER = 20


def stretches(loads: Sequence[float], capacities: Sequence[float]) -> list[int]:
    """Give the owners consecutive stretches, in order, with the lowest possible highest load.

    Owners of no capacity get nothing. If the loads are too few, so do the last owners.
    """
    owners = [owner for owner, capacity in enumerate(capacities) if capacity]
    if len(loads) <= len(owners):
        return owners[: len(loads)]
    shares = [capacities[owner] for owner in owners]
    before = [0.0, *accumulate(loads)]

    def earliest_starts(height: float) -> list[int]:
        starts = [len(loads)]
        for share in reversed(shares):
            starts.append(bisect_left(before, before[starts[-1]] - height * share))
        return starts[::-1]

    low, high = 0.0, 2 * before[-1] / min(shares)
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if earliest_starts(middle)[0] else (low, middle)

    # Filling each stretch to that height would starve the last, so each ends as near its fair end as it may.
    dealt: list[int] = []
    capacity_left = sum(shares)
    for place, earliest in enumerate(earliest_starts(high)[1:]):
        start, share = len(dealt), shares[place]
        fair = before[start] + (before[-1] - before[start]) * share / capacity_left
        end = min(nearest(before, fair), bisect_right(before, before[start] + high * share) - 1)
        end = min(max(end, earliest, start + 1), len(loads) - (len(owners) - place - 1))
        dealt += [owners[place]] * (end - start)
        capacity_left -= share
    return dealt


def nearest(ascending: Sequence[float], value: float) -> int:
    above = min(bisect_left(ascending, value), len(ascending) - 1)
    return above - 1 if above and value - ascending[above - 1] < ascending[above] - value else above


def longest_first(
    loads: Sequence[float], capacities: Sequence[float], base: Sequence[float] = ()
) -> list[int]:
    """Give each load, largest first, to the owner that is furthest below its share."""
    base = base or [0] * len(capacities)
    mean = (sum(loads) + sum(base)) / sum(capacities)
    excesses = sorted(
        (base[owner] - mean * capacity, owner) for owner, capacity in enumerate(capacities) if capacity
    )
    owners = [0] * len(loads)
    for unit in sorted(range(len(loads)), key=loads.__getitem__, reverse=True):
        excess, owners[unit] = excesses[0]
        heapq.heapreplace(excesses, (excess + loads[unit], owners[unit]))
    return owners


def level(
    loads: Sequence[float],
    start: Sequence[int],
    capacities: Sequence[float],
    goal: float,
    base: Sequence[float] = (),
) -> list[int]:
    """Lower the highest load per capacity by moves and swaps, until it is at most `goal` or stuck.

    `base` is load that each owner has already, and that cannot move.
    """
    owners = list(start)
    summed = totals(loads, owners, len(capacities), base)
    heights = sorted(
        (summed[owner] / capacity, owner) for owner, capacity in enumerate(capacities) if capacity
    )
    # Every owner also has a unit -1 of no load: swapping with that is a move.
    members: list[list[tuple[float, int]]] = [[(0, -1)] for _ in capacities]
    for unit in sorted(range(len(loads)), key=loads.__getitem__):
        members[owners[unit]].append((loads[unit], unit))

    for _ in range(_TRADES_PER_OWNER * len(heights)):
        height, top = heights[-1]
        if height <= goal:
            break
        for place, (_, other) in enumerate(heights[:-1][:_PARTNERS]):
            pair = (summed[top] + summed[other]) / (capacities[top] + capacities[other])
            ideal = summed[top] - pair * capacities[top]
            given, taken = _closest_swap(members[top], members[other], ideal)
            shift = given[0] - taken[0]
            after = max((summed[top] - shift) / capacities[top], (summed[other] + shift) / capacities[other])
            if after < height * (1 - 1e-12):
                del heights[-1], heights[place]
                break
        else:
            break
        for member, source, target, change in ((given, top, other, shift), (taken, other, top, -shift)):
            summed[target] += change
            insort(heights, (summed[target] / capacities[target], target))
            if member[1] >= 0:
                members[source].remove(member)
                insort(members[target], member)
                owners[member[1]] = target
    return owners


def _closest_swap(
    givers: list[tuple[float, int]], takers: list[tuple[float, int]], ideal: float
) -> tuple[tuple[float, int], tuple[float, int]]:
    """One member of each list, such that their loads differ by as near `ideal` as can be."""
    best, error = (givers[0], takers[0]), float("inf")
    for taken in takers:
        wanted = taken[0] + ideal
        above = bisect_left(givers, (wanted, -1))
        for given in givers[max(above - 1, 0) : above + 1]:
            if given[0] > taken[0] and abs(given[0] - wanted) < error:
                best, error = (given, taken), abs(given[0] - wanted)
    return best
