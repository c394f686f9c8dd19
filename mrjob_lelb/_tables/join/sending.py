"""A map's side of a join that shuffles."""

from __future__ import annotations

from collections import Counter, defaultdict
from types import ModuleType
from typing import Mapping, Sequence

from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._tables.join.grid import Grid
from mrjob_lelb._tables.join.joining import RIGHT, SIDES
from mrjob_lelb._tables.join.stdlib import Router, Rows

#: A block's first byte is its side, plus this if its rows have a null in their key.
NULL_KEYS = 2


class Dealer:
    """Sends rows to their units, and deals those of a split key over its grid."""

    def __init__(
        self, spec: Spec, twin: ModuleType, grids: Mapping[int, Grid], pairs: bool, sender: Sender
    ) -> None:
        self._budget = spec.budget
        self._rows: type[Rows] = twin.Rows
        self._router: Router = twin.Router(spec.plan)
        self._grids = grids
        self._pairs = pairs
        self._sender = sender
        self._held: dict[int, list[Rows]] = defaultdict(list)  # by a block's first byte, its tag
        self._size = 0
        self._dealt: Counter[tuple[int, int]] = Counter()
        #: For each side, the split keys that it had, each by its last unit.
        self.found: Sequence[set[int]] = [set() for _ in SIDES]
        #: The rows that a grid sent more than once, for each time after the first.
        self.copies = 0

    def add(self, tag: int, rows: Rows) -> None:
        self._held[tag].append(rows)
        self._size += rows.size
        if self._size >= self._budget.map_buffer:
            self.flush()

    def flush(self) -> None:
        """A whole buffer is routed at once: of a single batch, each unit would get only a few rows."""
        for tag in sorted(self._held):
            units = dict(self._router.by_unit(self._rows.joined(self._held.pop(tag))))
            for unit in self._sender.remote_first(units):
                rows = units.pop(unit)
                at_once = len(rows) * self._budget.batch // rows.size + 1
                for start in range(0, len(rows), at_once):
                    if unit in self._grids:
                        self._deal(unit, tag, rows[start : start + at_once])
                    else:
                        self._send([unit], tag, rows[start : start + at_once])
        self._size = 0

    def _deal(self, unit: int, tag: int, rows: Rows) -> None:
        """Equal shares, of which those with a row more take turns."""
        grid = self._grids[unit]
        if tag < NULL_KEYS:
            self.found[tag].add(unit)
        if tag == RIGHT and not self._pairs:  # that there are any is all that matters
            return
        shares = grid.shares(tag) if tag < NULL_KEYS else [[piece] for piece in grid.units]
        turn = self._sender.split + self._dealt[unit, tag]
        self._dealt[unit, tag] += len(rows)
        each, spare = divmod(len(rows), len(shares))
        for place in range(min(len(rows), len(shares))):
            start, end = (at * each + min(at, spare) for at in (place, place + 1))
            self._send(shares[(turn + place) % len(shares)], tag, rows[start:end])

    def _send(self, units: Sequence[int], tag: int, rows: Rows) -> None:
        payload = bytes([tag]) + rows.encode()
        self.copies += len(rows) * (len(units) - 1)
        for unit in units:
            self._sender.send(Block(unit, len(rows), payload))
