"""The few lines that end a run."""

from __future__ import annotations

from collections import Counter
from typing import Iterator, Sequence

from mrjob_lelb._core.keytext import printable
from mrjob_lelb._report.handing_back import divided_phases
from mrjob_lelb._report.keys import expensive_keys, hot_keys
from mrjob_lelb._report.measured import Record
from mrjob_lelb._report.numbers import amount, counted, seconds, size, skew, wall_and_cpu
from mrjob_lelb._report.slow_key import cure_for_a_slow_key
from mrjob_lelb._report.subject import Step, Task
from mrjob_lelb._report.timing import Cause, slowest_tasks

_HOSTS_LISTED = 6
_HOT_KEY_SKEW, _HOT_KEY_RECORDS = 1.5, 1000
_SEE_EXPLAIN = "; `explain` on a --report has advice"


def summary(record: Record) -> str:
    lines = [_headline(record)] if record.steps or record.rows is not None else []
    cures = []
    for measured in record.steps:
        if measured.get("resumed"):
            continue
        prefix = f"step {measured['step']}: " if len(record.steps) > 1 else ""
        step = Step.of_run(measured, job_seconds=record.seconds["total"])
        cure = cure_for_a_slow_key(step)
        pointer = "" if cure or (step.traits.splittable and step.slices_of("reduce")) else _SEE_EXPLAIN
        lines += [
            f"  {prefix}{line}" for line in (*_time_lines(step, pointer), *_shuffle_lines(step, pointer))
        ]
        cures += [cure._replace(text=prefix + cure.text)] if cure else []
    lines += [f"  {note}" for note in record.notes]
    for number, counters in enumerate(record.counters, 1):
        for group, amounts in sorted(counters.items()):
            listed = ", ".join(f"{name}={count}" for name, count in sorted(amounts.items()))
            lines.append(f"  step {number} counters: {group}: {listed}")
    lines += [f"  {line}".rstrip() for cure in cures for line in ("", *cure.lines())]
    return "".join(f"{printable(line)}\n" for line in lines)


def _headline(record: Record) -> str:
    facts = []
    if record.steps and record.steps[0]["algorithm"] != "stock":
        lines, read = record.steps[0]["input_records"], record.steps[0]["input_bytes"]
        facts.append(f"read {counted(lines, 'line')} ({size(read)})" if lines else "read no records")
    if record.rows is not None:
        facts.append(f"wrote {counted(record.rows, 'row')}")
    elif record.steps[-1]["algorithm"] != "stock":
        facts.append(f"wrote {counted(record.steps[-1]['output_records'], 'row')}")
    return f"{record.job}: {', '.join(facts) or 'done'} in {record.seconds['total']:.1f} s"


def _time_lines(step: Step, pointer: str) -> Iterator[str]:
    for divided in divided_phases(step):
        took = f"took {seconds(divided.seconds)} on {counted(divided.workers, 'worker')}"
        yield f"{divided.words.activity} {took}, {divided.balance()}"
        yield divided.handed_back()
    for slowest in slowest_tasks(step):
        if len(step.reducers if slowest.role == "reducer" else step.maps) > 1:
            took = wall_and_cpu(slowest.seconds, slowest.task["cpu_seconds"])
            line = f"the slowest {slowest.role} took {took}"
            line += f", {slowest.times_mean:.2f}x the mean of {seconds(slowest.mean)}"
            yield line if slowest.cause is Cause.NONE else f"{line}; the cause is {slowest.reason}"
    expensive = expensive_keys(step)
    if expensive:
        listed = ", ".join(f"{key.name} ({seconds(key.load)})" for key in expensive)
        yield f"expensive keys: {listed}{pointer}"


def _shuffle_lines(step: Step, pointer: str) -> Iterator[str]:
    measured = step.measured
    if not measured["shuffled_bytes"]:
        return
    line = f"shuffled {measured['shuffled_records']:,} of {measured['map_output_records']:,} records"
    line += f" ({size(measured['shuffled_bytes'])})"
    measure = "bytes" if step.balance == "bytes" else "records"
    heaviest = skew([reducer[measure] for reducer in step.reducers])
    if len(step.reducers) > 1:
        line += f" to {len(step.reducers)} reducers, the heaviest {heaviest:.2f}x the mean in {measure}"
    if len(step.nodes) > 1:
        kind = "node" if step.on_cluster else "simulated node"
        line += f"; {measured['remote_bytes'] / measured['shuffled_bytes']:.0%} changed {kind}"
    yield line
    yield from _hot_key_lines(step, pointer, uneven=step.balance == "records" and heaviest > _HOT_KEY_SKEW)
    if measured["overlap_seconds"]:
        yield f"sending overlapped with the maps' work for {measured['overlap_seconds']:.2f} s"
    if step.on_cluster:
        kinds = {"maps": step.maps, "reducers": step.reducers, "slices": step.slices}
        yield "; ".join(f"{kind} ran on {_hosts(tasks)}" for kind, tasks in kinds.items() if tasks)


def _hot_key_lines(step: Step, pointer: str, uneven: bool) -> Iterator[str]:
    hot = hot_keys(step)
    split = [f"{key.name} ({counted(key.pieces, 'piece')})" for key in hot if key.pieces > 1]
    if split and step.traits.splittable:  # where the order is the result, a frequent key is always cut
        yield f"split keys: {', '.join(split)}"
    whole = next((key for key in hot if key.pieces == 1), None)
    if pointer and whole and uneven and step.counts_arriving_records:
        most = max(reducer["records"] for reducer in step.reducers)
        if 2 * whole.records > most > _HOT_KEY_RECORDS:
            yield f"key {whole.name} alone has {amount(whole.records)} records{pointer}"


def _hosts(tasks: Sequence[Task]) -> str:
    on_host = sorted(Counter(task["host"] for task in tasks).items())
    if len(on_host) > _HOSTS_LISTED:
        return f"{len(on_host)} hosts"
    return ", ".join(host if count == 1 else f"{host} ({count})" for host, count in on_host)
