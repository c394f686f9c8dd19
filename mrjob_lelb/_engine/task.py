"""A map and a reduce, each a plain function from its context to its figures."""

from __future__ import annotations

import json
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
    planned_host = spec.hosts[spec.splits[split].node]

    def chunks() -> Iterator[Chunk]:
        for chunk in kernel.bad_records.sifted(context.chunks(spec, split)):
            kernel.tally["input_bytes"] += len(chunk.data)
            yield chunk
            kernel.status.advance(kernel.tally["input_bytes"])

    def stats() -> dict[str, Any]:
        return {**so_far(), **kernel.bad_records.figures(), **meter.read(kernel.profiles)}

    def so_far() -> dict[str, Any]:
        return {**_stats(kernel, split, planned_host), **meter.so_far()}

    kernel.status.begin("map", spec.splits[split].size, so_far)
    if spec.map_only:
        parts = Parts.of_map(spec, context, split)
        with meter.profiling():
            kernel.map_to_output(chunks(), split, parts)
        parts.close()
        _write_stats(context, split, {"maps": [stats()], "output_records": parts.rows})
    else:
        sender = Sender(spec, split, context)
        with meter.profiling():
            kernel.map(chunks(), sender)
        sender.finish(kernel.notice, stats)
    kernel.status.finish()
    context.tell_counters(kernel.counters)


def run_reduce(spec: Spec, context: TaskContext) -> None:
    for delivery in deliveries(context.inbox, spec, context.store(spec), context.reduce_tasks(spec)):
        _reduce(spec, context, delivery)


def _reduce(spec: Spec, context: TaskContext, delivery: Delivery) -> None:
    meter = Meter(spec, context)
    kernel = _make_kernel(spec, context)
    parts = Parts.of_reducer(spec, context, delivery.reducer)
    records = _reducer_stats(kernel, delivery)["records"]
    kernel.status.begin("reducer", records, lambda: {**_reducer_stats(kernel, delivery), **meter.so_far()})
    if not kernel.runs_users_code:  # there, the process that runs the reducer knows better
        delivery.on_progress = kernel.status.advance
    with meter.profiling():
        kernel.reduce(delivery, parts)
    delivery.verify()
    parts.close()
    stats = {
        "maps": [manifest["stats"] for manifest in delivery.manifests.values() if "stats" in manifest],
        "reducer": {**_reducer_stats(kernel, delivery), **meter.read(kernel.profiles)},
        "output_records": parts.rows,
    }
    _write_stats(context, delivery.reducer, stats)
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
        **kernel.figures,
    }


def _reducer_stats(kernel: Kernel, delivery: Delivery) -> dict[str, Any]:
    bytes_from: Counter[str] = Counter()
    for manifest in delivery.manifests.values():
        bytes_from[manifest["host"]] += manifest["sent"].get("bytes", 0)
    return {
        **_stats(kernel, delivery.reducer, kernel.spec.host_of(delivery.reducer)),
        "records": sum(manifest["sent"].get("rows", 0) for manifest in delivery.manifests.values()),
        "bytes_from": bytes_from,
        "units": delivery.unit_figures,
        "top_keys": [{"key": shorten(key), "records": records} for records, key in kernel.top_keys],
    }


def _write_stats(context: TaskContext, number: int, stats: dict[str, Any]) -> None:
    """Beside the parts, so that only the figures of the winning attempt are kept."""
    write_file(context.files, f"{context.output}/stats/{number:06d}", json.dumps(stats).encode())
