"""How a run ends, and the report that says so."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Iterator, Sequence

from mrjob_lelb._core.documents import write_document
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._core.keytext import printable
from mrjob_lelb._core.options import Options
from mrjob_lelb._core.whole_files import descriptor_named_by
from mrjob_lelb._driver.output.side_files import check_side_file
from mrjob_lelb._report.measured import Record


@contextlib.contextmanager
def reporting(record: Record, options: Options, inputs: Sequence[str]) -> Iterator[None]:
    """Write the report, however the run ends."""
    if options.report:
        check_side_file(options.report, [*inputs, *filter(None, [options.plan, options.learn_from])])
    try:
        try:
            yield
        except OSError as error:
            raise LELBError(": ".join(map(str, filter(None, [error.filename, cause_of(error)])))) from None
    except BaseException as error:
        record.end("interrupted" if isinstance(error, KeyboardInterrupt) else "failed", str(error) or None)
        if options.report and (
            record.seconds["sample"] or record.seconds["job"] or _is_spare(options.report)
        ):
            with contextlib.suppress(LELBError):  # the run's own error matters more
                write_document(options.report, record.report())
        raise
    record.end("planned" if options.dry_run else "succeeded", None)
    try:
        if options.report:
            write_document(options.report, record.report())
    except LELBError as error:
        if not (record.published and (options.output or options.output_file)):
            raise
        with contextlib.suppress(OSError):  # a failure would say that the old output is still there
            print(f"warning: the output was published, but {printable(str(error))}", file=sys.stderr)


def _is_spare(path: str) -> bool:
    """Until tasks run, it is not known all that a job reads. So an early failure replaces only a report."""
    if descriptor_named_by(path) is not None or not os.path.isfile(path):
        return True
    with contextlib.suppress(OSError), open(path, "rb") as stream:
        head = stream.read(100)
        return not head or b'"mrjob-lelb report"' in head
    return False
