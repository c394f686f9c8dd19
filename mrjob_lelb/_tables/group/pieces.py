"""The pieces of groups that several reducers share: how a reducer leaves them, and how they are finished."""

from __future__ import annotations

import json
from functools import reduce
from itertools import groupby
from typing import Iterator, NamedTuple, Sequence

from mrjob_lelb._io.files import Files, read_file, visible_files, write_file
from mrjob_lelb._tables.group.aggregates import Folded, State
from mrjob_lelb._tables.group.grouping import Grouping
from mrjob_lelb._tables.group.shelf import Shelf

_NAME = "pieces-"


class Unfinished(NamedTuple):
    """The states of a piece. Within a group, pieces are in the order of their units."""

    group: bytes
    unit: int
    states: Sequence[State]


def leave(grouping: Grouping, pieces: Sequence[Unfinished], files: Files, pending: str, reducer: int) -> None:
    def stored(states: Sequence[State]) -> list[object]:
        return [
            [field.decode() for field in each.as_fields(state)] if isinstance(each, Folded) else state
            for each, state in zip(grouping.aggregates, states)
        ]

    content = json.dumps([(group.hex(), unit, stored(states)) for group, unit, states in pieces])
    write_file(files, f"{pending}/{_NAME}{reducer}", content.encode())


def finished(grouping: Grouping, files: Files, pending: str) -> Iterator[tuple[bytes, list[bytes]]]:
    """Each shared group with its results."""

    def restored(stored: Sequence[State]) -> list[State]:
        return [
            each.from_fields([field.encode() for field in state]) if isinstance(each, Folded) else state
            for each, state in zip(grouping.aggregates, stored)
        ]

    pieces = [
        Unfinished(bytes.fromhex(group), unit, restored(stored))
        for entry in visible_files(files, pending)
        if entry.name.startswith(_NAME)
        for group, unit, stored in json.loads(read_file(files, entry.path))
    ]
    pieces.sort(key=lambda piece: piece.unit)
    for group, own in groupby(pieces, lambda piece: piece.group):
        states = reduce(grouping.merged, [piece.states for piece in own])
        yield group, grouping.results(states, Shelf(files, pending))
