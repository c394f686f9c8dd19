"""The few lines that end a run."""

from __future__ import annotations

from collections import Counter
from typing import Iterator

from mrjob_lelb._core.keytext import escape
from mrjob_lelb._report.measured import Record, Step, skew

_HOSTS_LISTED = 6
_HOT_KEY_SKEW = 1.5


def summary(record: Record) -> str:
    measured = [step for step in record.steps if step["algorithm"] != "stock"]
    lines = [_headline(record)] if record.steps or record.rows is not None else []
    for step in measured:
        prefix = f"step {step['step']}: " if len(record.steps) > 1 else ""
        lines += [f"  {prefix}{line}" for line in _step_lines(step)]
    lines += [f"  {note}" for note in record.notes]
    for number, counters in enumerate(record.counters, 1):
        for group, amounts in sorted(counters.items()):
            listed = ", ".join(f"{name}={amount}" for name, amount in sorted(amounts.items()))
            lines.append(
                f"  step {number} counters: " + escape(f"{group}: {listed}".encode(errors="replace"))
            )
    return "".join(f"{line}\n" for line in lines)


def _headline(record: Record) -> str:
    facts = []
    if record.steps and record.steps[0]["algorithm"] != "stock":
        read = record.steps[0]
        facts.append(
            f"read {read['input_records']:,} lines ({_size(read['input_bytes'])})"
            if read["input_records"]
            else "read no records"
        )
    if record.rows is not None or record.steps[-1]["algorithm"] != "stock":
        facts.append(
            f"wrote {record.steps[-1]['output_records'] if record.rows is None else record.rows:,} rows"
        )
    return f"{record.job}: {', '.join(facts) or 'done'} in {record.seconds['total']:.1f} s"


def _step_lines(step: Step) -> Iterator[str]:
    if not step["shuffled_bytes"]:
        return
    line = f"shuffled {step['shuffled_records']:,} of {step['map_output_records']:,} records"
    line += f" ({_size(step['shuffled_bytes'])})"
    if len(step["reducers"]) > 1:
        line += f" to {len(step['reducers'])} reducers, the heaviest {skew(step):.2f}x the mean"
    nodes = len({task["host"] for task in step["maps"] + step["reducers"]})
    if nodes > 1:
        kind = "simulated node" if step["simulated_nodes"] else "node"
        line += f"; {step['remote_bytes'] / step['shuffled_bytes']:.0%} changed {kind}"
    yield line
    heaviest = max(step["reducers"], key=lambda reducer: reducer["records"])
    for hot in heaviest["top_keys"][:1]:
        if skew(step) > _HOT_KEY_SKEW and hot["records"] * 2 > heaviest["records"] > 1000:
            yield f"key {hot['key']} alone has {hot['records']:,} records; `explain` on a --report has advice"
    if step["overlap_seconds"]:
        yield f"sending overlapped with the maps' work for {step['overlap_seconds']:.2f} s"
    if not step["simulated_nodes"]:
        yield "; ".join(f"{kind} ran on {_hosts(step[kind])}" for kind in ("maps", "reducers"))


def _hosts(tasks: list[Step]) -> str:
    counted = sorted(Counter(task["host"] for task in tasks).items())
    if len(counted) > _HOSTS_LISTED:
        return f"{len(counted)} hosts"
    return ", ".join(host if count == 1 else f"{host} ({count})" for host, count in counted)


def _size(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"
