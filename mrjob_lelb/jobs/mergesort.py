"""Merge Sort."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Iterable, Iterator

from mrjob_lelb._api.adopt import LELBJob

# isort: split
from mrjob.protocol import BytesProtocol, BytesValueProtocol
from mrjob.step import MRStep

if TYPE_CHECKING:
    from mrjob_lelb._driver.workloads import Workload
    from mrjob_lelb._kinds.sort.kind import Sort

__all__ = ["MergeSort"]


class MergeSort(LELBJob):
    """Sorts lines. With no plan there are no ranges, so record by record all rows go to one reducer."""

    INPUT_PROTOCOL = OUTPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = BytesProtocol
    SORT_VALUES = True

    def configure_args(self) -> None:
        super().configure_args()
        self.add_passthru_arg("-t", "--separator", help="The field separator.")
        self.add_passthru_arg(
            "-k", "--key", action="append", default=[], help="FIELD[:n][r]; may be repeated."
        )
        self.add_passthru_arg(
            "-n", "--numeric", action="store_true", help="Keys without modifiers are numbers."
        )
        self.add_passthru_arg("--reverse", action="store_true", help="Reverse keys without modifiers.")
        self.add_passthru_arg("--header", action="store_true", help="Each file starts with a header.")
        self.add_passthru_arg(
            "--csv", action="store_true", help="Commas separate fields, and quotes are honoured."
        )
        self.add_passthru_arg("--skip", type=int, help="Lines to leave out at the top of each file.")
        self.add_passthru_arg("--decimal-mark", help="Read numbers as people write them, with this mark.")

    def steps(self) -> list[Any]:
        return [MRStep(mapper_init=self.mapper_init, mapper=self.mapper, reducer=self.reducer)]

    def mapper_init(self) -> None:
        from mrjob_lelb._kinds.sort.order import Order

        if self.options.header or self.options.skip:
            raise ValueError("--header and --skip need the inline, local or hadoop runner")
        self._key_of = Order(self._sort().definition()).key or bytes

    def mapper(self, _: None, line: bytes) -> Iterator[tuple[bytes, bytes]]:
        # Hexadecimal keeps the order, and has no byte that Streaming would cut at.
        yield b"rows", f"{self._key_of(line).hex()} {line.hex()}".encode()

    def reducer(self, _: bytes, rows: Iterable[bytes]) -> Iterator[tuple[None, bytes]]:
        for row in rows:
            yield None, bytes.fromhex(row.partition(b" ")[2].decode())

    def _workload(self) -> Workload:
        return super()._workload() if self._redefines(MergeSort) else self._sort()

    def _sort(self) -> Sort:
        from mrjob_lelb._kinds.sort.kind import Sort

        names = ("key", "separator", "numeric", "reverse", "header", "csv", "skip", "decimal_mark")
        return Sort(*(getattr(self.options, name) for name in names))


if __name__ == "__main__":
    MergeSort.run()
