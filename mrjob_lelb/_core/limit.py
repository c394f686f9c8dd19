"""Which rows of the result are wanted: `--limit`, `--offset` and `--top` as one value."""

from __future__ import annotations

from typing import NamedTuple


class Limit(NamedTuple):
    """The rows from `start` up to `stop`. Tasks keep their first `stop`; the driver alone skips `start`."""

    start: int = 0
    stop: int | None = None
    ranked: bool = False  # rows are counted by the job's own ranking, as under `--top`, and not by key
    pushed_down: bool = False  # a map may drop what cannot be among the first `stop`

    @classmethod
    def of(cls, limit: int | None, offset: int, top: int | None) -> Limit:
        stops = [] if limit is None else [offset + limit]
        if top is not None:
            stops.append(top)
        return cls(min([offset, *stops]), min(stops, default=None), ranked=top is not None)

    @property
    def cuts(self) -> bool:
        """Whether any row may be left out."""
        return self.start > 0 or self.stop is not None

    @property
    def length(self) -> int | None:
        return None if self.stop is None else self.stop - self.start
