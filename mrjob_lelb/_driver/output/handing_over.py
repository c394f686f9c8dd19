"""Handing a finished result over: to stdout, to its destination, and to a caller who reads it."""

from __future__ import annotations

import contextlib
from functools import partial
from typing import Any, Iterable

from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._driver.output.finishing import Finished
from mrjob_lelb._driver.output.publishing import Stage
from mrjob_lelb._driver.output.reader import ResultReader, printed_slices
from mrjob_lelb._driver.run import Run
from mrjob_lelb._io.files import is_uri
from mrjob_lelb._io.stdout import write_all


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
