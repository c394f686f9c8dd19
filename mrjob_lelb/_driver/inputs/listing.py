"""From the paths that a user gave to sources that tasks can read."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Iterator, Sequence

from mrjob_lelb._backends.failures import TaskFailed
from mrjob_lelb._core.errors import DamagedFileError, InputError, LELBError, UsageError
from mrjob_lelb._core.options import Options
from mrjob_lelb._core.registry import FORMATS
from mrjob_lelb._driver.inputs.bad_files import sound_sources
from mrjob_lelb._driver.inputs.partitions import holds_only_partitions, is_partition, with_partitions
from mrjob_lelb._driver.inputs.reading import reading_of
from mrjob_lelb._driver.inputs.spooling import STDIN, spooled
from mrjob_lelb._driver.inputs.unfinished import refuse_unfinished
from mrjob_lelb._driver.run import Run
from mrjob_lelb._io import globs
from mrjob_lelb._io.codecs import COMPRESSIONS, naming_faults
from mrjob_lelb._io.files import Entry, Files, LocalFiles, is_uri, named_parts, side_by_side, with_scheme
from mrjob_lelb._io.formats import JSON_LINES, format_by_suffix, format_of
from mrjob_lelb._io.signatures import refuse_suffix
from mrjob_lelb._io.splits import Reading, Source

_RECURSIVE = "mapreduce.input.fileinputformat.input.dir.recursive"
_MRJOB_READS = ("", ".gz", ".bz2")
_MOST_INSPECTED = 16  # of the compressed files on a cluster. Tasks look at the others.


class Inputs:
    """The files that the paths name, as they were when the run began."""

    def __init__(self, run: Run, paths: Sequence[str]) -> None:
        self._run = run
        self._reading = reading_of(run.options)
        by_jobconf = any(str(value).lower() == "true" for value in run.runner.jobconf(0, _RECURSIVE))
        self._recursive = run.options.recursive or by_jobconf or run.runner.opens_its_input(0)
        self._named: list[Entry] = []  # the same files, with directories and globs left as they were given
        self._stock_reason = run.kind.stock_reason(0, run.runner)
        self._matches: list[Entry] = []
        self._in_hive: set[str] = set()  # the paths of the files whose directories are columns
        listed = [list(self._listed(path)) for path in paths or [STDIN]]
        self.entries = [entry for entries in listed for entry in entries]
        with naming_faults(paths[0] if paths else STDIN):
            refuse_unfinished(run.files, [*self._matches, *self.entries])
        self._arguments = [argument for argument, entries in enumerate(listed) for _ in entries]

    def sources(self) -> list[Source]:
        as_rows = self._run.kind.reads_rows(self._run.runner)
        given = [name for name, value in self._reading._asdict().items() if value]
        given += ["hive"] * self._run.options.hive
        unserved = [name for name in given if name != "encoding" or not as_rows]
        unserved += ["max_bad_files"] if self._run.options.max_bad_files and not as_rows else []
        if unserved and (self._stock_reason or not as_rows):
            raise UsageError(
                f"--{unserved[0].replace('_', '-')} cannot apply, since step 1 runs as stock mrjob runs it: "
                f"{self._stock_reason or 'it reads the files itself'}"
            )
        if self._run.runner.opens_its_input(0):
            named = zip(self._as_sources(self._named), self._named)
            return [self._readied(source, entry, n, False) for n, (source, entry) in enumerate(named)]
        given_sources = [
            source._replace(argument=argument)
            for source, argument in zip(self._as_sources(self.entries), self._arguments)
        ]
        waits = any(is_uri(entry.path) or entry.path.lower().endswith(COMPRESSIONS) for entry in self.entries)

        def opened(number: int) -> Source | str:
            try:
                return self._readied(given_sources[number], self.entries[number], number, as_rows)
            except DamagedFileError as error:
                return str(error)

        read = side_by_side(opened, range(len(self.entries)), waits)
        damaged = {entry.path: found for entry, found in zip(self.entries, read) if isinstance(found, str)}
        sources = sound_sources(self._run, [found for found in read if not isinstance(found, str)], damaged)
        if as_rows:
            self._tell_of(sources)
        return sources

    def check_unchanged(self) -> None:
        def check(entry: Entry) -> None:
            if not _is_stream(entry) and _has_changed(entry, self._run.files.stat(entry.path)):
                raise LELBError(f"{entry.path}: the input changed during the run")

        side_by_side(check, self.entries, waits=any(is_uri(entry.path) for entry in self.entries))

    def _listed(self, given: str) -> Iterator[Entry]:
        if given == STDIN:
            self._named.append(Entry(STDIN, False, 0, 0))
            yield self._named[-1]
            return
        files, path = self._run.files, self._run.backend.locate(given)
        with naming_faults(given):
            literal = files.stat(path)
            matches = [literal] if literal else globs.matches(files, path)
            if not matches:
                raise LELBError(f"{given}: no such file or directory")
            is_hadoops_glob = not literal and "**" not in path and self._run.tasks_reach(path)
            self._named += [Entry(path, True, 0, 0)] if is_hadoops_glob else matches
            self._matches += matches
            for match in matches:
                yield from self._below(match) if match.is_dir else [match]

    def _below(self, directory: Entry) -> list[Entry]:
        files, is_hive = self._run.files, self._run.options.hive
        if not (is_hive or self._recursive):
            children = files.children(directory.path)
            if not any(entry.is_dir for entry in children):
                return [entry for entry in children if not entry.hidden]
            is_hive = holds_only_partitions(children)

        def takes(entry: Entry) -> bool:
            if is_hive and is_partition(entry):
                return True
            if entry.is_dir and not (entry.hidden or self._recursive):
                raise LELBError(
                    f"{entry.path}: a directory inside an input directory; "
                    f"add {'--hive or ' * is_partition(entry)}--recursive, or name its files with a glob"
                )
            return not entry.hidden

        found = globs.below(files, directory, takes)
        self._in_hive.update(entry.path for entry in found if is_hive)
        return found

    def _as_sources(self, entries: Sequence[Entry]) -> list[Source]:
        sources = [_as_source("standard input" if e.path == STDIN else e.path, e) for e in entries]
        is_asked = self._run.options.hive
        paths = [
            source.path if (is_asked and entry.path != STDIN) or entry.path in self._in_hive else None
            for entry, source in zip(entries, sources)
        ]
        return with_partitions(sources, paths)

    def _readied(self, source: Source, entry: Entry, number: int, as_rows: bool) -> Source:
        """Without `as_rows`, the file is left for the job's own code or input format to read."""
        if not as_rows:
            source = source._replace(compression="")
            return spooled(self._run, source, number, entry.path, False) if _is_stream(entry) else source
        source = _with_reading(source, self._reading)
        rows_format = format_of(source)
        if self._stock_reason and not rows_format.is_text:
            reason = f"step 1 runs as stock mrjob, which reads only text: {self._stock_reason}"
            raise LELBError(f"{source.name}: {reason}")
        if source.compression and not entry.size and not _is_stream(entry):
            raise DamagedFileError(f"{source.name}: the compressed file is cut short")
        stays = is_uri(source.path) and rows_format.is_text and not self._is_beyond_stock(source)
        if _is_stream(entry) or (source.streamed and not stays):
            original = "" if _is_stream(entry) or self._is_beyond_stock(source) else source.path
            whole = bool(source.compression) and self._run.kind.ships_job
            source = spooled(self._run, source, number, entry.path, rows_format.is_text)
            source = source._replace(original=original, whole=whole)
        if source.compression and number >= _MOST_INSPECTED and not self._stock_reason:
            return source
        return rows_format.inspect(self._run.files, source)

    def _is_beyond_stock(self, source: Source) -> bool:
        """Whether a first step that runs as stock mrjob would take the file's bytes for text."""
        readable: tuple[str, ...] = _MRJOB_READS
        if is_uri(source.path) and self._run.is_run_by_hadoop(0):
            version = self._run.runner.get_hadoop_version() or "3"  # Spark tells none, and holds Hadoop 3
            has_codecs = not version.startswith(("0.", "1."))
            readable += (".deflate", ".snappy", ".lz4") if has_codecs else (".deflate",)
        is_readable = source.compression in readable and source.path.endswith(source.compression)  # not `.GZ`
        return bool(self._stock_reason) and (not is_readable or bool(self._reading.encoding))

    def _tell_of(self, sources: Sequence[Source]) -> None:
        run = self._run
        needy = (s for s in sources if s.compression.startswith(".zst") or format_of(s).in_batches)
        if run.on_cluster and not run.options.requirements and (source := next(needy, None)):
            run.backend.caller.warn(
                f"to read {source.name}, the Python on every worker needs pyarrow; see --requirements"
            )
        tables = (source for source in sources if source.format != FORMATS["lines"] and not source.partition)
        if named := next(filter(None, (re.search(r"/(\w+=[^/]*)/", source.uri) for source in tables)), None):
            run.record.notes.append(f"directory names such as {named[1]} are columns only under --hive")


