"""All values of one key, held so that any stretch of them can be read again. They need not fit in memory."""

from __future__ import annotations

import os
import tempfile
from array import array
from bisect import bisect_right
from itertools import chain
from typing import IO, Any, Iterable, Iterator

from mrjob_lelb._user.records.codec import Packing

_DECODED_SWELLING = 24  # `[[], [], ...]` takes that many times its text


class Values:
    """One key's values: decoded while they take less than `memory`, and from then on packed, in a file."""

    def __init__(self, key: Any, packing: Packing, directory: str, memory: int) -> None:
        self._key, self._packing, self._directory = key, packing, directory
        self._room = memory // _DECODED_SWELLING
        self._decoded: list[Any] = []
        self._packed: list[bytes] = []  # the same, until they are too many
        self._file: IO[bytes] | None = None
        self._firsts, self._offsets = array("q", [0]), array("q", [0])  # of each portion, and of the end

    @classmethod
    def of(
        cls, key: Any, portions: Iterable[list[Any]], packing: Packing, directory: str, memory: int
    ) -> Values:
        values = cls(key, packing, directory, memory)
        if type(portions) is tuple:  # one small portion
            values._decoded = portions[0]
            return values
        for portion in portions:
            values.add(portion)
        return values

    def __len__(self) -> int:
        return self._firsts[-1] if self._file else len(self._decoded)

    def add(self, portion: list[Any]) -> None:
        if not portion:
            return
        packed = self._packing.pack(self._key, portion)
        self._firsts.append(self._firsts[-1] + len(portion))
        self._offsets.append(self._offsets[-1] + len(packed))
        self._packed.append(packed)
        if not self._file and self._offsets[-1] <= self._room:
            self._decoded += portion
            return
        self._file = self._file or tempfile.TemporaryFile(dir=self._directory)  # noqa: SIM115
        self._file.writelines(self._packed)
        self._file.flush()
        self._decoded, self._packed = [], []

    def portions(self, places: range) -> Iterator[list[Any]]:
        """Two threads may read at once."""
        if not self._file:
            yield from (self._decoded[at : min(at + 512, places.stop)] for at in places[::512])
            return
        number = bisect_right(self._firsts, places.start) - 1
        while places and self._firsts[number] < places.stop:
            start, end, first = self._offsets[number], self._offsets[number + 1], self._firsts[number]
            _, portion = self._packing.unpack(os.pread(self._file.fileno(), end - start, start))
            yield portion[max(places.start - first, 0) : places.stop - first]
            number += 1

    def at(self, places: range) -> Iterable[Any]:
        if self._file:
            return chain.from_iterable(self.portions(places))
        return self._decoded[places.start : places.stop]

    def copies(self, places: range) -> Iterator[list[Any]]:
        """As `portions`, for values that several calls get, each of which may change them."""
        for portion in self.portions(places):
            yield portion if self._file else self.copy_of(portion)

    def copy_of(self, portion: list[Any]) -> list[Any]:
        return list(self._packing.unpack(self._packing.pack(self._key, portion))[1]) if portion else []

    def close(self) -> None:
        if self._file:
            self._file.close()
