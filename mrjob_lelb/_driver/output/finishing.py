"""After the last step: what is left to do to the parts before they are the result."""

from __future__ import annotations

import contextlib
from itertools import chain
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.limit import Limit
from mrjob_lelb._driver.output.converting import Converter
from mrjob_lelb._driver.output.form import (
    for_the_driver,
    is_left_to_the_driver,
    is_one_file,
    jobs_own_reader,
    result_output,
    with_header,
)
from mrjob_lelb._driver.output.task_files import release_task_files, task_files_with_rows
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.step import Step
from mrjob_lelb._engine.parts import Part, listed_parts, part_name
from mrjob_lelb._engine.runs import SortedRuns
from mrjob_lelb._io.files import Entry, read_slices, visible_files
from mrjob_lelb._io.writing import Output
from mrjob_lelb._io.writing.formats import decompressed_slices
from mrjob_lelb._io.writing.records import PairRows
from mrjob_lelb._io.writing.rows import JSON_ROWS, Piece, Rows, whole_lines

_DRIVERS_BUDGET = Budget(64 << 20)
_JOINING_MEMORY = 128 << 20  # so that the parts' row groups keep about their size


class Finished(NamedTuple):
    """A directory of parts that are ready to be published, and how they were written."""

    directory: str
    output: Output = Output()


def finish(run: Run, step: Step | None, parts: str | None, limit: Limit, directory: str) -> Finished:
    """Do what no reducer can. If there is any such thing, the new parts are below `directory`."""
    with run.record.timing("publish"):
        is_left = not step or is_left_to_the_driver(run, step.work, limit, step.spec.output.ordered)
        if parts and step and not (is_left or _rows_in_task_files(run, parts, limit)):
            finished = Finished(parts, step.spec.output)
        else:
            finished = _rewritten(run, step, parts, limit, f"{directory}/rewritten")
        if finished.output.partition_by:
            from mrjob_lelb._driver.output.partitions import lay_out_partitions

            laid_out = f"{directory}/partitioned"
            finished = Finished(laid_out, lay_out_partitions(run, *finished, laid_out))
        count = len(listed_parts(run.files, finished.directory))
        if parts and run.kind.ships_job and _keeps_task_files(run, limit):
            release_task_files(run.files, parts, finished.directory)
        if count != 1 and is_one_file(run, finished.output):
            return _joined(run, finished, f"{directory}/joined")
    if count > 1 and run.options.output and finished.output.header:
        run.record.notes.append(
            "only the first part has the header; for Spark and other readers of a directory, "
            "--output-format csv writes parts that each stand alone"
        )
    return finished


def _rewritten(run: Run, step: Step | None, parts: str | None, limit: Limit, directory: str) -> Finished:
    """Merge the tasks' pieces, cut the limit, and write the format that was asked for."""
    work = step.work if step else None
    output = result_output(run, work)
    read_pair = jobs_own_reader(run, work)
    rows = PairRows(read_pair) if read_pair else output.load_rows()
    contents, changed = _contents(run, step, parts, limit, output, rows)
    converter = Converter.of(run, step, parts, output, directory) if not (changed or read_pair) else None
    if output.file_format.needs_survey(rows):
        if converter and rows.joins_surveys:
            rows.take_surveys(converter.surveys(output))
        else:
            rows.survey(chain.from_iterable(map(rows.whole, contents)))
            contents, _ = _contents(run, step, parts, limit, output, rows)
        output = output._replace(rows=JSON_ROWS if read_pair else output.rows, surveyed=rows.surveyed())
    output = with_header(run, output, rows, work)
    if converter:
        return Finished(converter.converted(output), output)
    # Hadoop may have compressed the parts of a stock step, which one file cannot keep.
    changed = changed or bool(run.options.output_file and not step)
    if parts and not changed and _is_plain(output, rows):
        return Finished(parts, output)
    run.record.rows = 0
    for number, slices in enumerate(contents or [()]):
        path = f"{directory}/{part_name(number)}{output.suffix}"
        part = Part(run.files, path, output, rows, _DRIVERS_BUDGET, run.runner.local_scratch)
        with contextlib.closing(part.open(first=number == 0)) as writer:
            for piece in rows.whole(slices):
                writer.write(piece)
                run.record.rows += rows.count(piece)
    return Finished(directory, output)


def _contents(
    run: Run, step: Step | None, parts: str | None, limit: Limit, output: Output, rows: Rows
) -> tuple[Sequence[Iterable[Piece]], bool]:
    """The rows of each part of the result, and whether they differ from what the tasks wrote."""
    read = (for_the_driver(step.work.layout) if step else Output()).file_format.read
    contents = [read(run.files, part) for part in (visible_files(run.files, parts) if parts else [])]
    runs: SortedRuns[Any] = SortedRuns(_DRIVERS_BUDGET, run.runner.local_scratch)
    merged = step.work.merged(step.spec, contents, runs) if step else None
    own = [
        whole_lines(decompressed_slices(run.files, file)) for file in _rows_in_task_files(run, parts, limit)
    ]
    if own and not isinstance(rows.empty, bytes):
        raise LELBError("the job's tasks wrote files of their own, which cannot join a table; write with -o")
    if limit.cuts or own or is_one_file(run, output):
        pieces = rows.whole(chain(merged or chain.from_iterable(contents), *own))
        changed = limit.cuts or merged is not None or bool(own)
        return [_sliced(rows, pieces, limit.start, limit.length)], changed
    if merged is None:
        return contents, False
    return [merged, *(() for _ in contents[1:])], True  # a caller may count on a part for each reducer


def _keeps_task_files(run: Run, limit: Limit) -> bool:
    """Whether the files that a job's tasks wrote stay files. Otherwise their lines follow the other rows."""
    options = run.options
    return bool(options.output) or not (limit.cuts or options.output_file or options.output_format)


def _rows_in_task_files(run: Run, parts: str | None, limit: Limit) -> list[Entry]:
    if not parts or not run.kind.ships_job or _keeps_task_files(run, limit):
        return []
    return task_files_with_rows(run.files, parts)


def _is_plain(output: Output, rows: Rows) -> bool:
    return not (output.suffix or output.header) and type(rows).own_text is Rows.own_text


def _joined(run: Run, finished: Finished, directory: str) -> Finished:
    """Text can be put end to end, even where it is compressed. Tables are written anew."""
    output, parts = finished.output, visible_files(run.files, finished.directory)
    stream = run.files.create(f"{directory}/{part_name(0)}{output.suffix}")
    if output.file_format.is_text:
        with stream:
            stream.writelines(data for part in parts for data in read_slices(run.files, part.path))
    else:
        writer: Any = output.open(stream, output.load_rows(), True, _JOINING_MEMORY)
        with contextlib.closing(writer):
            for table in chain.from_iterable(output.file_format.read(run.files, part) for part in parts):
                writer.write_table(table)
    return Finished(directory, output)


def _sliced(rows: Rows, pieces: Iterable[Piece], skip: int, take: int | None) -> Iterator[Piece]:
    for piece in pieces:
        count = rows.count(piece)
        if take is not None and skip + take <= count:
            yield rows.cut(piece, skip, skip + take)
            return
        if skip < count:
            yield rows.cut(piece, skip, None)
            take = take and take - (count - skip)
        skip = max(skip - count, 0)
