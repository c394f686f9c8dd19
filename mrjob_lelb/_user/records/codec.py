"""How a user's records are held in a map, and how they travel: as lines that start with the key and a tab.

Equal keys can have several spellings, such as 1 and 1.0. They travel under a *common* one, so that they
meet whatever the plan or the memory. The reducer then orders its groups by the job's *own* spelling.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Callable, Dict, Iterable, Iterator, List, NamedTuple, Optional, Tuple

from mrjob_lelb._core.budget import gathered

Pair = Tuple[Any, Any]
Read = Callable[[bytes], Pair]
Write = Callable[[Any, Any], bytes]
Held = Dict[bytes, List[Any]]  # by common spelling; what a list holds is the codec's affair
# The encoded key, the key, and its values in portions. Those are a tuple where all values are in one.
Group = Tuple[bytes, Any, Iterable[List[Any]]]
SortKey = Optional[Callable[[bytes], Any]]

KEY_OVERHEAD = 250  # bytes that a key costs in a map: a dictionary entry, a list, and its encoded copy
VALUE_OVERHEAD = 48


class Packing(NamedTuple):
    """Turns a key and some of its decoded values into bytes, and back, as the step's shuffle would."""

    pack: Callable[[Any, list[Any]], bytes]
    unpack: Callable[[bytes], Pair]


def key_of(line: bytes) -> bytes:
    return line.partition(b"\t")[0]


def batches_of(lines: Iterable[bytes], size: int) -> Iterator[list[bytes]]:
    """Of about `size` bytes, or one line if that is longer."""
    if not isinstance(lines, list):
        yield from gathered(lines, len, size)
        return
    start, count = 0, 16
    while start < len(lines):
        batch = lines[start : start + count]
        weight = sum(map(len, batch)) + len(batch)
        count = max(len(batch) * size // weight, 1)
        if weight <= 2 * size or len(batch) == 1:
            start += len(batch)
            yield batch


class Codec(ABC):
    """Encodes, groups and decodes whole batches of records, by one step's shuffle protocol."""

    #: Orders lines by key and, under SORT_VALUES, by value.
    sort_key: SortKey
    #: Orders lines by common spelling, with the line first whose own spelling stands for the group.
    spelling_key: SortKey

    def __init__(self, sort_values: bool) -> None:
        self.sort_values = sort_values  # then a line has one value
        self.respelled = False  # whether any key so far had to be given a common spelling

    @abstractmethod
    def gather(self, pairs: Iterator[Pair], limit: int) -> tuple[Held, bool]:
        """Take pairs until they fill `limit` bytes. Also say whether more may follow."""

    @abstractmethod
    def encoded(self, record: Any) -> bytes:
        """A held record's value, as the bytes by which SORT_VALUES orders it."""

    @abstractmethod
    def values(self, records: list[Any]) -> Iterator[Any]:
        """Held records' values, as a reducer would get them."""

    @abstractmethod
    def key(self, common: bytes, records: list[Any]) -> Any:
        """Their key, likewise."""

    @abstractmethod
    def lines(self, held: Held) -> Iterator[tuple[bytes, int]]:
        """Each line, with its number of records."""

    @abstractmethod
    def groups(self, lines: Iterable[bytes]) -> Iterator[Group]:
        """Sorted lines as the calls to the reducer."""

    @abstractmethod
    def record_in(self, line: bytes) -> Any:
        """The held record of a line that has one value."""

    @abstractmethod
    def own_spelling(self, line: bytes) -> bytes: ...

    @abstractmethod
    def under(self, spelling: bytes, line: bytes) -> bytes:
        """The line, travelling under another spelling of its key."""

    def packed(self, held: Held, size: int) -> Iterator[tuple[bytes, int]]:
        """Whole lines, about `size` bytes at a time, with their number of records."""
        lines: list[bytes] = []
        records, room = 0, size
        for line, count in self.lines(held):
            lines.append(line)
            records += count
            room -= len(line) + VALUE_OVERHEAD
            if room <= 0:
                yield b"\n".join([*lines, b""]), records
                lines, records, room = [], 0, size
        if lines:
            yield b"\n".join([*lines, b""]), records

    def has_one_spelling(self, common: bytes) -> bool:
        """Whether the key's place in the order is known before all its records have met."""
        return True

    def value_in(self, line: bytes) -> Any:
        return next(self.values([self.record_in(line)]))

    def plain_lines(self, held: Held) -> list[bytes]:
        return [line for line, _ in self.lines(held)]
