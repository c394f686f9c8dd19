"""One grouping as its tasks know it: its aggregates, and the cells that it shuffles.

A map turns rows into *cells*. Cells that have one key can be merged anywhere and in any order.

    kind      key                                 count                    states         keys
    summary   the group's key                     the group's rows         one per fold   as they are written
    value     the group's key, a slot, a value    how often that occurs    none           none

A *fold* is the count, sum, minimum or maximum of a field: a mean needs two. A *slot* is one field's numbers
or texts, for `distinct` and percentiles. In key order a group is its summary, and then each slot's values in
rising order. So a plan can cut a hot group between any two values. Nothing is rounded before the result.
"""

from __future__ import annotations

import re
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._io import tagged
from mrjob_lelb._io.tables import Table
from mrjob_lelb._tables.keys import KEY_END
from mrjob_lelb._tables.numbers import (
    EXACT,
    MOST_PLACES,
    falling,
    is_within_limits,
    parsed,
    read_number,
    spelled,
)

_FIRST_SLOT = ord("0")
_DIGIT = re.compile(b"[0-9]")
_DOUBLE_DIGITS = 17
_FOLDS_OF = {"count": ["count"], "sum": ["sum"], "min": ["min"], "max": ["max"], "mean": ["count", "sum"]}
_MERGES: Mapping[str, Callable[[Any, Any], Decimal]] = {
    "count": EXACT.add,
    "sum": EXACT.add,
    "min": min,
    "max": max,
}


class Input(NamedTuple):
    """What an aggregate takes of each row: a field's number, or else its value whatever that is."""

    field: Any
    is_number: bool


class Aggregate(NamedTuple):
    """One column of the result. Only the `count` of rows has no input."""

    function: str
    input: Input | None

    @property
    def folds(self) -> Sequence[str]:
        return _FOLDS_OF.get(self.function, ()) if self.input else ()

    @property
    def share(self) -> Fraction | None:
        """Of a percentile."""
        percent = "p50" if self.function == "median" else self.function
        return Fraction(percent[1:]) / 100 if percent.startswith("p") else None


class BadNumber(ValueError):
    """Raised where only the field's text is known."""

    def __init__(self, field: int, text: bytes, message: str) -> None:
        super().__init__(message)
        self.field = field
        self.text = text


class Grouping:
    """`key` is the plan's key definition, and `settings` are the kernel's. States are spelled numbers."""

    def __init__(self, key: Mapping[str, Any], settings: Mapping[str, Any], lenient: bool = False) -> None:
        """A sample is `lenient` with bad numbers, as its windows may start inside a quoted field."""
        self._lenient = lenient
        self.table = Table.from_json(settings["table"])
        self.style = self.table.style(settings["names"])
        self.result_schema: str = settings.get("schema", "")
        self.keys: Sequence[int] = key["keys"]
        self.aggregates = [
            Aggregate(
                function,
                field
                and Input(field, function != "distinct" and [function, field] not in settings["of_values"]),
            )
            for function, field in key["aggregates"]
        ]
        self.folds = [(fold, each.input) for each in self.aggregates if each.input for fold in each.folds]
        in_slots = dict.fromkeys(each.input for each in self.aggregates if each.input and not each.folds)
        self.slots = {each: bytes([_FIRST_SLOT + place]) for place, each in enumerate(in_slots)}
        self.inputs = list(dict.fromkeys(each.input for each in self.aggregates if each.input))
        #: The fields that had a number, and those that had digits in a text that is none.
        self.numbers_in: set[int] = set()
        self.unread_digits_in: set[int] = set()

    def number(self, field: int, text: bytes) -> bytes:
        """A field's text in the one spelling of its number."""
        try:
            number = read_number(text, self.table.decimal_mark)
            if number is not None and not is_within_limits(number):
                raise ValueError(f'"{shorten(text)}" has over {MOST_PLACES} digits on one side of the point')
        except ValueError as error:
            if self._lenient:
                return b""
            raise BadNumber(field, text, str(error)) from None
        if number is not None:
            self.numbers_in.add(field)
        elif _DIGIT.search(text):
            self.unread_digits_in.add(field)
        return spelled(number)

    def merged(self, one: Sequence[bytes], other: Sequence[bytes]) -> list[bytes]:
        """The counts and states of two cells."""
        folds = ["count", *(fold for fold, _ in self.folds)]
        return [folded(fold, [first, second]) for fold, first, second in zip(folds, one, other)]

    def line(self, keys: Sequence[bytes], results: Sequence[bytes]) -> bytes:
        """A row of a result in text, without LF. `keys` are tagged."""
        numbers = [each.replace(b".", b",") for each in results] if self.writes_commas else results
        return self.style.line([*keys, *map(tagged.of_number, numbers)])

    @property
    def writes_commas(self) -> bool:
        """Text gets numbers back in the way that it had them."""
        return self.table.decimal_mark == "," and not self.table.typed


def group_of(key: bytes) -> bytes:
    """The group that a cell's key or a plan's cut lies in. Empty for a cut between two groups."""
    return key[: key.find(KEY_END) + 1]


def rank_of(group: bytes, first_result: bytes) -> bytes:
    """Under `--top`."""
    return falling(first_result) + group


def folded(fold: str, states: Sequence[bytes]) -> bytes:
    """An empty state has met no number yet."""
    first, *others = [state for state in states if state] or [b""]
    result = parsed(first) if others else None
    for state in others:
        result = _MERGES[fold](result, parsed(state))
    return spelled(result) if others else first


def mean(count: bytes, total: bytes) -> bytes:
    """The exact sum over the count, rounded to the nearest double."""
    exact = parsed(total)
    if exact is None or not exact.is_finite():
        return total
    numerator, denominator = exact.as_integer_ratio()
    try:
        return spelled(Decimal(repr(numerator / (denominator * int(count)))))
    except OverflowError:
        return spelled(Context(prec=_DOUBLE_DIGITS).divide(exact, int(count)))
