"""Key order over all reducers, whatever the plan.

A reducer may emit any key, so its rows cannot be merged by what they say. Where order is wanted, it writes
two lines before each batch of rows: their shuffle keys, and the places at which each key's rows end.
"""

from __future__ import annotations

import io
import marshal
import tempfile
from bisect import bisect_right
from itertools import chain
from typing import Iterable, Iterator, List, Sequence, Tuple

from mrjob_lelb._core.iterable_stream import IterableStream
from mrjob_lelb._engine.slices import MAP
from mrjob_lelb._engine.spec import Spec

BEFORE_ALL_KEYS, AFTER_ALL_KEYS = b"", b"\xff" * 64  # the rows of reducer_init and reducer_final

Batch = Tuple[List[bytes], List[bytes]]  # rising keys, and each one's rows
Run = Iterator[Batch]

_RUNS_AT_ONCE = 32


def marks_order(spec: Spec) -> bool:
    return (
        spec.output.ordered and len(spec.plan.reducers) > 1 and (not spec.map_only or spec.round.phase != MAP)
    )


def framed(data: bytes, keys: list[bytes], ends: list[int]) -> bytes:
    """`ends` may go past `data`, which was then cut at a limit."""
    return b"%b\n%b\n%b" % (b"\t".join(keys), " ".join(map(str, [*ends, len(data)])).encode(), data)


def read_run(slices: Iterable[bytes]) -> Run:
    part = io.BufferedReader(IterableStream(slices))
    for keys in part:
        *ends, size = map(int, part.readline().split())
        data = part.read(size)
        yield keys[:-1].split(b"\t"), [data[start:end] for start, end in zip([0, *ends], ends)]


def merged(runs: Sequence[Run], directory: str) -> Iterator[bytes]:
    """The rows of all runs in the order of their keys. Of many runs, a few are open at a time."""
    while len(runs) > _RUNS_AT_ONCE:
        starts = range(0, len(runs), _RUNS_AT_ONCE)
        runs = [_spooled(_merged(runs[start : start + _RUNS_AT_ONCE]), directory) for start in starts]
    return (b"".join(rows) for _, rows in _merged(runs))


def _merged(runs: Iterable[Run]) -> Run:
    """Merges batch by batch, which leaves the work on each key to one call of `sorted`."""
    heads = [(run, *batch) for run in runs for batch in [next(run, None)] if batch]
    while heads:
        # No run has a key still to come that is less than this one.
        bound = min(keys[-1] for _, keys, _ in heads)
        ends = [bisect_right(keys, bound) for _, keys, _ in heads]
        keys = list(chain.from_iterable(head[1][:end] for head, end in zip(heads, ends)))
        rows = list(chain.from_iterable(head[2][:end] for head, end in zip(heads, ends)))
        places = sorted(range(len(keys)), key=keys.__getitem__)
        yield list(map(keys.__getitem__, places)), list(map(rows.__getitem__, places))
        rest = [
            (run, (keys[end:], rows[end:]) if end < len(keys) else next(run, None))
            for (run, keys, rows), end in zip(heads, ends)
        ]
        heads = [(run, *batch) for run, batch in rest if batch]


def _spooled(run: Run, directory: str) -> Run:
    spool = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
    sizes = [spool.write(marshal.dumps(batch)) for batch in run]

    def read_back() -> Run:
        with spool:
            spool.seek(0)
            for size in sizes:
                yield marshal.loads(spool.read(size))

    return read_back()
