"""One grouping as its tasks know it, and the cells that it shuffles.

A cell has a key, a count, and one field for each of `folds`. There are two kinds:

    kind      key                                 count                    fields
    summary   the group's key                     the group's rows         the folded aggregates' states
    value     the group's key, a slot, a value    how often that occurs    `no_states`

A slot is one field's numbers or texts, and serves all the ordered aggregates that need them. In key order
a group is its summary, then each slot's values in rising order.
"""

from __future__ import annotations

import re
from typing import Any, Mapping, NamedTuple, Sequence

from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._io.tables import Table
from mrjob_lelb._tables.group.aggregates import Aggregate, Folded, Ordered, State, aggregate_of
from mrjob_lelb._tables.group.numbers import MOST_PLACES, falling, is_within_limits, spelled
from mrjob_lelb._tables.group.shelf import Shelf
from mrjob_lelb._tables.keyed.keys import fields_of
from mrjob_lelb._tables.keyed.style import Style
from mrjob_lelb._tables.tables.numbers import read_number

_FIRST_SLOT = ord("0")
_DIGIT = re.compile(b"[0-9]")


class Piece(NamedTuple):
    """Consecutive cells of one group."""

    group: bytes
    summary: Sequence[State] | None  # the state of each folded aggregate
    values: Mapping[bytes, tuple[Sequence[bytes], Sequence[int]]]  # by slot, with their counts


class BadNumber(ValueError):
    """Raised where only the field's text is known."""

    def __init__(self, field: int, text: bytes, message: str) -> None:
        super().__init__(message)
        self.field = field
        self.text = text


class Grouping:
    """`key` is the plan's key definition, and `settings` are the kernel's.

    A sample is `lenient` with bad numbers, as its windows may start inside a quoted field.
    """

    def __init__(self, key: Mapping[str, Any], settings: Mapping[str, Any], lenient: bool = False) -> None:
        self._lenient = lenient
        self.table = Table.from_json(settings["table"])
        self.style = Style(self.table, settings["names"], settings["types"])
        self.keys: Sequence[int] = key["keys"]
        self.aggregates = [aggregate_of(function, field) for function, field in key["aggregates"]]
        self.folded = [each for each in self.aggregates if isinstance(each, Folded)]
        self.folds = [fold for each in self.folded for fold in each.folds]
        self.no_states = [b"0" if fold == "count" else b"" for fold in self.folds]
        #: What the aggregates take of the rows: each a field and "numbers" or "texts".
        self.inputs = list(dict.fromkeys(input_of(each) for each in self.aggregates if each.field))
        ordered = dict.fromkeys(input_of(each) for each in self.aggregates if isinstance(each, Ordered))
        self.slots = {each: bytes([_FIRST_SLOT + place]) for place, each in enumerate(ordered)}
        self.wanted = [*self.keys, *(field for field, _ in self.inputs)]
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

    def summary_fields(self, summary: Sequence[State]) -> list[bytes]:
        return [field for each, state in zip(self.folded, summary) for field in each.as_fields(state)]

    def summary_of(self, fields: Sequence[bytes]) -> list[State]:
        remaining = iter(fields)
        return [each.from_fields([next(remaining) for _ in each.folds]) for each in self.folded]

    def states_of(self, piece: Piece, shelf: Shelf) -> list[State]:
        """One for each aggregate."""
        summary = iter(piece.summary or ())
        states = []
        for each in self.aggregates:
            state = each.create()
            if not isinstance(each, Ordered):
                state = next(summary, state)
            elif self.slots[input_of(each)] in piece.values:
                state = each.add(state, *piece.values[self.slots[input_of(each)]], shelf)
            states.append(state)
        return states

    def merged(self, earlier: Sequence[State], later: Sequence[State]) -> list[State]:
        return [each.merge(one, other) for each, one, other in zip(self.aggregates, earlier, later)]

    def results(self, states: Sequence[State], shelf: Shelf) -> list[bytes]:
        return [each.extract(state, shelf) for each, state in zip(self.aggregates, states)]

    def line(self, group: bytes, results: Sequence[bytes], ranked: bool) -> bytes:
        """A row of the result. Under `--top` it follows its rank."""
        numbers = [each.replace(b".", b",") for each in results] if self.writes_commas else results
        line = self.style.line([*fields_of(group, len(self.keys)), *numbers])
        return b"%b%b\t%b" % (falling(results[0]), group, line) if ranked else line

    @property
    def writes_commas(self) -> bool:
        """Text gets numbers back in the way that it had them."""
        return self.table.decimal_mark == "," and self.table.format in ("text", "csv")


def input_of(aggregate: Aggregate) -> tuple[int, str]:
    return aggregate.field, aggregate.reads
