"""A map and a reduce, each a plain function from its context to its figures."""

from __future__ import annotations

import contextlib
import json
import os
from collections import Counter
from typing import Any, Iterator

from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._core.registry import load
from mrjob_lelb._engine.context import TaskContext
from mrjob_lelb._engine.kernel import Kernel
from mrjob_lelb._engine.meter import Meter
from mrjob_lelb._engine.parts import Parts
from mrjob_lelb._engine.receiving import Delivery, deliveries
from mrjob_lelb._engine.sending import Sender
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import write_file
from mrjob_lelb._io.splits import Chunk


def run_map(spec: Spec, split: int, context: TaskContext) -> None:
    spec.output.check_libraries()
    meter = Meter(spec, context)
    kernel = _make_kernel(spec, context)
    planned_host, number = spec.hosts[spec.splits[split].node], spec.round.first_task + split

    def chunks() -> Iterator[Chunk]:
        for chunk in kernel.bad_records.sifted(context.chunks(spec, split)):
            kernel.tally["input_bytes"] += spec.sources[chunk.source].bytes_for(chunk)
            yield chunk
            if not spec.users_code:  # there, the process that runs the mapper knows better
                kernel.status.advance(kernel.tally["input_bytes"])

    def stats() -> dict[str, Any]:
        return {
            **so_far(),
            **kernel.bad_records.figures(),
            **kernel.errors.figures(),
            **meter.read(kernel.profiles),
        }

    def so_far() -> dict[str, Any]:
        return {**_stats(kernel, number, planned_host), **meter.so_far()}

    sender = None if spec.map_only else Sender(spec, split, context)
    rows = 0
    if spec.round.slices:
        kernel.status.begin("slice", sum(run.items for run in spec.round.slices[split].runs), so_far)
    else:
        kernel.status.begin("map", spec.splits[split].size, so_far)
    with meter.profiling():
        if spec.round.slices:
            kernel.run_slice(split, sender)
        elif sender:
            kernel.map(chunks(), sender)
        else:
            parts = Parts.of_map(spec, context, split)
            kernel.map_to_output(chunks(), split, parts)
            parts.close()
            rows = parts.rows
    if sender:
        sender.finish(kernel.notice, stats)
    else:
        _write_stats(kernel, f"map-{number:06d}", {"maps": [stats()]}, rows)
    kernel.status.finish()
    context.tell_counters(kernel.counters)


def run_reduce(spec: Spec, context: TaskContext) -> None:
    for delivery in deliveries(context.inbox, spec, context.store(spec), context.reduce_tasks(spec)):
        with contextlib.ExitStack() as opened:
            if delivery.handed_back:
                _keep(spec, context, delivery)
                continue
            kept = spec.round.kept[delivery.reducer] if spec.round.kept else ()
            delivery.open(opened.enter_context(context.files.open(path)) for path in kept)
            _reduce(spec, context, delivery)


def _keep(spec: Spec, context: TaskContext, delivery: Delivery) -> None:
    """Some rows are not mapped yet, so no key is complete. The blocks wait for the next round."""
    path = f"{spec.job_dir}/kept/{os.urandom(8).hex()}"
    with context.files.create(path) as stream:
        delivery.keep(stream)
    kept = {"reducer": delivery.reducer, "path": path, "handed_back": delivery.handed_back}
    stats = {"maps": _maps_stats(delivery), "kept": kept, "output_records": 0}
    write_file(context.files, f"{context.output}/stats/{delivery.reducer:06d}", json.dumps(stats).encode())


def _reduce(spec: Spec, context: TaskContext, delivery: Delivery) -> None:
    meter = Meter(spec, context)
    kernel = _make_kernel(spec, context)
    parts = Parts.of_reducer(spec, context, delivery.reducer)
    records = delivery.total("rows")
    kernel.status.begin("reducer", records, lambda: {**_reducer_stats(kernel, delivery), **meter.so_far()})
    if not spec.users_code:  # there, the process that runs the reducer knows better
        delivery.on_progress = kernel.status.advance
    with meter.profiling():
        kernel.reduce(delivery, parts)
    delivery.verify()
    parts.close()
    stats = {
        "maps": _maps_stats(delivery),
        "reducer": {
            **_reducer_stats(kernel, delivery),
            **kernel.errors.figures(),
            **meter.read(kernel.profiles),
        },
    }
    _write_stats(kernel, f"{delivery.reducer:06d}", stats, parts.rows)
    kernel.status.finish()
    context.tell_counters(kernel.counters)


def _make_kernel(spec: Spec, context: TaskContext) -> Kernel:
    kernel: Kernel = load(spec.code.kernel)(spec, context)
    if spec.sample:
        from mrjob_lelb._engine.sampling import SamplingKernel

        return SamplingKernel(kernel, spec.sample)
    return kernel


def _stats(kernel: Kernel, number: int, planned_host: str) -> dict[str, Any]:
    return {
        "number": number,
        "host": kernel.context.host(planned_host),
        "planned_host": planned_host,
        "task_id": kernel.context.attempt,
        "kernel": kernel.name,
        "counters": kernel.counters,
        "tally": kernel.tally,
        "findings": kernel.findings,
        **kernel.figures,
    }


def _reducer_stats(kernel: Kernel, delivery: Delivery) -> dict[str, Any]:
    bytes_from: Counter[str] = Counter()
    for manifest in delivery.manifests.values():
        bytes_from[manifest["host"]] += manifest["sent"].get("bytes", 0)
    return {
        "records": delivery.total("rows"),
        "bytes_from": bytes_from,
        "units": delivery.unit_figures,
        "top_keys": [{"key": shorten(key), "records": records} for records, key in kernel.top_keys],
        # Last, since the process that runs a user's reducer knows its units and keys better.
        **_stats(kernel, delivery.reducer, kernel.spec.host_of(delivery.reducer)),
    }


def _maps_stats(delivery: Delivery) -> list[dict[str, Any]]:
    return [manifest["stats"] for manifest in delivery.manifests.values() if "stats" in manifest]


def _write_stats(kernel: Kernel, name: str, stats: dict[str, Any], rows_in_parts: int) -> None:
    """Beside the parts, so that only the figures of the winning attempt are kept."""
    stats = {**stats, "output_records": rows_in_parts + kernel.tally["rows_in_segments"]}
    write_file(kernel.context.files, f"{kernel.context.output}/stats/{name}", json.dumps(stats).encode())
