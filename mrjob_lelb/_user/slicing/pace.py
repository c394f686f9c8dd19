"""How long a task will take for the work that it has not begun."""

from __future__ import annotations

import time
from collections import deque

_LEAST_ITEMS = 3  # one slow row or key says little about the next


class Pace:
    """Takes the slower of the mean pace and the recent one, since a slow stretch may just have begun."""

    def __init__(self, window: float) -> None:
        """The recent pace is that of the last `window` seconds, or of longer if too little moved in them."""
        self._window = window
        self._began = self._longest_stall = 0.0
        self._moves: deque[tuple[float, float]] = (
            deque()
        )  # when the number of begun items changed, and to what

    def note(self, begun: float) -> None:
        now, moves = time.monotonic(), self._moves
        if not begun:  # the job is still setting itself up, or sorting
            self._began = now
            self._moves = deque([(now, 0)])
        elif begun != moves[-1][1]:
            self._longest_stall = max(self._longest_stall, now - moves[-1][0])
            moves.append((now, begun))
        while len(moves) > _LEAST_ITEMS + 1 and moves[1][0] < now - self._window:
            moves.popleft()

    @property
    def is_known(self) -> bool:
        return time.monotonic() - self._began >= self._window

    def seconds_per_item(self) -> float:
        now, (since, before), (_, begun) = time.monotonic(), self._moves[0], self._moves[-1]
        return max((now - since) / ((begun - before) or 1), (now - self._began) / (begun or 1))

    def seconds_for(self, items: float) -> float:
        """0 until the first window is over. The rest may hold another item as slow as the one at hand."""
        if items <= 0 or not self.is_known:
            return 0.0
        return max(items * self.seconds_per_item(), time.monotonic() - self._moves[-1][0])

    def steady_seconds_for(self, items: float) -> float:
        """By the mean pace without the longest stall, or the best recent one: one slow item is not many."""
        if items <= 0 or not self.is_known:
            return 0.0
        moves = list(self._moves)
        last_move, begun = moves[-1]
        mean = max(last_move - self._began - self._longest_stall, 0) / (begun or 1)
        recent = [(end - start) / (after - before) for (start, before), (end, after) in zip(moves, moves[1:])]
        return items * max(mean, min(recent) if len(recent) >= _LEAST_ITEMS else 0)
