"""Copies of the input in the scratch directory, which tasks can read from any place."""

from __future__ import annotations

import contextlib
from typing import Iterator

from mrjob_lelb._core.ceilings import MAX_LINE_BYTES
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._driver.run import Run
from mrjob_lelb._io.codecs import decoded, naming_faults
from mrjob_lelb._io.formats.lines import HEAD_BYTES
from mrjob_lelb._io.signatures import refuse_binary
from mrjob_lelb._io.splits import Source

STDIN = "-"


def spooled(run: Run, source: Source, number: int, given: str, is_text: bool) -> Source:
    """The source, read from a copy that is decompressed and decoded."""
    path = f"{run.runner.local_scratch}/input/{number}"
    try:
        with run.files.create(path) as spool:
            line_start = 0
            for data in _slices(run, source, given):
                if is_text and not spool.tell():  # before a large wrong file is copied
                    refuse_binary(source.name, data[:HEAD_BYTES])
                if b"\n" in data or b"\r" in data:  # a table's lines may turn out to end in CR
                    line_start = spool.tell() + (data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1)
                spool.write(data)
                if is_text and spool.tell() - line_start > MAX_LINE_BYTES:
                    raise LELBError(
                        f"{source.name}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
                    )
            return source._replace(path=path, size=spool.tell(), compression="").read_with(encoding="")
    except OSError as error:
        raise LELBError(f"{source.name}: cannot keep a copy in {path}: {cause_of(error)}") from None


def _slices(run: Run, source: Source, given: str) -> Iterator[bytes]:
    with naming_faults(source.name), contextlib.ExitStack() as opened:
        raw = run.runner.stdin if given == STDIN else opened.enter_context(run.files.open(source.path))
        stream = decoded(raw, source)
        yield from iter(lambda: stream.read(1 << 20), b"")
