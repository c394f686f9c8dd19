"""Choosing the sampled groups on which a combiner or a `@splittable` is tried."""

from __future__ import annotations

import heapq
import random
import re
import zlib
from itertools import islice

from mrjob_lelb._user.records.codec import Codec, Held

KEYS = 4  # of each kind: the heaviest, the most varied, and any
VALUES = 24

_ROW_BYTES = 1 << 16
_WORDS = re.compile(rb"[^\[\]{}\",:\t]+")


def trial_rows(codec: Codec, held: Held, seed: int) -> list[bytes]:
    """A few groups, as one line for each value. Every map favours the same keys, so that groups meet."""
    chance = random.Random(seed)
    by_weight = heapq.nlargest(500, held, key=lambda key: len(held[key]))
    by_variety = sorted(by_weight, key=lambda key: -len(set(held[key][:100])))
    # A value of each shape, such as a row of a join's small side.
    spread = islice(held, 0, None, len(held) // 500 + 1)
    by_shape = {shape_of(codec.encoded(held[key][end])): key for key in spread for end in (0, -1)}
    chosen = [*by_weight[:KEYS], *by_variety[:KEYS], *heapq.nsmallest(KEYS, held, key=zlib.crc32)]
    rows = []
    for key in dict.fromkeys([*chosen, *islice(by_shape.values(), KEYS)]):
        records = held[key]
        # Rare values first, so that a few hundred equal ones do not hide them.
        places = list({record: place for place, record in enumerate(records)}.values())
        places = chance.sample(places, min(len(places), VALUES // 2))
        places += chance.sample(range(len(records)), min(len(records), VALUES // 2))
        for place in sorted({0, len(records) - 1, *places}):
            rows += codec.plain_lines({key: [records[place]]})
    return [row for row in rows if len(row) <= _ROW_BYTES] or rows[:4]


def shape_of(encoded: bytes) -> bytes:
    """The brackets, commas and quotes at the start of a value."""
    return _WORDS.sub(b"", encoded[:256])[:32]
