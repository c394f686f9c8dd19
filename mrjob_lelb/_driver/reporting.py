"""How a run ends, and the report that says so."""

from __future__ import annotations

import contextlib
from typing import Iterator, Sequence

from mrjob_lelb._core.documents import write_document
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._core.options import Options
from mrjob_lelb._driver.side_files import check_side_file
from mrjob_lelb._report.measured import Record


@contextlib.contextmanager
def reporting(record: Record, options: Options, inputs: Sequence[str]) -> Iterator[None]:
    """Write the report, however the run ends."""
    if options.report:
        check_side_file(options.report, [*inputs, *filter(None, [options.plan])])
    try:
        try:
            yield
        except OSError as error:
            raise LELBError(": ".join(map(str, filter(None, [error.filename, cause_of(error)])))) from None
    except BaseException as error:
        record.end("interrupted" if isinstance(error, KeyboardInterrupt) else "failed", str(error) or None)
        if options.report:
            with contextlib.suppress(LELBError):  # the run's own error matters more
                write_document(options.report, record.report())
        raise
    record.end("planned" if options.dry_run else "succeeded", None)
    if options.report:
        write_document(options.report, record.report())
