"""The partial result of one group: what is known of it from some consecutive cells.

A group that goes on in the next batch, or that several reducers share, is finished by merging these. Each is
small, however many values the group has. `distinct` needs a count, and the values at both ends, since a cut
may fall between two cells of one value. A percentile needs all values, so those wait in files, and only the
one file that holds the rank is read again.
"""

from __future__ import annotations

import json
from array import array
from bisect import bisect_left
from functools import reduce
from itertools import accumulate, groupby
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from mrjob_lelb._io.files import Files, read_file, visible_files, write_file
from mrjob_lelb._tables.group.grouping import Aggregate, Grouping, group_of, mean
from mrjob_lelb._tables.numbers import from_sortable

_PREFIX = "partials-"
_HELD_BYTES = 1 << 16


class Values(NamedTuple):
    """Of one slot."""

    distinct: int
    lowest: bytes  # a cell's key
    highest: bytes
    runs: Sequence[tuple[int, bytes]]  # of numbers: how many each run has, and what `ValueFiles` gave for it

    def then(self, later: Values) -> Values:
        distinct = self.distinct + later.distinct - (self.highest == later.lowest)
        return Values(distinct, self.lowest, later.highest, [*self.runs, *later.runs])


class Partial(NamedTuple):
    """`keys` and `states` are empty unless the cells had the group's summary."""

    group: bytes
    keys: Sequence[bytes]  # tagged; or where the input is in batches, one row of them as an Arrow stream
    states: Sequence[bytes]  # the count of rows, and then each fold's
    slots: Mapping[bytes, Values]


class ValueFiles:
    """Keeps runs of a slot's sorted numbers. Short ones stay in memory, as do all without `files`."""

    def __init__(self, files: Files | None = None, directory: str = "", owner: int = 0) -> None:
        self._files = files
        self._directory = directory
        self._owner = owner  # keeps the names of several tasks apart
        self._written = 0

    def put(self, keys: bytes, counts: bytes) -> bytes:
        """`keys` are lines, and `counts` are 64-bit integers. Returns the run, or else its file's name."""
        run = b"\n" + keys + b"\n" + counts
        if not self._files or len(run) <= _HELD_BYTES:
            return run
        self._written += 1
        name = f"values-{self._owner}-{self._written}"
        write_file(self._files, f"{self._directory}/{name}", run)
        return name.encode()

    def key_at(self, run: bytes, rank: int) -> bytes:
        if self._files and not run.startswith(b"\n"):
            run = read_file(self._files, f"{self._directory}/{run.decode()}")
        keys, _, counts = run[1:].partition(b"\n\n")
        return keys.split(b"\n")[bisect_left(list(accumulate(array("q", counts))), rank)]


def merged(grouping: Grouping, earlier: Partial, later: Partial) -> Partial:
    slots = dict(earlier.slots)
    for slot, values in later.slots.items():
        slots[slot] = slots[slot].then(values) if slot in slots else values
    has_both = earlier.states and later.states
    states = grouping.merged(earlier.states, later.states) if has_both else earlier.states or later.states
    return Partial(
        earlier.group, list(map(max, earlier.keys, later.keys)) or earlier.keys or later.keys, states, slots
    )


def results(grouping: Grouping, whole: Partial, files: ValueFiles) -> list[bytes]:
    """Each aggregate's spelled number, which is empty where there is none."""
    rows, *folded = whole.states
    states = iter(folded)

    def result(aggregate: Aggregate) -> bytes:
        own = [next(states) or b"0" * (fold == "count") for fold in aggregate.folds]
        if aggregate.input is None or own:
            return mean(*own) if len(own) > 1 else own[0] if own else rows
        values = whole.slots.get(grouping.slots[aggregate.input], Values(0, b"", b"", []))
        if aggregate.share is None:
            return b"%d" % values.distinct
        rank = max(-(-sum(size for size, _ in values.runs) * aggregate.share // 1), 1)  # the nearest rank
        for size, run in values.runs:
            if rank <= size:
                key = files.key_at(run, rank)
                return from_sortable(key[len(group_of(key)) + 1 :])
            rank -= size
        return b""

    return list(map(result, grouping.aggregates))


def leave_shared(partials: Sequence[tuple[int, Partial]], files: Files, pending: str, reducer: int) -> None:
    """In a reducer: leave the partial results of shared groups, each after its unit, for the driver."""
    write_file(files, f"{pending}/{_PREFIX}{reducer}", json.dumps(_spelled(partials)).encode())


def shared_groups(grouping: Grouping, files: Files, pending: str) -> Iterator[Partial]:
    """In the driver: each group that reducers shared, whole."""
    left = [
        (unit, Partial(group, keys, states, {slot: Values(*values) for slot, values in slots}))
        for entry in visible_files(files, pending)
        if entry.name.startswith(_PREFIX)
        for unit, (group, keys, states, slots) in _unspelled(json.loads(read_file(files, entry.path)))
    ]
    left.sort(key=lambda each: each[0])
    for _, own in groupby((partial for _, partial in left), lambda partial: partial.group):
        yield reduce(lambda earlier, later: merged(grouping, earlier, later), own)


def _spelled(value: Any) -> Any:
    """As JSON can carry it."""
    if isinstance(value, (bytes, int)):
        return value.hex() if isinstance(value, bytes) else value
    return list(map(_spelled, value.items() if isinstance(value, dict) else value))


def _unspelled(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unspelled, value))
    return bytes.fromhex(value) if isinstance(value, str) else value
