"""A split key as a grid of pieces.

Each left row goes to all the pieces of one band, and each right row to all those of one column. So any two
rows meet in exactly one piece. A key that is hot on one side alone has a single column or band.

              right rows, dealt in turn
    left      piece 0   piece 1   piece 2   piece 3
    rows      piece 4   piece 5   piece 6   piece 7
"""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

from mrjob_lelb._core.plan import Plan
from mrjob_lelb._tables.join.joining import LEFT


class Grid(NamedTuple):
    """The units of a split key, band after band."""

    units: Sequence[int]
    columns: int

    def shares(self, side: int) -> list[Sequence[int]]:
        """The bands or the columns. A row goes to every unit of one of them."""
        if side == LEFT:
            return [
                self.units[start : start + self.columns] for start in range(0, len(self.units), self.columns)
            ]
        return [self.units[column :: self.columns] for column in range(self.columns)]

    def has_first_copy(self, side: int, unit: int) -> bool:
        """Whether this unit answers for its rows of that side, where they come out alone."""
        return any(unit == share[0] for share in self.shares(side))


def grids_of(plan: Plan, estimates: Mapping[str, Sequence[float]], pairs: bool) -> dict[int, Grid]:
    """By each unit of each split key. `estimates` has the rows that the hot keys have on each side."""
    grids = {}
    for key, pieces in plan.pieces.items():
        left, right = estimates.get(key.hex(), (1, 1)) if pairs else (1, 0)
        grid = Grid(pieces.units, _columns(len(pieces.units), left, right))
        grids.update(dict.fromkeys(pieces.units, grid))
    return grids


def _columns(pieces: int, left: float, right: float) -> int:
    """The shape that copies the fewest rows."""
    shapes = [columns for columns in range(1, pieces + 1) if pieces % columns == 0]
    return min(shapes, key=lambda columns: left * columns + right * (pieces // columns))
