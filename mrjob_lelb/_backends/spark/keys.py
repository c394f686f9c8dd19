"""The keys of an RDD as bytes that a plan can route, and a sample of them.

This module travels by value inside Spark's functions, so executors need not have the package. It
imports only the standard library.
"""

from __future__ import annotations

import datetime
import enum
import math
import numbers
import random
import uuid
from collections import Counter
from typing import Any, Callable, Iterable, Iterator, Sequence


def key_bytes(key: Any) -> bytes:
    """Equal keys give equal bytes, in every process. Unequal ones may too, which only costs balance.

    Saved plans depend on these spellings.
    """
    if isinstance(key, str):
        return key.encode("utf-8", "surrogatepass")
    if isinstance(key, int):  # True is 1
        return b"%d" % key if key.bit_length() < 4096 else b"%x" % key
    if isinstance(key, tuple):
        return b"(%s)" % b", ".join(map(key_bytes, key))
    if isinstance(key, bytes):
        return bytes(key)
    if key is None:
        return b"None"
    if type(key).__module__ == "numpy" and not key.shape:
        return key_bytes(key.item()) if key.dtype.kind in "biuf" else _other_bytes(key)
    return _number_bytes(key) if isinstance(key, numbers.Number) else _other_bytes(key)


def _number_bytes(number: Any) -> bytes:
    """1, 1.0, Decimal(1), Fraction(1) and 1+0j are one key."""
    if number.imag:
        return b"%s+%sj" % (_number_bytes(number.real), _number_bytes(number.imag))
    real = number.real
    if real == real and abs(real) != math.inf and real == int(real):
        return key_bytes(int(real))
    return repr(float(real)).encode()


def _other_bytes(key: Any) -> bytes:
    if isinstance(key, frozenset):
        return b"{%s}" % b", ".join(sorted(map(key_bytes, key)))
    if isinstance(key, datetime.datetime):  # one moment is one key in every zone
        moment = key.astimezone(datetime.timezone.utc) if key.utcoffset() is not None else key
        return datetime.datetime.isoformat(moment).encode()
    if isinstance(key, datetime.timedelta):
        return b"%d %d %d" % (key.days, key.seconds, key.microseconds)
    if isinstance(key, (datetime.date, uuid.UUID)):
        return str(key).encode()
    if isinstance(key, enum.Enum):
        return str(key.name).encode()
    raise TypeError(
        f"the partitioner cannot tell which keys of type {type(key).__name__} are equal; "
        "use a string, a number or a tuple of them"
    )


def sampler(size: int, seed: int) -> Callable[[int, Iterable[Any]], Iterator[tuple[int, dict[bytes, int]]]]:
    """A function for `mapPartitionsWithIndex`. It yields the number of pairs, and the counts of a sample."""

    def sample(partition: int, pairs: Iterable[Any]) -> Iterator[tuple[int, dict[bytes, int]]]:
        chance = random.Random(f"{seed} {partition}").random
        reservoir: list[Any] = []
        seen = 0
        for seen, pair in enumerate(pairs, 1):
            if seen <= size:
                reservoir.append(_key_of(pair))
            elif (place := int(chance() * seen)) < size:
                reservoir[place] = _key_of(pair)
        yield seen, dict(Counter(reservoir))

    return sample


def _key_of(pair: Any) -> bytes:
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise TypeError(f"the partitioner needs an RDD of (key, value) pairs, and found {pair!r:.80}")
    return key_bytes(pair[0])


def partition_function(unit_of: Callable[[bytes], int], reducers: Sequence[int]) -> Callable[[Any], int]:
    return lambda key: reducers[unit_of(key_bytes(key))]
