"""How a user's records are held in a map, and how they travel: as lines that start with the key and a tab."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from itertools import groupby
from typing import Any, Callable, Dict, Iterable, Iterator, List, Tuple

Pair = Tuple[Any, Any]
Held = Dict[bytes, List[Any]]  # by encoded key; what a list holds is the codec's affair
Group = Tuple[bytes, Any, Iterator[List[Any]]]  # the encoded key, the key, and its values in portions

KEY_OVERHEAD = 250  # bytes that a key costs in a map: a dictionary entry, a list, and its encoded copy
VALUE_OVERHEAD = 48


def key_of(line: bytes) -> bytes:
    return line.partition(b"\t")[0]


class Codec(ABC):
    def __init__(self, sort_values: bool) -> None:
        self.sort_values = sort_values

    @property
    def sort_key(self) -> Callable[[bytes], Any] | None:
        return (lambda line: line.partition(b"\t")) if self.sort_values else key_of

    @abstractmethod
    def gather(self, pairs: Iterator[Pair], limit: int) -> tuple[Held, bool]:
        """Take pairs until they fill `limit` bytes. Also say whether more may follow."""

    @abstractmethod
    def in_order(self, held: list[Any]) -> list[Any]:
        """One key's records, in the order in which its reducer will see them."""

    @abstractmethod
    def decode(self, key: bytes, held: list[Any]) -> Iterable[tuple[Any, Iterable[Any]]]:
        """One key's records as the arguments of calls to the combiner."""

    @abstractmethod
    def lines(self, held: Held) -> list[bytes]: ...

    @abstractmethod
    def groups(self, lines: Iterable[bytes]) -> Iterator[Group]:
        """Sorted lines as the calls to the reducer."""


class ProtocolCodec(Codec):
    """Any protocol: each record is the line that the job's protocol writes."""

    def __init__(self, sort_values: bool, write: Callable[[Any, Any], bytes], read: Callable[[bytes], Pair]):
        super().__init__(sort_values)
        self._write = write
        self._read = read

    def gather(self, pairs: Iterator[Pair], limit: int) -> tuple[Held, bool]:
        held: Held = defaultdict(list)
        size = 0
        for key, value in pairs:
            for line in self._write(key, value).split(b"\n"):
                held[line.partition(b"\t")[0]].append(line)
                size += len(line) + VALUE_OVERHEAD
            if size + len(held) * KEY_OVERHEAD >= limit:
                return held, True
        return held, False

    def in_order(self, held: list[Any]) -> list[Any]:
        return sorted(held) if self.sort_values else held

    def decode(self, key: bytes, held: list[Any]) -> Iterable[tuple[Any, Iterable[Any]]]:
        for _, decoded, portions in self.groups(self.in_order(held)):
            yield decoded, (portion[0] for portion in portions)

    def lines(self, held: Held) -> list[bytes]:
        return [line for lines in held.values() for line in lines]

    def groups(self, lines: Iterable[bytes]) -> Iterator[Group]:
        # As in mrjob, neighbours whose decoded keys are equal are one group.
        line = b""

        def pairs() -> Iterator[Pair]:
            nonlocal line
            for line in lines:
                yield self._read(line.rstrip(b"\r"))

        for key, same in groupby(pairs(), lambda pair: pair[0]):
            yield key_of(line), key, ([value] for _, value in same)
