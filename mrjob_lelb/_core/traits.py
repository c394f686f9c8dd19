"""What the planner, the driver and the report may know of a job. They never test its name."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple


class Traits(NamedTuple):
    """How one step of a job treats its keys. Its kind states them, and counts and plans carry them."""

    #: The order is the result, as in a sort. Keys need ranges, and identical rows may go to several reducers.
    ordered: bool = False
    #: The step has a local reduce, which leaves fewer records than it got.
    shrinks: bool = True
    #: The records of one key may be reduced in pieces, on several reducers.
    splittable: bool = False
    #: The user wrote the mapper and the reducer, so advice may ask for a change to them.
    users_code: bool = False
    #: The reducer works on each pair of a key's records, so every piece of a split key gets all of them.
    pairwise: bool = False
    #: The user's code takes all records of a key at once, as a frame, so no declaration can split a key.
    whole_keys: bool = False


#: Stands for the traits of a plan or of counts that were made without any. The key definition then tells.
UNSTATED = Traits()

# Files of version 1 state no traits. They were written for these three jobs.
_VERSION_1 = {
    "wordcount": Traits(),
    "sort": Traits(ordered=True, shrinks=False),
    "user": Traits(users_code=True),
}


def traits_in_version_1(job: str) -> Traits:
    return _VERSION_1.get(job, Traits())


def traits_from_json(stored: Mapping[str, Any]) -> Traits:
    """Raises ValueError for anything but what `Traits._asdict` gives."""
    if not isinstance(stored, dict) or not all(
        name in Traits._fields and isinstance(value, bool) for name, value in stored.items()
    ):
        raise ValueError(f"its traits are not some of {', '.join(Traits._fields)}, each true or false")
    return Traits(**stored)
