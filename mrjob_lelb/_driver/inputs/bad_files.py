"""--max-bad-files: finding the input files that cannot be read whole, before any row of them is used.

Opening a file, or unpacking it on the driver, finds most. Damage inside a Parquet file, or in a file that
tasks unpack, shows only when all of it is read, and a job of its own does that.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Iterator, Mapping, Sequence

from mrjob_lelb._backends.backend import Backend
from mrjob_lelb._backends.failures import TaskFailed
from mrjob_lelb._core.errors import DamagedFileError, DataError, LELBError
from mrjob_lelb._core.plan import unplanned
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._driver import sizing
from mrjob_lelb._driver.inputs.splits import consecutive_splits
from mrjob_lelb._driver.run import Run
from mrjob_lelb._engine.spec import Code, Spec
from mrjob_lelb._io.files import is_uri, read_file, visible_files, write_file
from mrjob_lelb._io.formats import format_of
from mrjob_lelb._io.splits import Source, Split
from mrjob_lelb._report.numbers import counted

FILE_NAME = "_bad_files.jsonl"

_KERNEL = "mrjob_lelb._engine.checking:CheckingKernel"
_QUICKLY_CHECKED = 256 << 20  # bytes for each worker: what a run that fails in any case may still read
_MOST_NAMED = 1000


def sound_sources(run: Run, opened: Sequence[Source], damaged: Mapping[str, str]) -> list[Source]:
    """Those that can be read whole. `damaged` has the error of each file that could not even be opened."""
    most = run.options.max_bad_files
    may_succeed = most and len(damaged) <= most
    if may_succeed or (damaged and _is_quickly_checked(run, opened)):
        damaged = {**damaged, **_damaged_among(run, opened)}
    if len(damaged) > most:
        raise _refusal(damaged, most)
    if damaged:
        run.record.bad_files = [
            {"file": name, "cause": error.removeprefix(f"{name}: ")} for name, error in damaged.items()
        ]
        warning = f"skipped {counted(len(damaged), 'file')} that could not be read whole:{_listed(damaged)}"
        run.backend.caller.warn(warning)
        run.record.notes.append(warning)
    return [source for source in opened if source.name not in damaged]


@contextlib.contextmanager
def naming_all_damage(run: Run, sources: Sequence[Source]) -> Iterator[None]:
    """Where a step fails at one damaged file, look for the others, so that each does not cost a run."""
    try:
        yield
    except (DamagedFileError, TaskFailed) as failure:
        damaged: dict[str, str] = {}
        is_damage = isinstance(failure, DamagedFileError) or failure.damage
        if is_damage and len(sources) > 1 and _is_quickly_checked(run, sources):
            with contextlib.suppress(LELBError):
                damaged = _damaged_among(run, sources)
        if len(damaged) < 2:
            raise
        raise _refusal(damaged, 0) from None


def put_bad_files(run: Run, directory: str) -> None:
    """Into the directory that is about to be published as the run's output."""
    if run.record.bad_files:
        lines = "".join(f"{json.dumps(file)}\n" for file in run.record.bad_files)
        write_file(run.files, f"{directory}/{FILE_NAME}", lines.encode())


def _refusal(damaged: Mapping[str, str], most: int) -> DataError:
    if len(damaged) == 1:
        return DataError(*damaged.values())
    advice = f"more than --max-bad-files {most} allows" if most else "which --max-bad-files N would skip"
    return DataError(f"{len(damaged):,} files cannot be read whole, {advice}:{_listed(damaged)}")


def _listed(damaged: Mapping[str, str]) -> str:
    errors, unnamed = list(damaged.values())[:_MOST_NAMED], len(damaged) - _MOST_NAMED
    return "".join(f"\n  {line}" for line in [*errors, *[f"and {unnamed:,} more"] * (unnamed > 0)])


def _unchecked(sources: Sequence[Source]) -> list[Source]:
    return [source for source in sources if source.streamed or format_of(source).in_batches]


def _is_quickly_checked(run: Run, sources: Sequence[Source]) -> bool:
    size = sum(source.size for source in _unchecked(sources))
    return size <= _QUICKLY_CHECKED * run.backend.topology.workers


def _damaged_among(run: Run, sources: Sequence[Source]) -> dict[str, str]:
    """Files of this machine are checked here, so that none is uploaded for it."""
    unchecked, damaged = _unchecked(sources), {}
    if local := [source for source in unchecked if not is_uri(source.path)]:
        damaged.update(_checked(run, run.backend.in_driver(), local))
    if remote := [source for source in unchecked if is_uri(source.path)]:
        damaged.update(_checked(run, run.backend, remote))
    return damaged


def _checked(run: Run, backend: Backend, sources: Sequence[Source]) -> dict[str, str]:
    run.progress("looking for damaged files")
    hosts = backend.topology.hosts
    spans = [split.spans for split in consecutive_splits(sources, 1, backend.topology.workers)]
    spec = Spec(
        code=Code(_KERNEL, {"spans": spans}),
        plan=unplanned({"job": "check"}, hosts, 1, Traits()),
        sources=sources,
        splits=[Split(number % len(hosts), ()) for number in range(len(spans))],
        hosts=hosts,
        budget=sizing.task_budget(run),
        map_only=True,
        job_id=os.urandom(8).hex(),
    )
    directory = f"{backend.scratch}/check-{spec.job_id}"
    with run.record.timing("job"):
        backend.run(spec, directory)
    stats = [
        read_file(backend.files, file.path) for file in visible_files(backend.files, f"{directory}/stats")
    ]
    if len(stats) != len(spans):
        raise LELBError(f"the check for damaged files left figures from {len(stats)} of {len(spans)} maps")
    found = (json.loads(some)["maps"][0]["findings"].get("damaged", ()) for some in stats)
    return {sources[number].name: error for number, error in sorted(each for some in found for each in some)}
