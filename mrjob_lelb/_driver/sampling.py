"""Running the sampling job on windows of a step's splits, and turning its output into counts."""

from __future__ import annotations

import json
import math
import random
from dataclasses import replace
from typing import Sequence

from mrjob_lelb._backends.failures import TaskFailed
from mrjob_lelb._core.errors import TooSlowError
from mrjob_lelb._core.limit import Limit
from mrjob_lelb._driver.inputs.listing import naming_places
from mrjob_lelb._driver.job import Stats, stats_in
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.step import Step, samples_on_cluster
from mrjob_lelb._engine.parts import part_name
from mrjob_lelb._engine.spec import Sample
from mrjob_lelb._io.files import is_uri, read_file
from mrjob_lelb._io.splits import Split
from mrjob_lelb._io.windows import fetched, head_of, merged_splits, row_bytes, windows_of
from mrjob_lelb._io.writing import Output
from mrjob_lelb._kind import Findings
from mrjob_lelb._planning.counts import Cell, Counts

_MOST_BYTES = 32 << 20
_LEAST_BYTES = 256 << 10
_READ_WHOLE = 1 << 20
_LEAST_SORTED_ROWS = 1500  # for each reducer
_LEAST_ROWS_TO_PLAN = 500  # likewise
_QUICK_BYTES_PER_SECOND = 5e6
_LEAST_SECONDS = 0.25  # for one task


def take_sample(run: Run, step: Step, reducers: int, in_time: bool = True) -> Counts:
    """Sample by the step's splits, finely enough for `reducers`, and by default `in_time`."""
    splits = merged_splits(step.spec.sources, step.spec.splits, _most_bytes(run))
    spec = replace(step.spec, splits=splits)
    step = step._replace(spec=spec)
    compressed = any(source.streamed for source in step.work.sources)
    if compressed:
        run.note(
            spec.step, "only the heads of compressed files that are not on this machine could be sampled"
        )
    with run.record.timing("sample"), naming_places(run.files, step.work.sources):
        windows, most_keys = _choose_windows(run, step, reducers)
        sample = Sample((), most_keys, run.options.seed)
        if in_time and spec.users_code and not run.options._is_repeatable:
            sample = sample._replace(seconds=_seconds_allowed(run, spec.input_bytes))
        try:
            counts = _count(run, step, windows, sample)
            return replace(counts, heads_only=counts.heads_only or (compressed and counts.fraction != 1))
        except TaskFailed as failure:
            if failure.final or not spec.users_code:
                raise
        # A mapper that keeps state between lines may fail on windows, and yet not on its split.
        counts = _count(run, step, [head_of(split, spec.budget.batch) for split in spec.splits], sample)
    run.note(
        spec.step, "the job's code failed on sampled windows, so only the start of each split was sampled"
    )
    return replace(counts, heads_only=True)


def mean_record_bytes(counts: Counts) -> float:
    cells = [cell for by_node in counts.cells.values() for cell in by_node.values()]
    return sum(cell.bytes for cell in cells) / sum(cell.records for cell in cells) if cells else 1


def _most_bytes(run: Run) -> int:
    return run.options.sample_bytes or _MOST_BYTES


def _seconds_allowed(run: Run, input_bytes: int) -> float:
    """About a second, or a fiftieth of what even a quick Python job takes for so much input."""
    return max(1.0, input_bytes / _QUICK_BYTES_PER_SECOND / run.backend.topology.map_slots / 50)


