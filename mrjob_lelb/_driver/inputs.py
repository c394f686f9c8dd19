"""From the paths that a user gave to sources that tasks can read."""

from __future__ import annotations

import contextlib
import os
from typing import Iterator, Sequence

from mrjob_lelb._backends.failures import TaskFailed
from mrjob_lelb._core.ceilings import MAX_LINE_BYTES
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._driver.run import Run
from mrjob_lelb._io.codecs import COMPRESSIONS, naming_faults, open_source
from mrjob_lelb._io.files import Entry, Files, is_uri, side_by_side, visible_files
from mrjob_lelb._io.formats import format_by_suffix, load_format
from mrjob_lelb._io.formats.lines import HEAD_BYTES
from mrjob_lelb._io.signatures import refuse_binary
from mrjob_lelb._io.splits import Source

_STDIN = "-"
_RECURSIVE = "mapreduce.input.fileinputformat.input.dir.recursive"


class Inputs:
    """The files that the paths name, as they were when the run began."""

    def __init__(self, run: Run, paths: Sequence[str]) -> None:
        self._run = run
        self._recursive = any(str(value).lower() == "true" for value in run.runner.jobconf(0, _RECURSIVE))
        listed = [list(self._listed(path)) for path in paths or [_STDIN]]
        self.entries = [entry for entries in listed for entry in entries]
        self._arguments = [argument for argument, entries in enumerate(listed) for _ in entries]

    def sources(self) -> list[Source]:
        as_rows = self._run.kind.reads_rows(self._run.runner)
        waits = any(is_uri(entry.path) or entry.path.endswith(COMPRESSIONS) for entry in self.entries)
        return side_by_side(lambda number: self._source(number, as_rows), range(len(self.entries)), waits)

    def check_unchanged(self) -> None:
        def check(entry: Entry) -> None:
            if not _is_stream(entry) and self._run.files.stat(entry.path) != entry:
                raise LELBError(f"{entry.path}: the input changed during the run")

        side_by_side(check, self.entries, waits=self._run.on_cluster)

    def _listed(self, given: str) -> Iterator[Entry]:
        if given == _STDIN:
            yield Entry(_STDIN, False, 0, 0)
            return
        files, path = self._run.files, self._run.backend.locate(given)
        with naming_faults(given):
            literal = files.stat(path)
            matches = [literal] if literal else [entry for entry in files.glob(path) if not entry.hidden]
            if not matches:
                raise LELBError(f"{given}: no such file or directory")
            for match in matches:
                yield from self._below(match) if match.is_dir else [match]

    def _below(self, directory: Entry) -> Iterator[Entry]:
        for entry in self._run.files.children(directory.path):
            if entry.hidden:
                continue
            if entry.is_dir and not self._recursive:
                raise LELBError(
                    f"{entry.path}: a directory inside an input directory; name its files with a glob, "
                    "or add -D mapreduce.input.fileinputformat.input.dir.recursive=true"
                )
            yield from self._below(entry) if entry.is_dir else [entry]

    def _source(self, number: int, as_rows: bool) -> Source:
        """Without `as_rows`, the file is left for the job's own code or input format to read."""
        entry = self.entries[number]
        source = _as_source("standard input" if entry.path == _STDIN else entry.path, entry)
        source = source._replace(argument=self._arguments[number])
        if not as_rows:
            source = source._replace(compression="")
        if source.compression and not entry.size and not _is_stream(entry):
            raise LELBError(f"{source.name}: the compressed file is cut short")
        if not is_uri(source.path) and (source.compression or _is_stream(entry)):
            original = "" if _is_stream(entry) else source.path
            source = self._spooled(source, entry, f"{self._run.runner.local_scratch}/input/{number}", as_rows)
            source = source._replace(original=original, whole=source.whole and self._run.kind.ships_job)
        return load_format(source.format).inspect(self._run.files, source) if as_rows else source

    def _spooled(self, source: Source, entry: Entry, path: str, as_rows: bool) -> Source:
        def slices() -> Iterator[bytes]:
            with naming_faults(source.name):
                stream = (
                    self._run.runner.stdin if entry.path == _STDIN else open_source(self._run.files, source)
                )
                yield from iter(lambda: stream.read(1 << 20), b"")
                if entry.path != _STDIN:
                    stream.close()

        try:
            with self._run.files.create(path) as spool:
                line_start = 0
                for data in slices():
                    if as_rows and not spool.tell():  # before a large wrong file is copied
                        refuse_binary(source.name, data[:HEAD_BYTES])
                    if b"\n" in data:
                        line_start = spool.tell() + data.rindex(b"\n") + 1
                    spool.write(data)
                    if as_rows and spool.tell() - line_start > MAX_LINE_BYTES:
                        raise LELBError(
                            f"{source.name}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
                        )
                return source._replace(path=path, size=spool.tell(), compression="")
        except OSError as error:
            raise LELBError(f"{source.name}: cannot keep a copy in {path}: {cause_of(error)}") from None


def parts_as_sources(files: Files, directory: str, writer: str) -> list[Source]:
    """A step's output as the next one's input."""
    return [_as_source(f"{entry.name} of {writer}", entry) for entry in visible_files(files, directory)]


@contextlib.contextmanager
def naming_places(files: Files, sources: Sequence[Source]) -> Iterator[None]:
    """Give a task's error the file and line that it is about."""
    try:
        yield
    except TaskFailed as failure:
        if not failure.place:
            raise
        number, offset = failure.place
        place = load_format(sources[number].format).place(files, sources[number], offset)
        raise TaskFailed(f"{place}: {failure}", None, failure.final) from None


def _as_source(name: str, entry: Entry) -> Source:
    path = entry.path if is_uri(entry.path) else os.path.abspath(entry.path)
    uri = path if is_uri(path) else f"file://{path}"
    compression = next((suffix for suffix in COMPRESSIONS if path.endswith(suffix)), "")
    rows_format = format_by_suffix(path.removesuffix(compression))
    return Source(name, uri, path, entry.size, compression, format=rows_format, whole=bool(compression))


def _is_stream(entry: Entry) -> bool:
    """What can be read only once, or only by this process."""
    path = entry.path
    by_descriptor = path.startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return (
        path == _STDIN
        or by_descriptor
        or (not is_uri(path) and os.path.exists(path) and not os.path.isfile(path))
    )
