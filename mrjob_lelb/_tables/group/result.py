"""From a reducer's cells to its rows."""

from __future__ import annotations

from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.once import once_per_spec
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import LocalFiles
from mrjob_lelb._tables.group.grouping import Grouping, Piece
from mrjob_lelb._tables.group.pieces import Unfinished, leave
from mrjob_lelb._tables.group.routing import Routing
from mrjob_lelb._tables.group.shelf import RUN_VALUES, Shelf
from mrjob_lelb._tables.group.stdlib import Cells
from mrjob_lelb._tables.keyed.ranked import Ranking


@once_per_spec
def _shared_groups(spec: Spec) -> dict[bytes, int]:
    return Routing(spec.plan).shared


class Result:
    """Takes tables of cells in key order.

    The groups inside a table are whole, and are finished together. Its first and last may go on in other
    tables, so they become states. Those are merged here, or left for the driver if reducers share the group.
    """

    def __init__(self, kernel: Kernel, grouping: Grouping, parts: Parts, reducer: int, scratch: str) -> None:
        self._grouping = grouping
        self._parts = parts
        self._reducer = reducer
        self._limit = kernel.spec.limit
        self._ranking = Ranking(kernel) if self._limit.ranked else None
        self._files, self._pending = kernel.context.files, f"{kernel.context.output}/pending"
        self._shared_groups = _shared_groups(kernel.spec)
        self._shared_shelf = Shelf(self._files, self._pending, reducer)
        self._shared: list[Unfinished] = []
        self._own_shelf = Shelf(LocalFiles(), scratch)
        self._open: Unfinished | None = None

    def add(self, cells: Cells, unit: int) -> None:
        edges = cells.inner_edges()
        if edges is None:
            self._add_pieces(cells, unit)
            return
        second, last = edges
        self._add_pieces(cells[:second], unit)
        self._close()
        if second < last:
            self._write(cells[second:last].lines(self._limit.ranked, self._limit.stop), unit)
        self._add_pieces(cells[last:], unit)

    def finish(self) -> None:
        self._close()
        if self._shared:
            leave(self._grouping, self._shared, self._files, self._pending, self._reducer)
        if self._ranking:
            self._ranking.write(self._parts)

    def _add_pieces(self, cells: Cells, unit: int) -> None:
        """The cells of one group, a few at a time, since they become Python objects."""
        for start in range(0, len(cells), RUN_VALUES):
            self._add_piece(cells[start : start + RUN_VALUES].piece(), unit)

    def _add_piece(self, piece: Piece, unit: int) -> None:
        grouping = self._grouping
        if self._open and self._open.group != piece.group:
            self._close()
        if piece.group in self._shared_groups:
            self._shared.append(Unfinished(piece.group, unit, grouping.states_of(piece, self._shared_shelf)))
            return
        states = grouping.states_of(piece, self._own_shelf)
        if self._open:
            states = grouping.merged(self._open.states, states)
        self._open = Unfinished(piece.group, unit, states)

    def _close(self) -> None:
        if self._open:
            (group, unit, states), self._open = self._open, None
            results = self._grouping.results(states, self._own_shelf)
            self._write(self._grouping.line(group, results, self._limit.ranked) + b"\n", unit)

    def _write(self, data: bytes, unit: int) -> None:
        if self._ranking:
            self._ranking.add(data.split(b"\n")[:-1])
        else:
            self._parts.write(data, data.count(b"\n"), unit)
