"""`SORT_VALUES = "natural"`, and the warning for a job that sorts numbers as text."""

from __future__ import annotations

import contextlib
from itertools import groupby
from typing import Any, Iterable, Iterator

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._user.records.codec import Codec, key_of
from mrjob_lelb._user.records.sorting import Sorter

NATURAL = "natural"

_DECODED_SWELLING = 24  # `[[], [], ...]` takes that many times its text


def naturally(codec: Codec, key: bytes, records: list[Any]) -> list[Any]:
    """A key's held records in Python's order of their values. Equal values go by their bytes."""
    records = sorted(records, key=codec.encoded)
    with ordering(key):
        values = list(codec.values(records))
        return [records[place] for place in sorted(range(len(records)), key=values.__getitem__)]


def in_natural_order(codec: Codec, lines: Iterable[bytes], sorter: Sorter) -> Iterator[bytes]:
    """Lines that are in order of key and bytes, in order of key and value. A group may have any size."""
    for key, same in groupby(lines, key_of):
        with ordering(key):
            # In a tuple, equal values are not asked which is less. So a group of None passes.
            yield from sorter.sorted(
                gathered(same, len, 1 << 14), lambda line: (codec.value_in(line),), _DECODED_SWELLING
            )


def checked_order(key: bytes, portions: Iterator[list[Any]]) -> Iterator[list[Any]]:
    """Some values, such as NaN and sets, let themselves be sorted and come out in no order.

    A portion is held back until the next has been compared with it, since the reducer may change its values.
    """
    ahead: list[Any] = []
    for portion in portions:
        values = list(zip(ahead[-1:] + portion))
        with ordering(key):
            for one, other in zip(values, values[1:]):
                if not one <= other:
                    raise TypeError(f"{_brief(*one)} is neither less nor more than {_brief(*other)}")
        yield ahead
        ahead = portion
    yield ahead


@contextlib.contextmanager
def ordering(key: bytes) -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        raise DataError(
            f'SORT_VALUES = "natural", but the values of key {shorten(key)} cannot be ordered: {error}'
        ) from None


class NumbersAsText:
    """Looks at a sample of the values that arrive under `SORT_VALUES = True`, for numbers out of order."""

    _FIRST_GROUPS, _THEN_ONE_IN = 256, 64
    _OF_A_PORTION = 32

    def __init__(self) -> None:
        self.warning: str | None = None
        self._groups = 0

    def watched(self, key: bytes, portions: Iterable[list[Any]]) -> Iterable[list[Any]]:
        self._groups += 1
        sampled = self._groups < self._FIRST_GROUPS or not self._groups % self._THEN_ONE_IN
        return self._watching(key, portions) if sampled and not self.warning else portions

    def _watching(self, key: bytes, portions: Iterable[list[Any]]) -> Iterator[list[Any]]:
        earlier: list[Any] = []
        for portion in portions:
            for value in portion[:: len(portion) // self._OF_A_PORTION + 1]:
                leaves = list(_leaves(value))
                first, second = next(((a, b) for a, b in zip(earlier, leaves) if a != b), ("", ""))
                if {type(first), type(second)} <= {int, float} and first > second:
                    self.warning = (
                        f"SORT_VALUES = True orders values as text, so for key {shorten(key)} the number "
                        f"{_brief(first)} came before {_brief(second)}; "
                        'for numeric order, use SORT_VALUES = "natural"'
                    )
                earlier = leaves
            yield portion


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif isinstance(value, (str, bytes, int, float, type(None))):
        yield value


def _brief(value: Any) -> str:
    return shorten(repr(value).encode(errors="backslashreplace"))
