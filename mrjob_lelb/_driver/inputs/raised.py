"""--max-errors in the driver: counting what the steps skipped, keeping it, and summing it up by cause."""

from __future__ import annotations

import json
import os
import tempfile
from collections import Counter
from operator import itemgetter
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from mrjob_lelb._core.errors import DataError, UsageError
from mrjob_lelb._core.keytext import printable
from mrjob_lelb._driver.inputs.bad_records import FILE_NAME, named_places, naming_faults, where
from mrjob_lelb._driver.run import Run
from mrjob_lelb._engine.raised import Raised
from mrjob_lelb._engine.spec import Allowance
from mrjob_lelb._io.files import copy_file
from mrjob_lelb._io.splits import Source
from mrjob_lelb._report.numbers import counted

_KEPT_NAME = "_errors.jsonl"  # in a checkpoint's step
_MOST_CAUSES = 10
_ITEMS = {"mapper": "row", "reducer": "key", "function": "group"}


def check_max_errors(run: Run) -> None:
    if not run.options.max_errors:
        return
    if not run.kind.ships_job:
        raise UsageError(
            f"--max-errors is for your own code, and {run.kind.name} has none; see --max-bad-records"
        )
    for step in run.steps:
        if reason := run.kind.stock_reason(step, run.runner):
            run.backend.caller.warn(
                f"--max-errors does not apply to step {step + 1}, which runs as stock mrjob: {reason}"
            )


def allowance_of(run: Run) -> Allowance | None:
    """For the next step."""
    most = run.options.max_errors
    directory, workers = f"{run.backend.scratch}/skipped", run.backend.topology.workers
    return Allowance(most, most - _skipped(run), directory, workers) if most else None


def gather_errors(run: Run, step: int, sources: Sequence[Source], tasks: Sequence[Mapping[str, Any]]) -> int:
    """Return how many rows and keys a step's winning attempts skipped. Raise if that is too many."""
    paths = [task["errors"] for task in sorted(tasks, key=itemgetter("number")) if "errors" in task]
    if not paths:
        return 0
    places = named_places(run, sources, sorted({each.place for each in _stored(run, paths) if each.place}))
    count = 0
    with naming_faults(), open(_waiting(run, step), "w") as file:
        for each in _stored(run, paths):
            text = each.item.decode(errors="surrogateescape")
            item = {**where(places[each.place]), "row": text} if each.place else {"key": text}
            about = {"step": step + 1, "in": each.who, "at": each.at, "cause": each.cause}
            print(json.dumps({**item, **about}), file=file)
            count += 1
    _check(run, _skipped(run) + count)
    return count


def keep_errors(run: Run, step: int, directory: str) -> None:
    """With a step in a checkpoint."""
    if os.path.exists(_waiting(run, step)):
        copy_file(run.files, _waiting(run, step), f"{directory}/{_KEPT_NAME}")


def restore_errors(run: Run, step: int, directory: str) -> None:
    """From a checkpoint, whose step is on record and still lacks those rows."""
    if run.record.steps[-1].get("errors"):
        with naming_faults():
            copy_file(run.files, f"{directory}/{_KEPT_NAME}", _waiting(run, step))
        _check(run, _skipped(run))


def tell_of_errors(run: Run) -> None:
    """After the last step. A run with no output directory leaves a file of its own."""
    if not _skipped(run):
        return
    if run.options.output:
        kept = f"{run.options.output.rstrip('/')}/{FILE_NAME}"
    else:
        with naming_faults(), tempfile.NamedTemporaryFile(
            prefix="mrjob-lelb-errors-", suffix=".jsonl", delete=False
        ) as file:
            kept = file.name
            for path in waiting_errors(run):
                file.write(Path(path).read_bytes())
    run.record.notes.append(f"skipped {counted(_skipped(run), 'error')} of the job's, kept in {kept}")
    run.record.notes += _by_cause(run)


def waiting_errors(run: Run) -> list[str]:
    """Each step's file, if it has one."""
    return [path for step in run.steps if os.path.exists(path := _waiting(run, step))]


def _waiting(run: Run, step: int) -> str:
    return f"{run.runner.local_scratch}/errors-{step}.jsonl"


def _skipped(run: Run) -> int:
    return sum(step.get("errors", 0) for step in run.record.steps)


def _check(run: Run, count: int) -> None:
    if count > run.options.max_errors:
        problem = (
            f"{counted(count, 'error')} of the job's, more than --max-errors {run.options.max_errors} allows:"
        )
        raise DataError("\n  ".join([problem, *_by_cause(run)]))


def _stored(run: Run, paths: Sequence[str]) -> Iterator[Raised]:
    for path in paths:
        with run.files.open(path) as stream:
            yield from map(Raised.loaded, stream)


def _by_cause(run: Run) -> list[str]:
    """A cause is a class of exception at one line of the job. Its message mostly differs from row to row."""
    counts: Counter[tuple[str, str, str]] = Counter()
    examples: dict[tuple[str, str, str], Mapping[str, Any]] = {}
    for path in waiting_errors(run):
        with open(path) as file:
            for error in map(json.loads, file):
                cause = error["in"], error["cause"].partition(":")[0], error["at"]
                counts[cause] += 1
                examples.setdefault(cause, error)
    lines = []
    for cause, count in counts.most_common(_MOST_CAUSES):
        (who, _, at), example = cause, examples[cause]
        place = f"{example['file']}:{example['line']}" if "line" in example else example.get("file")
        item = place or f"key {example['key'][:80]}"
        such_as = ", such as" if count > 1 else ","
        lines.append(
            printable(f"{counted(count, _ITEMS[who])} at {at}{such_as} {item}: {example['cause'][:200]}")
        )
    return lines + [f"and {counted(len(counts) - _MOST_CAUSES, 'other cause')}"] * (
        len(counts) > _MOST_CAUSES
    )