def local_source(path: str, name: str, options: Options) -> Source:
    """One file of this machine, as a definition under a stock runner reads it: in place, and as a whole."""
    files = LocalFiles()
    entry = Entry(path, False, os.path.getsize(path), 0)
    source = _with_reading(_as_source(name, entry), reading_of(options))
    return format_of(source).inspect(files, source)


def input_after(run: Run, step: int, parts: str) -> list[Source]:
    """A step's output as the next one's input."""
    if run.runner.opens_its_input(step + 1):
        return [_as_source(f"the output of step {step + 1}", Entry(parts, True, 0, 0))]
    return parts_as_sources(run.files, parts, f"step {step + 1}")


def parts_as_sources(files: Files, directory: str, writer: str) -> list[Source]:
    sources = [
        _as_source(f"{name} of {writer}", entry) for name, entry in named_parts(files, directory).items()
    ]
    for source in sources:
        refuse_suffix(source.name, source.path)
    return sources


@contextlib.contextmanager
def naming_places(files: Files, sources: Sequence[Source]) -> Iterator[None]:
    """Give an error the file and line that it is about, be it a task's or the driver's own."""
    try:
        yield
    except (TaskFailed, InputError) as failure:
        if not failure.place:
            raise
        number, offset = failure.place
        (place,) = format_of(sources[number]).places(files, sources[number], [offset])
        raise TaskFailed(f"{place}: {failure}", None, getattr(failure, "final", True)) from None


