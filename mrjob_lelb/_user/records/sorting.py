"""Sorting lines of any number and length within a budget."""

from __future__ import annotations

from typing import Any, Callable, Iterable, NamedTuple

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._engine.lines import Lines, items_of
from mrjob_lelb._engine.runs import in_key_order


class Sorter(NamedTuple):
    """An external merge sort. Equal lines keep the order in which they came."""

    budget: Budget
    directory: str

    def sorted(
        self, batches: Iterable[list[bytes]], key: Callable[[bytes], Any] | None, swelling: int = 2
    ) -> Iterable[bytes]:
        """A list, if they fit. A line and its sort key may take `swelling` times the line's bytes."""
        # A reducer may have three sorts under way: by key, by the key's spelling, and by value.
        limit = self.budget.total // 4
        lines = (Lines(batch, key, swelling) for batch in batches)
        found = in_key_order(lines, self.budget, self.directory, limit=limit)
        return found[0].items if isinstance(found, list) else items_of(found)
