"""From the paths that a user gave to sources that tasks can read."""

from __future__ import annotations

import codecs
import os
from typing import BinaryIO, Iterator, Sequence

from mrjob_lelb._backends.backend import Runner, TaskFailed
from mrjob_lelb._core.ceilings import MAX_LINE_BYTES
from mrjob_lelb._core.errors import LELBError, cause_of
from mrjob_lelb._io.files import Entry, is_uri, side_by_side
from mrjob_lelb._io.signatures import refuse_binary
from mrjob_lelb._io.splits import COMPRESSIONS, Source, decompressed, naming_faults

_STDIN = "-"
_HEAD_BYTES = 512
_COUNTED_BYTES = 4 << 30  # past this, an error names a byte: counting lines would take too long


class Inputs:
    def __init__(self, runner: Runner, paths: Sequence[str]) -> None:
        self._runner = runner
        self._recursive = "true" in map(
            str.lower, map(str, runner.jobconf(0, "mapreduce.input.fileinputformat.input.dir.recursive"))
        )
        self.entries = [entry for path in paths or [_STDIN] for entry in self._listed(path)]

    def sources(self, as_text: bool) -> list[Source]:
        """Without `as_text`, files are left for the job's own code or input format to read."""
        waits = any(is_uri(entry.path) or entry.path.endswith(COMPRESSIONS) for entry in self.entries)
        return side_by_side(lambda item: self._source(*item, as_text), list(enumerate(self.entries)), waits)

    def check_unchanged(self) -> None:
        def check(entry: Entry) -> None:
            if not _is_stream(entry) and self._runner.files.stat(entry.path) != entry:
                raise LELBError(f"{entry.path}: the input changed during the run")

        side_by_side(check, self.entries, waits=bool(self._runner.cluster))

    def _listed(self, given: str) -> Iterator[Entry]:
        if given == _STDIN:
            yield Entry(_STDIN, False, 0, 0)
            return
        files, path = self._runner.files, self._runner.locate(given)
        with naming_faults(given):
            literal = files.stat(path)
            matches = [literal] if literal else [entry for entry in files.glob(path) if not _hidden(entry)]
            if not matches:
                raise LELBError(f"{given}: no such file or directory")
            for match in matches:
                yield from self._below(match) if match.is_dir else [match]

    def _below(self, directory: Entry) -> Iterator[Entry]:
        for entry in self._runner.files.children(directory.path):
            if _hidden(entry):
                continue
            if entry.is_dir and not self._recursive:
                raise LELBError(
                    f"{entry.path}: a directory inside an input directory; name its files with a glob, "
                    "or add -D mapreduce.input.fileinputformat.input.dir.recursive=true"
                )
            yield from self._below(entry) if entry.is_dir else [entry]

    def _source(self, number: int, entry: Entry, as_text: bool) -> Source:
        name = "standard input" if entry.path == _STDIN else entry.path
        source = _as_source(name, entry) if as_text else _as_source(name, entry)._replace(compression="")
        compression = source.compression
        if not is_uri(source.path) and (compression or _is_stream(entry)):
            source = self._spooled(source, entry, f"{self._runner.local_scratch}/input/{number}", as_text)
        if not as_text:
            return source
        with naming_faults(name), open_text(self._runner, source) as stream:
            head = stream.read(_HEAD_BYTES)
        refuse_binary(name, head)
        if (compression and not entry.size and not _is_stream(entry)) or (head and not source.size):
            raise LELBError(
                f"{name}: " + ("the compressed file is cut short" if compression else "its size is unknown")
            )
        return source._replace(skip=len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0)

    def _spooled(self, source: Source, entry: Entry, path: str, as_text: bool) -> Source:
        def pieces() -> Iterator[bytes]:
            with naming_faults(source.name):
                stream = self._runner.stdin if entry.path == _STDIN else open_text(self._runner, source)
                yield from iter(lambda: stream.read(1 << 20), b"")
                if entry.path != _STDIN:
                    stream.close()

        try:
            with self._runner.files.create(path) as spool:
                line_start = 0
                for piece in pieces():
                    if as_text and not spool.tell():  # before a large wrong file is copied
                        refuse_binary(source.name, piece[:_HEAD_BYTES])
                    if b"\n" in piece:
                        line_start = spool.tell() + piece.rindex(b"\n") + 1
                    spool.write(piece)
                    if as_text and spool.tell() - line_start > MAX_LINE_BYTES:
                        raise LELBError(
                            f"{source.name}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
                        )
                return source._replace(path=path, size=spool.tell(), compression="")
        except OSError as error:
            raise LELBError(f"{source.name}: cannot keep a copy in {path}: {cause_of(error)}") from None


def parts_as_sources(runner: Runner, directory: str, step: int) -> list[Source]:
    """A step's output as the next one's input."""
    return [
        _as_source(f"{entry.name} of step {step}", entry)
        for entry in runner.files.children(directory)
        if not _hidden(entry)
    ]


def _as_source(name: str, entry: Entry) -> Source:
    path = entry.path if is_uri(entry.path) else os.path.abspath(entry.path)
    compression = next((suffix for suffix in COMPRESSIONS if path.endswith(suffix)), "")
    return Source(name, path if is_uri(path) else f"file://{path}", path, entry.size, compression)


def open_text(runner: Runner, source: Source) -> BinaryIO:
    """A source from its first byte, decompressed."""
    return decompressed(runner.files.open(source.path), source.compression)


def with_place(runner: Runner, sources: Sequence[Source], failure: TaskFailed) -> LELBError:
    """A task's error, with the file and line that it names."""
    if not failure.place:
        return LELBError(str(failure))
    source, offset = sources[failure.place[0]], failure.place[1]
    if offset > _COUNTED_BYTES:
        return LELBError(f"{source.name}, at byte {offset:,}: {failure}")
    line = 1
    with naming_faults(source.name), open_text(runner, source) as stream:
        for start in range(0, offset, 1 << 20):
            line += stream.read(min(1 << 20, offset - start)).count(b"\n")
    return LELBError(f"{source.name}:{line}: {failure}")


def _hidden(entry: Entry) -> bool:
    return entry.name.startswith(("_", "."))


def _is_stream(entry: Entry) -> bool:
    """What can be read only once, or only by this process."""
    path = entry.path
    by_descriptor = path.startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return (
        path == _STDIN
        or by_descriptor
        or (not is_uri(path) and os.path.exists(path) and not os.path.isfile(path))
    )