def _choose_windows(run: Run, step: Step, reducers: int) -> tuple[list[Split], int]:
    """Each split's windows, and how many keys the counts may keep."""
    spec, options = step.spec, run.options
    total = spec.input_bytes
    tolerance = max(options.tolerance, 0.01)
    record_bytes = step.work.record_bytes or row_bytes(run.files, step.work.sources)
    units = total // spec.budget.unit_bytes(total, max(record_bytes, 1)) + 1
    # A reducer's load is off by about 1/sqrt(its rows), and the worst of many by a few times that.
    rows = max(6 * math.log2(reducers + 1) * reducers / tolerance**2, 32 * units)
    affordable = total / 5
    if step.work.traits.ordered:  # its cuts rest on the sample alone, and long rows are quick to read
        affordable = min(max(affordable, _LEAST_SORTED_ROWS * reducers * record_bytes), total)
    wanted = total if total <= _READ_WHOLE else min(max(rows * record_bytes, _LEAST_BYTES), affordable)
    fraction = min(wanted, _most_bytes(run)) / total if total else 1
    # In sorted input a window is one sighting, however many rows it has.
    windows = min(max(3.2 * reducers / tolerance, 256), 4096)
    each = math.ceil(windows / len(spec.splits))
    chance = random.Random(options.seed)
    most_keys = int(max(20 * reducers / tolerance, 4 * units))
    most_share = min(_most_bytes(run) / max(total, 1), 1)
    return [
        windows_of(spec.sources, split, fraction, each, chance, most_share) for split in spec.splits
    ], most_keys


def _count(run: Run, step: Step, windows: Sequence[Split], sample: Sample) -> Counts:
    spec, backend = step.spec, run.backend
    scales = [whole.size / part.size if part.size else 1 for whole, part in zip(spec.splits, windows)]
    sampling = replace(
        spec,
        splits=windows,
        sample=sample._replace(scales=scales),
        shuffle=spec.shuffle._replace(store=None),
        limit=Limit(),
        output=Output(),
        profile=False,
    )
    is_far = run.on_cluster or any(is_uri(source.path) for source in spec.sources)
    if is_far and not samples_on_cluster(run, sampling.input_bytes):
        backend = backend.in_driver()
        copies = f"{backend.scratch}/windows-{spec.step}"
        sampling = replace(sampling, sources=fetched(run.files, step.work.sources, windows, copies))
    if sample.seconds:
        waves = math.ceil(len(windows) / backend.topology.map_slots)
        seconds = max(sample.seconds / waves, _LEAST_SECONDS)
        sampling = replace(sampling, sample=sample._replace(scales=scales, seconds=seconds))
    directory = f"{backend.scratch}/sample-{spec.step}-{backend.runner.jobs_begun}"
    backend.run(sampling, directory)
    (stats,) = stats_in(backend.files, directory)
    step.work.learn(Findings({}, [stats["reducer"]["findings"]]))
    share = _share_mapped(stats, step.reducers) if sample.seconds else 1.0
    cells: dict[bytes, dict[int, Cell]] = {}
    lines = read_file(backend.files, f"{directory}/parts/{part_name(0)}").splitlines()
    for node, found in map(json.loads, lines):
        for key, (records, size, reduced, keys) in found.items():
            cells.setdefault(bytes.fromhex(key), {})[node] = Cell(
                records / share, size / share, reduced, keys
            )
    fraction = sampling.input_bytes / spec.input_bytes if spec.input_bytes else 1.0
    counts = Counts(step.work.key, spec.hosts, cells, fraction * share, traits=step.work.traits)
    return replace(counts, heads_only=share < 1)


def _share_mapped(stats: Stats, reducers: int) -> float:
    """Of the sampled rows, those that there was time for. Each split must have given its part."""
    tallies = [task["tally"] for task in stats["maps"]]
    rows = [(tally["input_records"], tally["offered_rows"]) for tally in tallies if tally.get("offered_rows")]
    if all(mapped == offered for mapped, offered in rows):
        return 1.0
    shares, total = [mapped / offered for mapped, offered in rows], sum(mapped for mapped, _ in rows)
    if total < _LEAST_ROWS_TO_PLAN * reducers or min(shares) < max(shares) / 2:
        raise TooSlowError
    return float(total / sum(offered for _, offered in rows))
