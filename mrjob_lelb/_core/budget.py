"""One task's memory, and how it is shared out."""

from __future__ import annotations

from typing import Callable, Iterable, Iterator, NamedTuple, TypeVar

T = TypeVar("T")

_MB = 1 << 20
#: What a row costs in memory beside its bytes: offsets, indices or a Python object.
ROW_OVERHEAD = 32


class Budget(NamedTuple):
    """Each share counts the bytes of the rows themselves, and leaves room for the copies that work makes.

    A map holds a batch, a buffer and what is in flight. A reducer holds a fetch and either its buffer or a
    merge. Each cap is where a larger share stops paying.
    """

    total: int

    @property
    def batch(self) -> int:
        """Input read at once. Split into rows it grows up to tenfold. Past 2 MB it leaves the cache."""
        return max(min(self.total // 64, 2 * _MB), 1)

    @property
    def map_buffer(self) -> int:
        """Rows that wait to be sent. Routing and packing them makes two more copies."""
        return min(self.total // 4, 48 * _MB)

    @property
    def combining_buffer(self) -> int:
        """The same while a local reduce shrinks the rows. Every flush sends the common keys again."""
        return min(self.total // 4, 128 * _MB)

    @property
    def object_buffer(self) -> int:
        """The same for records held as Python objects. Their overhead is counted, so less room is spare."""
        return min(self.total // 3, 192 * _MB)

    @property
    def in_flight(self) -> int:
        """Blocks on their way to a store."""
        return min(self.total // 8, 20 * _MB)

    @property
    def fetch(self) -> int:
        """Blocks read from a store in one call. The store's client holds a copy."""
        return min(self.total // 16, 10 * _MB)

    @property
    def reduce_buffer(self) -> int:
        """One unit's rows. Sorting holds up to five copies. The cap keeps Arrow's 32-bit offsets safe."""
        return min(self.total // 6, 256 * _MB)

    @property
    def merge(self) -> int:
        """What is read ahead of all spilled runs together. Split into lines, it grows severalfold."""
        return self.total // 8

    @property
    def sample(self) -> int:
        """Input whose keys are counted at once. Each distinct key takes an entry in several tables."""
        return self.total // 32

    def unit_bytes(self, input_bytes: int, record_bytes: float) -> int:
        """Small units sort within the cache, but many make small blocks. Each fits a reducer's buffer."""
        wanted = max(input_bytes // 1024, 4 * _MB)
        rows_alone = self.reduce_buffer * record_bytes / (record_bytes + ROW_OVERHEAD)
        fitting = 0.7 * rows_alone  # the sample may underestimate a unit
        return int(max(min(wanted, fitting), 1))

    def least_unit_bytes(self, shuffled_bytes: float, block_bytes: int) -> int:
        """So that a map's buffer still gives blocks of this size, even if a reducer must then spill.

        Every buffer is cut into a block for each unit. With units that always fit, twice the input would make
        twice the buffers and twice the units, and so four times the blocks.
        """
        return int(shuffled_bytes * block_bytes / max(self.map_buffer, block_bytes))


def gathered(items: Iterable[T], weight: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Consecutive items, in lists that end once they weigh `limit`. This is how every buffer fills."""
    group: list[T] = []
    held = 0
    for item in items:
        group.append(item)
        held += weight(item)
        if held >= limit:
            yield group
            group, held = [], 0
    if group:
        yield group
