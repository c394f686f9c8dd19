"""The sampling job: each map counts the keys in its windows, and one reducer sums them by node."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from typing import Dict, Iterable, List

from mrjob_lelb._core.budget import gathered
from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.kernel import Kernel, Seen
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Sample
from mrjob_lelb._io.splits import Chunk

Cells = Dict[bytes, List[float]]  # the figures of the planner's `Cell`: records, bytes, reduced and keys

_HUGE_KEY = 1 << 16  # bytes
_WELL_SEEN = 4  # sightings


class SamplingKernel(Kernel):
    """Runs another kernel's map on the windows. Its output is one line of JSON for each node."""

    def __init__(self, job: Kernel, sample: Sample) -> None:
        super().__init__(job.spec, job.context)
        self._sample = sample
        self._job, self.tally, self.findings = job, job.tally, job.findings
        # A sort has no stripes, and after a local reduce the keys differ little.
        by_records = not self.spec.plan.traits.ordered and self.spec.shuffle.combine == "never"
        self._well_seen = _WELL_SEEN * max(sample.scales, default=1) if by_records else math.inf

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        scale = self._sample.scales[sender.split]
        node = self.spec.splits[sender.split].node
        for portion in gathered(chunks, lambda chunk: len(chunk.data), self.spec.budget.sample):
            halves = [portion[::2], portion[1::2]] if scale > 1 and len(portion) > 1 else [portion]
            cells = _thinned(
                _estimate([self._job.sample(half) for half in halves], scale),
                self._sample.most_keys,
                self._well_seen,
            )
            sender.send(Block(0, len(cells), json.dumps({"node": node, "cells": _spelled(cells)}).encode()))
        trial = [line.hex() for line in self._job.trial_rows()]
        sender.send(Block(0, len(trial), json.dumps({"trial": trial}).encode()))

    def reduce(self, delivery: Delivery, parts: Parts) -> None:
        most = self._sample.most_keys
        nodes: dict[int, Cells] = defaultdict(dict)
        trial: list[bytes] = []
        for _, blocks in delivery.units():
            for found in (json.loads(block.payload) for block in blocks):
                if "trial" in found:
                    trial += map(bytes.fromhex, found["trial"])
                    continue
                cells = nodes[found["node"]]
                for key, figures in found["cells"].items():
                    _add(cells, bytes.fromhex(key), figures)
                if len(cells) > 8 * most:
                    nodes[found["node"]] = _thinned(cells, 2 * most, self._well_seen)
        self._job.check_combiner(trial)
        for node, cells in nodes.items():
            parts.write(
                json.dumps([node, _spelled(_thinned(cells, most, self._well_seen))]).encode() + b"\n", 1
            )


def _estimate(halves: list[Seen], scale: float) -> Cells:
    """Scale up to the whole split.

    Distinct keys grow as a power of the input (Heaps' law), and the step from half the windows to all
    of them gives the power. The keys yet unseen are put where the keys are that only one half had.
    """
    cells: Cells = {}
    for half in halves:
        for key, records in half.records.items():
            _add(cells, key, [records * scale, half.sizes[key] * scale, 1, 0])
    rare = sum(in_halves == 1 for _, _, in_halves, _ in cells.values())
    unseen = 0.0
    if rare:
        in_half = sum(len(half.records) for half in halves) / len(halves)
        power = math.log2(len(cells) / in_half) if len(halves) > 1 else 1.0
        unseen = len(cells) * (scale**power - 1) / rare
    unmerged: Counter[bytes] = Counter()
    for half in halves:
        unmerged.update({key: left - 1 for key, left in half.left.items()})
    for key, (estimate, size, in_halves, _) in cells.items():
        reduced = 1 + unmerged.get(key, 0) * scale + (unseen if in_halves == 1 else 0)
        cells[key] = [estimate, size, min(reduced, estimate), 1]
    return _shortened(cells, scale)


def _shortened(cells: Cells, scale: float) -> Cells:
    """Cut each huge key that was seen once to what tells it from its neighbours, to keep plans small."""
    if max(map(len, cells), default=0) <= _HUGE_KEY:
        return cells
    keys = sorted(cells)
    shortened = {}
    for before, key, after in zip([b"", *keys], keys, [*keys[1:], b""]):
        length = _HUGE_KEY if cells[key][0] < 2 * scale else len(key)
        while length < len(key) and key[:length] in (before[:length], after[:length]):
            length *= 2
        shortened[key[:length]] = cells[key]
    return shortened


def _thinned(cells: Cells, most: int, well_seen: float) -> Cells:
    """About `most` keys: every heavy one, and light ones that stand for the light keys after them.

    Somewhat lighter keys stay apart too if they have `well_seen` records, so a plan can tell their stripe.
    """
    if len(cells) <= most:
        return cells
    heavy_records, heavy_bytes, heavy_reduced, _ = (sum(column) / most for column in zip(*cells.values()))
    notable = max(heavy_records / 4, well_seen)
    kept: Cells = {}
    open_cell = None
    for key in sorted(cells):
        cell = records, size, reduced, keys = cells[key]
        if records >= heavy_records or size >= heavy_bytes:
            kept[key], open_cell = cell, None
        elif records >= notable and keys == 1:
            kept[key] = cell
        elif open_cell is None:
            open_cell = kept[key] = cell
        else:
            open_cell[0] += records
            open_cell[1] += size
            open_cell[2] += reduced
            open_cell[3] += keys
        if open_cell and (
            open_cell[0] >= heavy_records or open_cell[1] >= heavy_bytes or open_cell[2] >= heavy_reduced
        ):
            open_cell = None
    return kept


def _add(cells: Cells, key: bytes, figures: list[float]) -> None:
    known = cells.get(key)
    cells[key] = figures if known is None else _sum_of(known, figures)


def _sum_of(one: list[float], other: list[float]) -> list[float]:
    """Two cells of one key. Both count that key itself, so their `keys` do not add up."""
    return [one[0] + other[0], one[1] + other[1], one[2] + other[2], max(one[3], other[3])]


def _spelled(cells: Cells) -> dict[str, list[float]]:
    return {key.hex(): cell for key, cell in cells.items()}
