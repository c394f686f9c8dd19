"""What the planner, the driver and the report may know of a job. They never test its name."""

from __future__ import annotations

from typing import NamedTuple


class Traits(NamedTuple):
    #: The order is the result, as in a sort. Keys need ranges, and identical rows may go to several reducers.
    ordered: bool = False
    #: A local reduce leaves fewer records than it got.
    shrinks: bool = True
    #: The records of one key may be reduced in pieces, on several reducers.
    splittable: bool = False
