"""The slowest and the heaviest of 8 reducers, on jobs that make stragglers, beside hashing.

python -m benchmarks.planning.stragglers [costly] [loads] [locality]
"""

from __future__ import annotations

import io
import random
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, Iterator

import mrjob_lelb
from benchmarks import inputs
from benchmarks.measuring import chosen, require_same, row, table, verdict

JOBS = Path(__file__).parent / "jobs"
COSTLY = Path(__file__).parents[1] / "workloads" / "costly.py"
SEEDS = range(5)


def run(job: Path, files: Any, **options: Any) -> tuple[mrjob_lelb.Result, bytes]:
    printed = io.BytesIO()
    result = mrjob_lelb.run(job, files, options=mrjob_lelb.Options(reducers=8, **options), stdout=printed)
    return result, printed.getvalue()


def times_mean(result: mrjob_lelb.Result) -> float:
    loads = [reducer["records"] for reducer in result.report["reducers"]]
    return max(loads) / statistics.mean(loads)


def costly_accounts(seed: int) -> tuple[Path, set[str]]:
    """2,000 accounts of 50 rows, of which six neighbours are expensive; and their keys."""
    chance = random.Random(seed)
    first = chance.randrange(1990)
    expensive = range(first, first + 6)
    rows = [b"acct%04d\t%d\n" % (n, 60_000 if n in expensive else 5) for n in range(2000)] * 50
    chance.shuffle(rows)
    return inputs.kept(f"costly-{seed}.tsv", lambda: rows), {f'"acct{n:04d}"' for n in expensive}


def in_expensive_keys(result: mrjob_lelb.Result, keys: set[str]) -> float:
    """The slowest reducer's CPU, over one expensive key's."""
    if not all(key in result.summary for key in keys):
        raise SystemExit(f"the summary does not name {keys}:\n{result.summary}")
    reducers = result.report["reducers"]
    each = [slow["cpu_seconds"] for task in reducers for slow in task["slowest_keys"] if slow["key"] in keys]
    return max(task["cpu_seconds"] for task in reducers) / statistics.mean(each)


def costly() -> None:
    table("costly.py", "nodes", "slowest reducer, in expensive keys", "range", "target")
    for nodes in (1, 4):
        sampled, learned = [], []
        for seed in SEEDS:
            file, keys = costly_accounts(seed)
            with tempfile.TemporaryDirectory() as scratch:
                first, rows = run(COSTLY, file, nodes=nodes, report=f"{scratch}/report")
                second, same_rows = run(COSTLY, file, nodes=nodes, learn_from=f"{scratch}/report")
            require_same("costly.py", rows, same_rows)
            sampled.append(in_expensive_keys(first, keys))
            learned.append(in_expensive_keys(second, keys))
        for name, ratios, target in (("from a sample", sampled, 2.2), ("with --learn-from", learned, 1.3)):
            median = statistics.median(ratios)
            row(name, nodes, f"{median:.2f}", f"{min(ratios):.2f}-{max(ratios):.2f}", verdict(median, target))


def loads() -> None:
    table("heaviest reducer over the mean", "nodes", "ours", "hashing", "target for their ratio")
    lines = inputs.kept("numbers-6000.txt", lambda: [b"%d\n" % number for number in range(6000)])
    for name, job, file, options in (
        ("100 keys a line, `--memory 32M`", "fan_out.py", lines, {"memory": 32 << 20}),
        ("a key salted eight ways", "salted.py", inputs.workload("visits.tsv"), {}),
    ):
        hashed, expected = run(JOBS / job, file, algorithm="hash", **options)
        for nodes in (1, 4):
            ours, rows = run(JOBS / job, file, algorithm="refined", nodes=nodes, **options)
            require_same(name, sorted(rows.splitlines()), sorted(expected.splitlines()))
            planned, baseline = times_mean(ours), times_mean(hashed)
            row(name, nodes, f"{planned:.2f}", f"{baseline:.2f}", verdict(planned / baseline, 1.1))


def monthly_flights() -> Iterator[Path]:
    """A file for each month. The files are in no order, and neither are the rows of each."""
    by_month = defaultdict(list)
    for line in inputs.flights().read_bytes().splitlines(keepends=True)[1:]:
        by_month[line.split(b",")[1]].append(line)
    chance = random.Random(0)
    for place, rows in enumerate(chance.sample(list(by_month.values()), len(by_month))):
        chance.shuffle(rows)
        yield inputs.kept(f"flights-by-month/{place:02d}.csv", lambda rows=rows: rows)


def locality() -> None:
    table("flights by `time_hour` on 3 nodes", "changed node", "heaviest reducer", "target")
    result, _ = run(JOBS / "by_hour.py", list(monthly_flights()), nodes=3)
    remote = result.report["remote_bytes"] / result.report["shuffled_bytes"]
    row("monthly files", f"{remote:.1%}", f"{times_mean(result):.2f}", verdict(remote, 0.15))


if __name__ == "__main__":
    chosen({"costly": costly, "loads": loads, "locality": locality})
