"""Merge Sort."""

from __future__ import annotations

from typing import Any, Iterable, Iterator

from mrjob_lelb._api.definitions import Definition
from mrjob_lelb._kinds.sort.kind import SortKind
from mrjob_lelb._kinds.sort.order import Order

# isort: split
from mrjob.protocol import BytesProtocol, BytesValueProtocol
from mrjob.step import MRStep

__all__ = ["MergeSort"]


class MergeSort(Definition):
    """Sorts lines. With no plan there are no ranges, so record by record all rows go to one reducer."""

    INPUT_PROTOCOL = OUTPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = BytesProtocol
    SORT_VALUES = True
    _KIND = SortKind

    def steps(self) -> list[Any]:
        return [MRStep(mapper_init=self.mapper_init, mapper=self.mapper, reducer=self.reducer)]

    def mapper_init(self) -> None:
        if self.options.header or self.options.skip:
            raise ValueError("--header and --skip need the inline, local or hadoop runner")
        self._key_of = Order(self._kind().key_definition()).key or bytes

    def mapper(self, _: None, line: bytes) -> Iterator[tuple[bytes, bytes]]:
        # Hexadecimal keeps the order, and has no byte that Streaming would cut at.
        yield b"rows", f"{self._key_of(line).hex()} {line.hex()}".encode()

    def reducer(self, _: bytes, rows: Iterable[bytes]) -> Iterator[tuple[None, bytes]]:
        for row in rows:
            yield None, bytes.fromhex(row.partition(b" ")[2].decode())


if __name__ == "__main__":
    MergeSort.run()
