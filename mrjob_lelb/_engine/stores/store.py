"""What every store offers."""

from __future__ import annotations

import time
from typing import Callable, NamedTuple, Protocol, Sequence, TypeVar

T = TypeVar("T")

_RETRY_PAUSES = (0.1, 0.4, 1.0, 2.0)


class Parcel(NamedTuple):
    """A packed block on its way to a store."""

    reducer: int
    host: str  # the reducer's, for a store on each worker
    data: bytes


class Ticket(NamedTuple):
    """Where a store has put a parcel."""

    place: str
    length: int


class Store(Protocol):
    """Each map attempt opens a store of its own, and so never writes where another does."""

    name: str

    def put(self, parcels: Sequence[Parcel]) -> list[str]:
        """Return each parcel's place: text without line ends."""

    def finish(self) -> None:
        """Make all that was put readable."""

    def get(self, reducer: int, tickets: Sequence[Ticket]) -> list[bytes]: ...

    def check(self, hosts: Sequence[str]) -> None:
        """Fail now, before any work, if the store cannot be used."""

    def clear(self, hosts: Sequence[str]) -> None:
        """Remove the job's data. `hosts` has each reducer's host."""


def retried(action: Callable[[], T], brief: tuple[type[Exception], ...]) -> T:
    for pause in _RETRY_PAUSES:
        try:
            return action()
        except brief:
            time.sleep(pause)
    return action()
