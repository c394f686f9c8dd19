"""What the driver tells the tasks of `apply`."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from mrjob_lelb._user.settings import Script

ADVICE_FOR_LARGE_GROUPS = "a group is held whole, so give fewer --columns or more keys if memory runs short"


class Settings(NamedTuple):
    """A place is an index into `fields`."""

    table: Mapping[str, Any]  # a `Table`
    fields: Sequence[int]  # the numbers of all that are read. The function's columns come first.
    read: str  # their serialised schema
    width: int  # how many of them the function gets
    keys: Sequence[int]  # places
    order: Sequence[Sequence[Any]]  # a place and its modifiers for each --order-by
    declared: Sequence[int]  # the places that --types names
    reads_all: bool  # so a row of text may have no field that the table lacks
    frames: str
    schema: str  # of the result, if it is declared
    script: Script | None
    shipped_name: str  # the script's, in a task's directory
    directory: str  # that the user is in

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Settings:
        return cls(**{**stored, "script": stored["script"] and Script(*stored["script"])})
