"""The sampling job: each map counts the keys in its windows, and one reducer sums them by node."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from typing import Dict, Iterable, List

from mrjob_lelb._engine.blocks import Block
from mrjob_lelb._engine.kernel import Kernel, Seen
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Sample
from mrjob_lelb._engine.spill import gathered
from mrjob_lelb._io.splits import Chunk

Cells = Dict[bytes, List[float]]  # a key's records, bytes, and records after the local reduce

_KEY_BYTES = 512  # a longer key is counted under its start, which keeps plans small


class SamplingKernel(Kernel):
    """Runs another kernel's map on the windows. Its output is one line of JSON for each node."""

    def __init__(self, job: Kernel, sample: Sample) -> None:
        super().__init__(job.spec, job.context)
        self._sample = sample
        self._job = job

    def map(self, chunks: Iterable[Chunk], sender: Sender) -> None:
        scale = self._sample.scales[sender.split]
        node = self.spec.splits[sender.split].node
        for portion in gathered(chunks, lambda chunk: len(chunk.data), self.spec.budget.sample):
            halves = [portion[::2], portion[1::2]] if scale > 1 and len(portion) > 1 else [portion]
            cells = _thinned(
                _estimate([self._job.sample(half) for half in halves], scale), self._sample.most_keys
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
                    nodes[found["node"]] = _thinned(cells, 2 * most)
        self._job.check_combiner(trial)
        for node, cells in nodes.items():
            parts.write(json.dumps([node, _spelled(_thinned(cells, most))]).encode() + b"\n", 1)


def _estimate(halves: list[Seen], scale: float) -> Cells:
    """Scale up to the whole split.

    Distinct keys grow as a power of the input (Heaps' law), and the step from half the windows to all
    of them gives the power. The keys yet unseen are put where the keys are that only one half had.
    """
    cells: Cells = {}
    for half in halves:
        for key, records in half.records.items():
            _add(cells, key, [records * scale, half.sizes[key] * scale, 1])
    rare = sum(cell[2] == 1 for cell in cells.values())
    unseen = 0.0
    if rare:
        in_half = sum(len(half.records) for half in halves) / len(halves)
        power = math.log2(len(cells) / in_half) if len(halves) > 1 else 1.0
        unseen = len(cells) * (scale**power - 1) / rare
    shortened: Cells = {}
    for key, (estimate, size, in_halves) in cells.items():
        unmerged = sum(half.left.get(key, 1) - 1 for half in halves) * scale
        reduced = 1 + unmerged + (unseen if in_halves == 1 else 0)
        _add(shortened, key[:_KEY_BYTES], [estimate, size, min(reduced, estimate)])
    return shortened


def _thinned(cells: Cells, most: int) -> Cells:
    """About `most` keys: every heavy one, and light ones that stand for the light keys after them."""
    if len(cells) <= most:
        return cells
    heavy = [sum(column) / most for column in zip(*cells.values())]
    kept: Cells = {}
    open_cell = None
    for key in sorted(cells):
        cell = cells[key]
        if open_cell is None or cell[0] >= heavy[0] or cell[1] >= heavy[1]:
            open_cell = kept[key] = cell
        else:
            open_cell[0] += cell[0]
            open_cell[1] += cell[1]
            open_cell[2] += cell[2]
        if open_cell[0] >= heavy[0] or open_cell[1] >= heavy[1] or open_cell[2] >= heavy[2]:
            open_cell = None
    return kept


def _add(cells: Cells, key: bytes, figures: list[float]) -> None:
    known = cells.get(key)
    cells[key] = figures if known is None else [a + b for a, b in zip(known, figures)]


def _spelled(cells: Cells) -> dict[str, list[float]]:
    return {key.hex(): cell for key, cell in cells.items()}
