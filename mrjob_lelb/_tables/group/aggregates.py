"""The aggregates. Each is create, add, merge and extract, and none of them rounds before `extract`.

There are two families. A `Folded` one has a state of a few numbers, which travels in its group's summary.
An `Ordered` one needs the group's distinct values, which travel one by one and reach it in order. So a
group can be cut between any two values, and the states of its pieces stay small.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from decimal import Context, Decimal
from fractions import Fraction
from itertools import accumulate
from typing import Any, Callable, ClassVar, Mapping, Sequence

from mrjob_lelb._tables.group.numbers import EXACT, from_sortable, parsed, spelled
from mrjob_lelb._tables.group.shelf import Shelf

State = Any
_DOUBLE_DIGITS = 17


class Aggregate(ABC):
    """One column of the result."""

    #: What it takes of a field: "numbers", "texts", or only "rows".
    reads: ClassVar[str] = "numbers"
    column_type: ClassVar[str] = "number"

    def __init__(self, field: Any) -> None:
        self.field = field

    @abstractmethod
    def create(self) -> State: ...

    @abstractmethod
    def merge(self, earlier: State, later: State) -> State: ...

    @abstractmethod
    def extract(self, state: State, shelf: Shelf) -> bytes:
        """The result, which is empty where there is none."""


class Folded(Aggregate):
    """Its state is one number for each of `folds`, or None where that has met no number yet."""

    #: How each number of two states merges: "count", "sum", "min" or "max". Arrow runs these on columns.
    folds: ClassVar[Sequence[str]]

    @abstractmethod
    def add(self, state: State, number: Decimal, times: int) -> State: ...

    def as_fields(self, state: State) -> list[bytes]:
        return [spelled(state)]

    def from_fields(self, fields: Sequence[bytes]) -> State:
        return parsed(fields[0])


class Count(Folded):
    """Of a field's numbers."""

    column_type = "integer"
    folds = ("count",)

    def create(self) -> int:
        return 0

    def add(self, state: int, number: Decimal, times: int) -> int:
        return state + times

    def merge(self, earlier: int, later: int) -> int:
        return earlier + later

    def extract(self, state: int, shelf: Shelf) -> bytes:
        return b"%d" % state

    def as_fields(self, state: int) -> list[bytes]:
        return [b"%d" % state]

    def from_fields(self, fields: Sequence[bytes]) -> int:
        return int(fields[0])


class CountRows(Count):
    """It has no field. Every row counts as one number."""

    reads = "rows"


class _OneNumber(Folded):
    """The state is the result so far."""

    def create(self) -> Decimal | None:
        return None

    def add(self, state: Decimal | None, number: Decimal, times: int) -> Decimal:
        return number if state is None else self.of_both(state, number)

    def merge(self, earlier: Decimal | None, later: Decimal | None) -> Decimal | None:
        return earlier if later is None else self.add(earlier, later, 1)

    def extract(self, state: Decimal | None, shelf: Shelf) -> bytes:
        return spelled(state)

    @abstractmethod
    def of_both(self, one: Decimal, other: Decimal) -> Decimal: ...


class Sum(_OneNumber):
    """In decimal and with every digit, so the order of adding cannot matter."""

    folds = ("sum",)

    def add(self, state: Decimal | None, number: Decimal, times: int) -> Decimal:
        return EXACT.fma(number, times, state or 0)

    def of_both(self, one: Decimal, other: Decimal) -> Decimal:
        return EXACT.add(one, other)


class Min(_OneNumber):
    """The lowest number."""

    folds = ("min",)

    def of_both(self, one: Decimal, other: Decimal) -> Decimal:
        return min(one, other)


class Max(_OneNumber):
    """The highest number."""

    folds = ("max",)

    def of_both(self, one: Decimal, other: Decimal) -> Decimal:
        return max(one, other)


class Mean(Folded):
    """The exact sum over the count, rounded to the nearest double."""

    folds = ("count", "sum")

    def create(self) -> tuple[int, Decimal]:
        return 0, Decimal(0)

    def add(self, state: tuple[int, Decimal], number: Decimal, times: int) -> tuple[int, Decimal]:
        return state[0] + times, EXACT.fma(number, times, state[1])

    def merge(self, earlier: tuple[int, Decimal], later: tuple[int, Decimal]) -> tuple[int, Decimal]:
        return earlier[0] + later[0], EXACT.add(earlier[1], later[1])

    def extract(self, state: tuple[int, Decimal], shelf: Shelf) -> bytes:
        count, total = state
        if not count or not total.is_finite():
            return spelled(total if count else None)
        numerator, denominator = total.as_integer_ratio()
        try:
            return spelled(Decimal(repr(numerator / (denominator * count))))
        except OverflowError:
            return spelled(Context(prec=_DOUBLE_DIGITS).divide(total, count))

    def as_fields(self, state: tuple[int, Decimal]) -> list[bytes]:
        return [b"%d" % state[0], spelled(state[1])]

    def from_fields(self, fields: Sequence[bytes]) -> tuple[int, Decimal]:
        return int(fields[0]), parsed(fields[1]) or Decimal(0)


class Ordered(Aggregate):
    """Values are added and states merged in rising order. A state is such as JSON can carry."""

    @abstractmethod
    def add(self, state: State, values: Sequence[bytes], counts: Sequence[int], shelf: Shelf) -> State:
        """Add some distinct values, each with how often it occurs."""


class Distinct(Ordered):
    """The state is a count with the lowest and highest text, as two pieces may share one at their cut."""

    reads = "texts"
    column_type = "integer"

    def create(self) -> State:
        return 0, None, None

    def add(self, state: State, values: Sequence[bytes], counts: Sequence[int], shelf: Shelf) -> State:
        return self.merge(state, (len(values), values[0].hex(), values[-1].hex()))

    def merge(self, earlier: State, later: State) -> State:
        (count, lowest, below_cut), (more, above_cut, highest) = earlier, later
        if not count or not more:
            return earlier if count else later
        return count + more - (below_cut == above_cut), lowest, highest

    def extract(self, state: State, shelf: Shelf) -> bytes:
        return b"%d" % state[0]


class Percentile(Ordered):
    """By nearest rank. The state lists runs of values with their sizes, so `extract` reads only one run."""

    def __init__(self, field: Any, percent: str) -> None:
        super().__init__(field)
        self.share = Fraction(percent) / 100

    def create(self) -> State:
        return []

    def add(self, state: State, values: Sequence[bytes], counts: Sequence[int], shelf: Shelf) -> State:
        return self.merge(state, [(sum(counts), shelf.put(values, counts))])

    def merge(self, earlier: State, later: State) -> State:
        return [*earlier, *later]

    def extract(self, state: State, shelf: Shelf) -> bytes:
        total = sum(size for size, _ in state)
        rank = max(-(-total * self.share.numerator // self.share.denominator), 1)
        for size, run in state:
            if rank <= size:
                values, counts = shelf.get(run)
                return from_sortable(values[bisect_left(list(accumulate(counts)), rank)])
            rank -= size
        return b""


FUNCTIONS: Mapping[str, Callable[[Any], Aggregate]] = {
    "count": Count,
    "sum": Sum,
    "min": Min,
    "max": Max,
    "mean": Mean,
    "distinct": Distinct,
}


def aggregate_of(function: str, field: Any) -> Aggregate:
    """`function` is one of `FUNCTIONS`, `median` or `pNN`."""
    if field is None:
        return CountRows(field)
    if function in FUNCTIONS:
        return FUNCTIONS[function](field)
    return Percentile(field, "50" if function == "median" else function[1:])
