"""Printing the rows of all reducers in the order of their keys, whatever the plan.

A reducer may emit any key, so its rows cannot be merged by what they say. Where order is wanted, it writes
two lines before each batch of rows: their shuffle keys, and the places at which each key's rows end.
"""

from __future__ import annotations

import io
from typing import Iterable, Iterator

from mrjob_lelb._core.iterable_stream import IterableStream
from mrjob_lelb._engine.lines import Pairs
from mrjob_lelb._engine.slices import MAP
from mrjob_lelb._engine.spec import Spec

BEFORE_ALL_KEYS, AFTER_ALL_KEYS = b"", b"\xff" * 64  # the rows of reducer_init and reducer_final


def marks_order(spec: Spec) -> bool:
    return (
        spec.output.ordered and len(spec.plan.reducers) > 1 and (not spec.map_only or spec.round.phase != MAP)
    )


def framed(data: bytes, keys: list[bytes], ends: list[int]) -> bytes:
    """`ends` may go past `data`, which was then cut at a limit."""
    return b"%b\n%b\n%b" % (b"\t".join(keys), " ".join(map(str, [*ends, len(data)])).encode(), data)


def read_run(slices: Iterable[bytes]) -> Iterator[Pairs]:
    part = io.BufferedReader(IterableStream(slices))
    for keys in part:
        *ends, size = map(int, part.readline().split())
        data = part.read(size)
        rows = [data[start:end] for start, end in zip([0, *ends], ends)]
        yield Pairs(list(zip(keys[:-1].split(b"\t"), rows)))