def _as_source(name: str, entry: Entry) -> Source:
    path = entry.path if is_uri(entry.path) else os.path.abspath(entry.path)
    uri = with_scheme(path)
    lower = path.lower()
    compression = next(filter(lower.endswith, COMPRESSIONS), "")
    rows_format = format_by_suffix(lower.removesuffix(compression))
    return Source(name, uri, path, entry.size, compression, format=rows_format, whole=bool(compression))


def _with_reading(source: Source, reading: Reading) -> Source:
    refuse_suffix(source.name, source.path)
    if not format_of(source).is_text:
        return source.read_with(max_bad_records=reading.max_bad_records)
    if reading == source.reading:  # as for most of many small files
        return source
    source = source._replace(reading=reading, format=JSON_LINES if reading.jsonl else source.format)
    return source._replace(whole=source.streamed)


def _has_changed(before: Entry, now: Entry | None) -> bool:
    if now is None or (now.size, now.is_dir) != (before.size, before.is_dir):
        return True
    # An object store may list times in milliseconds, and give one file's in seconds, cut or rounded.
    is_coarse = is_uri(before.path) and not (before.modified % 1000 and now.modified % 1000)
    return abs(now.modified - before.modified) >= (1000 if is_coarse else 1)


def _is_stream(entry: Entry) -> bool:
    """What can be read only once, or only by this process."""
    path = entry.path
    by_descriptor = path.startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return (
        path == STDIN
        or by_descriptor
        or (not is_uri(path) and not entry.is_dir and not os.path.isfile(path) and os.path.exists(path))
    )
