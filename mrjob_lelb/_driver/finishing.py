"""The driver's own pass over the parts, where reducers cannot do it: merging, the offset and the limit."""

from __future__ import annotations

from itertools import chain
from typing import Any, Callable, Iterable, Iterator

from mrjob_lelb._backends.backend import Runner
from mrjob_lelb._engine.parts import first_lines, part_name
from mrjob_lelb._engine.spill import Spill, packed
from mrjob_lelb._io.files import read_pieces

_MERGE_MEMORY = 64 << 20


def finish(
    runner: Runner,
    parts: str | None,
    directory: str,
    header: bytes,
    merge_by: Callable[[bytes], Any] | None,
    rows: slice,
) -> int:
    """Write one part to `directory`, and return its number of rows."""
    runs = [read_pieces(runner.files, path) for path in (runner.parts_in(parts) if parts else ())]
    pieces: Iterable[bytes] = chain.from_iterable(runs)
    if merge_by and runs:
        spill = Spill(_MERGE_MEMORY, runner.local_scratch)
        for run in runs:
            spill.add_pieces(run)
        pieces = (data for data, _ in packed(spill.merged(merge_by), 1 << 20))
    above = bool(header)  # the first part has it already
    written = 0
    with runner.files.create(f"{directory}/{part_name(0)}") as stream:
        stream.write(header)
        for piece in _sliced(
            pieces, rows.start + above, None if rows.stop is None else rows.stop - rows.start
        ):
            stream.write(piece)
            written += piece.count(b"\n")
    return written


def _sliced(pieces: Iterable[bytes], skip: int, take: int | None) -> Iterator[bytes]:
    for piece in pieces:
        lines = piece.count(b"\n")
        if skip > lines:
            skip -= lines
            continue
        piece, lines, skip = piece[len(first_lines(piece, skip)) :], lines - skip, 0
        if take is not None:
            if lines >= take:
                yield first_lines(piece, take)
                return
            take -= lines
        yield piece
