"""From a key to its unit. Standard library only.

The keys are cut into ranges. A range is one unit, or is striped: each of its units takes the keys
whose hash lies in one stretch of the hashes. Heavy keys are placed by name, whatever their hash.
"""

from __future__ import annotations

from bisect import bisect_right
from typing import Callable, Mapping, NamedTuple, Sequence

#: A prime. Every hash is below it.
HASHES = 536_870_909
#: Chosen so that a step of one in any of a key's last five bytes moves its hash by a share of `HASHES`
#: that is far from every simple fraction, as the golden ratio is.
MULTIPLIER = 389_485_077


def stripe_hash(key: bytes) -> int:
    """The key as one number, times `MULTIPLIER`, modulo `HASHES`. Saved plans depend on it.

    Being linear, it spreads numbered and salted keys more evenly than chance would. It also runs at the
    speed of C both here and in Arrow, which has no checksums.
    """
    return int.from_bytes(key, "big") % HASHES * MULTIPLIER % HASHES


def hadoop_hash(key: bytes, start: int = 1) -> int:
    """Hadoop's hash of signed bytes. HashPartitioner starts at 1, KeyFieldBasedPartitioner at 0."""
    for byte in memoryview(key).cast("b"):
        start = (start * 31 + byte) & 0x7FFFFFFF
    return start


class Range(NamedTuple):
    """The units that share a start."""

    start: bytes
    first_unit: int
    stripes: Sequence[int]  # the lowest hash of each unit after the first


def striped_router(ranges: Sequence[Range], placed: Mapping[bytes, int]) -> Callable[[bytes], int]:
    """The function that gives a key's unit. It runs for every key, so it looks nothing up twice."""
    cuts = [each.start for each in ranges[1:]]
    units = [(each.first_unit, each.stripes) for each in ranges]
    from_bytes = int.from_bytes

    def unit_of(key: bytes) -> int:
        if key in placed:
            return placed[key]
        first_unit, stripes = units[bisect_right(cuts, key)]
        # This is `stripe_hash`, without the cost of a call.
        return first_unit + bisect_right(stripes, from_bytes(key, "big") % HASHES * MULTIPLIER % HASHES)

    return unit_of
