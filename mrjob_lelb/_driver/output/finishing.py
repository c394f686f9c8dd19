"""After the last step: the driver's own pass over the parts, and handing the result over."""

from __future__ import annotations

import contextlib
from functools import partial
from itertools import chain
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

from mrjob_lelb._core.budget import Budget
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._core.limit import Limit
from mrjob_lelb._driver.output.converting import converted, pays_to_convert, surveys_of
from mrjob_lelb._driver.output.form import (
    for_the_driver,
    is_left_to_the_driver,
    jobs_own_reader,
    result_output,
    with_header,
)
from mrjob_lelb._driver.output.publishing import Stage
from mrjob_lelb._driver.output.reader import ResultReader, printed_slices
from mrjob_lelb._driver.output.task_files import release_task_files, task_files_with_rows
from mrjob_lelb._driver.run import Run
from mrjob_lelb._driver.step import Step
from mrjob_lelb._engine.parts import Part, listed_parts, part_name
from mrjob_lelb._engine.runs import SortedRuns
from mrjob_lelb._io.files import Entry, is_uri, read_slices, visible_files
from mrjob_lelb._io.stdout import write_all
from mrjob_lelb._io.writing import Output
from mrjob_lelb._io.writing.compression import ONE_STREAM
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
        if count != 1 and _is_one_file(run, finished.output):
            return _joined(run, finished, f"{directory}/joined")
    if count > 1 and run.options.output and finished.output.header:
        run.record.notes.append(
            "only the first part has the header; for Spark and other readers of a directory, "
            "--output-format csv writes parts that each stand alone"
        )
    return finished


def publish(run: Run, stage: Stage, finished: Finished, stdout: Any) -> None:
    """The rename comes last, so that a run which fails has published nothing."""
    run.progress("")
    read = partial(printed_slices, run.files, finished.output)
    with run.record.timing("publish"):
        if stdout is not None and not run.options.output_file:
            _print(run, stdout, read(finished.directory))
        published = stage.publish(finished.directory)
    run.record.published = True
    run.record.result = reader = ResultReader(published, finished.output, run.kind.output_reader())
    was_only_printed = stdout is not None and not (run.options.output or run.options.output_file)
    if was_only_printed and not (run.backend.caller.is_command or is_uri(published)):
        with contextlib.suppress(OSError):  # the run has succeeded; the reader will say that it has nothing
            published = reader.keep()
    run.runner.set_output(run.files, published, partial(read, published))


def _print(run: Run, stdout: Any, slices: Iterable[bytes]) -> None:
    try:
        write_all(stdout, slices)
    except BrokenPipeError:
        run.record.reader_left = True
    except OSError as error:
        raise LELBError(f"cannot write the results: {cause_of(error)}") from None


def _rewritten(run: Run, step: Step | None, parts: str | None, limit: Limit, directory: str) -> Finished:
    """Merge the tasks' pieces, cut the limit, and write the format that was asked for."""
    work = step.work if step else None
    output = result_output(run, work)
    read_pair = jobs_own_reader(run, work)
    rows = PairRows(read_pair) if read_pair else output.load_rows()
    contents, changed = _contents(run, step, parts, limit, output, rows)
    # What tasks of their own may convert, part by part.
    listed = listed_parts(run.files, parts) if parts and output.format and not (changed or read_pair) else []
    joins_dearly = _is_one_file(run, output) and (
        output.compression in ONE_STREAM or not isinstance(rows.empty, bytes)
    )
    if step and listed and not joins_dearly and pays_to_convert(run, step, listed):
        return _converted(run, step, listed, output, directory)
    if output.file_format.needs_survey(rows):
        rows.survey(chain.from_iterable(map(rows.whole, contents)))
        output = output._replace(rows=JSON_ROWS if read_pair else output.rows, surveyed=rows.surveyed())
        contents, _ = _contents(run, step, parts, limit, output, rows)
    output = with_header(run, output, rows, work)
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


def _converted(run: Run, step: Step, parts: Sequence[Entry], output: Output, directory: str) -> Finished:
    rows = output.load_rows()
    if output.file_format.needs_survey(rows):
        if rows.joins_surveys:
            rows.take_surveys(surveys_of(run, step, parts, output, f"{directory}-survey"))
        else:
            read = for_the_driver(step.work.layout).file_format.read
            rows.survey(piece for part in parts for piece in rows.whole(read(run.files, part)))
        output = output._replace(surveyed=rows.surveyed())
    output = with_header(run, output, rows, step.work)
    return Finished(converted(run, step, parts, output, directory), output)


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
    if limit.cuts or own or _is_one_file(run, output):
        pieces = rows.whole(chain(merged or chain.from_iterable(contents), *own))
        return [_sliced(rows, pieces, limit.start, limit.length)], limit.cuts or merged is not None or bool(
            own
        )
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


def _is_one_file(run: Run, output: Output) -> bool:
    """Only text can be printed part after part."""
    return bool(run.options.output_file or not (output.file_format.is_text or run.options.output))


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
