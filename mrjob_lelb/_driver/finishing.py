"""After the last step: the driver's own pass over the parts, and handing the result over."""

from __future__ import annotations

from itertools import chain
from typing import Any, Iterable, Iterator

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._core.limit import Limit
from mrjob_lelb._driver.output import Stage
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.step import Step
from mrjob_lelb._engine.parts import first_lines, part_name
from mrjob_lelb._engine.spill import Spill
from mrjob_lelb._io.files import read_slices, visible_files
from mrjob_lelb._io.stdout import write_all

_MERGE_BUDGET = Budget(64 << 20)


def finish(run: Run, step: Step | None, parts: str | None, limit: Limit, directory: str) -> str:
    """Do what no reducer can: merge the parts, and cut the limit. That leaves one part, in `directory`."""
    found = visible_files(run.files, parts) if parts else []
    contents = [read_slices(run.files, part.path) for part in found]
    spill = Spill(_MERGE_BUDGET, run.runner.local_scratch)
    merged = step.work.merged(step.spec, contents, spill) if step else None
    if parts and merged is None and not limit.cuts:
        return parts
    header = step.work.header if step else b""
    skipped = limit.start + bool(header)  # the first part has the header too
    run.record.rows = 0
    with run.record.timing("publish"), run.files.create(f"{directory}/{part_name(0)}") as stream:
        stream.write(header)
        for data in _sliced(merged or chain.from_iterable(contents), skipped, limit.length):
            stream.write(data)
            run.record.rows += data.count(b"\n")
    return directory


def publish(run: Run, stage: Stage, parts: str, stdout: Any) -> None:
    run.progress("")
    with run.record.timing("publish"):
        parts = stage.publish(parts)
        run.runner.set_output(run.files, parts)
        if stdout is None:
            return
        try:
            for part in visible_files(run.files, parts):
                write_all(stdout, read_slices(run.files, part.path))
        except BrokenPipeError:
            run.record.reader_left = True
        except OSError as error:
            raise LELBError(f"cannot write the results: {cause_of(error)}") from None


def _sliced(slices: Iterable[bytes], skip: int, take: int | None) -> Iterator[bytes]:
    for data in slices:
        lines = data.count(b"\n")
        if skip > lines:
            skip -= lines
            continue
        data, lines, skip = data[len(first_lines(data, skip)) :], lines - skip, 0
        if take is not None:
            if lines >= take:
                yield first_lines(data, take)
                return
            take -= lines
        yield data
