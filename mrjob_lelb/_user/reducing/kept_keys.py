"""A reducer's side of `--checkpoint`: which keys an earlier run has finished, and where new stretches end."""

from __future__ import annotations

from bisect import bisect_right
from typing import Callable, Sequence

from mrjob_lelb._engine.kept import Stretch
from mrjob_lelb._user.slicing.instance import Instance


class KeptKeys:
    """Tells a reducer which keys a checkpoint already has.

    The reducer asks it before each key, or before each piece of one, in rising order.
    """

    def __init__(self, instance: Instance, kept: Sequence[Stretch], flush: Callable[[], None]) -> None:
        """`flush` sends the task all rows so far."""
        self._instance, self._flush = instance, flush
        self._firsts = [bytes.fromhex(stretch.first) for stretch in kept]
        self._lasts = [bytes.fromhex(stretch.last) for stretch in kept]
        self._first = self._last = b""  # of the stretch at hand
        self._count = 0
        self._replayed = -1

    def skips(self, key: bytes) -> bool:
        """Whether the key was kept. Whoever meets the first key of a stretch gives all its rows."""
        number = bisect_right(self._firsts, key) - 1
        if number >= 0 and key <= self._lasts[number]:
            self.end_stretch()
            if key == self._firsts[number] and number != self._replayed:
                self._flush()
                self._instance.replay(number)
                self._replayed = number
            return True
        if self._instance.is_commit_due and key != self._last:
            self.end_stretch()
        self._first, self._last, self._count = self._first if self._count else key, key, self._count + 1
        return False

    def end_stretch(self, is_last: bool = False) -> None:
        """Between two keys."""
        if self._count or is_last:
            self._flush()
            self._instance.end_stretch((self._first.hex(), self._last.hex()), self._count, is_last)
            self._count = 0
