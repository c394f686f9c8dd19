"""Choosing the sample's windows, and turning the sampling job's output into counts."""

from __future__ import annotations

import json
import math
import random
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate
from typing import Sequence

from mrjob_lelb._backends.backend import Runner
from mrjob_lelb._core.options import Options
from mrjob_lelb._core.plan import unplanned
from mrjob_lelb._driver.inputs import open_text
from mrjob_lelb._engine.parts import part_name
from mrjob_lelb._engine.spec import Sample, Spec
from mrjob_lelb._io.files import is_uri, read_file, side_by_side, write_file
from mrjob_lelb._io.splits import Piece, Source, Split, naming_faults, read_from_files
from mrjob_lelb._planning.counts import Cell, Counts

_MOST_BYTES = 32 << 20
_LEAST_BYTES = 256 << 10
_READ_WHOLE = 1 << 20
_COMPRESSED_HEAD = 1 << 20  # a whole bzip2 block
_WORD_BYTES = 8


def take_sample(
    runner: Runner,
    spec: Spec,
    originals: Sequence[Source],
    options: Options,
    reducers: int,
    heads_only: bool = False,
) -> Counts:
    """Sample by the job's splits, finely enough for `reducers`. `originals` may be nearer the driver."""
    total = sum(split.size for split in spec.splits)
    tolerance = max(options.tolerance, 0.01)
    record_bytes = _record_bytes(runner, spec, originals)
    units = total // spec.unit_bytes(max(record_bytes, 1)) + 1
    # A reducer's load is off by about 1/sqrt(its rows), and the worst of many by a few times that.
    rows = max(6 * math.log2(reducers + 1) * reducers / tolerance**2, 32 * units)
    wanted = max(rows * record_bytes, _LEAST_BYTES)
    size = min(total if total <= _READ_WHOLE else min(wanted, total / 5), options.sample_bytes or _MOST_BYTES)
    # In sorted input a window is one sighting, however many rows it has.
    windows = min(max(3.2 * reducers / tolerance, 256), 4096)
    chance = random.Random(options.seed)
    fraction, each = size / total if total else 1, math.ceil(windows / len(spec.splits))
    splits = [
        _head(split, spec.batch_bytes)
        if heads_only
        else _windows(spec.sources, split, fraction, each, chance)
        for split in spec.splits
    ]
    scales = [whole.size / part.size if part.size else 1 for whole, part in zip(spec.splits, splits)]
    sampling = replace(
        spec,
        plan=unplanned(spec.plan.key, spec.hosts, 1),
        splits=splits,
        sample=Sample(scales, int(max(20 * reducers / tolerance, 4 * units)), options.seed),
        kernel="stdlib",
        keep=None,
        push_down=False,
        store=None,
        header="",
    )
    if runner.cluster and not samples_on_cluster(runner, options):
        sampling = replace(sampling, sources=_fetched(runner, originals, splits, spec.step))
        runner = runner.in_driver()
    directory = f"{runner.scratch}/sample-{spec.step}-{heads_only:d}"
    runner.run_tuned(sampling, directory)
    cells: dict[bytes, dict[int, Cell]] = {}
    lines = read_file(runner.files, f"{directory}/parts/{part_name(0)}").splitlines()
    for node, found in map(json.loads, lines):
        for key, figures in found.items():
            cells.setdefault(bytes.fromhex(key), {})[node] = Cell(*figures)
    return Counts(
        spec.plan.key, spec.hosts, cells, sum(split.size for split in splits) / total if total else 1.0
    )


def mean_record_bytes(counts: Counts) -> float:
    cells = [cell for by_node in counts.cells.values() for cell in by_node.values()]
    return sum(cell.bytes for cell in cells) / sum(cell.records for cell in cells) if cells else 1


def samples_on_cluster(runner: Runner, options: Options) -> bool:
    default = "cluster" if runner.needs_task_setup else "driver"
    return bool(runner.cluster) and (options.sample_on or default) == "cluster"


def _record_bytes(runner: Runner, spec: Spec, sources: Sequence[Source]) -> float:
    if spec.plan.key["job"] == "wordcount" or not sources:
        return _WORD_BYTES
    largest = max(sources, key=lambda source: source.size)
    with naming_faults(largest.name), open_text(runner, largest) as stream:
        head = stream.read(1 << 15)
    return len(head) / (head.count(b"\n") + 1)


def _head(split: Split, size: int) -> Split:
    return Split(
        split.node, [piece._replace(end=min(piece.end, piece.start + size)) for piece in split.pieces[:1]]
    )


def _windows(
    sources: Sequence[Source], split: Split, fraction: float, count: int, chance: random.Random
) -> Split:
    """One window at a random place in each of `count` equal stretches."""
    if fraction >= 1:
        return split
    heads = [
        piece._replace(end=min(piece.end, max(int(piece.end * fraction), _COMPRESSED_HEAD)))
        for piece in split.pieces
        if sources[piece.source].compression
    ]
    plain = [piece for piece in split.pieces if not sources[piece.source].compression]
    ends = list(accumulate(piece.end - piece.start for piece in plain))
    size = ends[-1] if ends else 0
    count = max(min(count, int(size * fraction)), 1)
    windows = []
    for stretch in range(count if size else 0):
        first, last = size * stretch // count, size * (stretch + 1) // count
        length = max(int((last - first) * fraction), 1)
        start = chance.randint(first, last - length)
        while length:
            place = bisect_right(ends, start)
            piece, taken = plain[place], min(length, ends[place] - start)
            begin = piece.end - (ends[place] - start)
            windows.append(Piece(piece.source, begin, begin + taken))
            start, length = start + taken, length - taken
    return Split(split.node, heads + windows)


def _fetched(runner: Runner, sources: Sequence[Source], splits: Sequence[Split], step: int) -> list[Source]:
    """Copy the windows to sparse local files, where every line keeps its offset."""
    pieces = [piece for split in splits for piece in split.pieces if is_uri(sources[piece.source].path)]
    copies = {piece.source: f"{runner.local_scratch}/windows-{step}/{piece.source}" for piece in pieces}
    for path in copies.values():
        write_file(runner.files, path, b"")

    def fetch(some: Sequence[Piece]) -> None:
        plain = [piece for piece in some if not sources[piece.source].compression]
        for chunk in read_from_files(runner.files, sources, Split(0, plain), 1 << 20):
            line_end = b"\n" * (chunk.offset > sources[chunk.source].skip)
            put(chunk.source, chunk.offset - len(line_end), line_end + chunk.data)
        for piece in set(some).difference(plain):
            with naming_faults(sources[piece.source].name), runner.files.open(
                sources[piece.source].path
            ) as stream:
                put(piece.source, 0, stream.read(piece.end))

    def put(source: int, offset: int, data: bytes) -> None:
        with open(copies[source], "r+b") as copy:
            copy.seek(offset)
            copy.write(data)

    side_by_side(fetch, [pieces[start : start + 32] for start in range(0, len(pieces), 32)])
    for number in copies:
        if not sources[number].compression:
            put(number, sources[number].size + 1, b"\0")
    return [source._replace(path=copies.get(number, source.path)) for number, source in enumerate(sources)]
