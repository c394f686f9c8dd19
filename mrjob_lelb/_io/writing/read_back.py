"""Reading a result again: for the driver's own pass, for stdout and for `cat_output()`."""

from __future__ import annotations

from typing import Iterable, Iterator

from mrjob_lelb._io.codecs import decompressed, naming_faults
from mrjob_lelb._io.files import TRANSFER_BYTES, Entry, Files, visible_files
from mrjob_lelb._io.writing.compression import SUFFIXES


def parts_of(files: Files, path: str) -> list[Entry]:
    """A result is a directory of parts, or one file."""
    found = files.stat(path)
    return [found] if found and not found.is_dir else visible_files(files, path)


def result_slices(files: Files, repeated_header: int, path: str) -> Iterator[bytes]:
    """All parts, with one header. As in mrjob, an empty slice ends each part."""
    for number, part in enumerate(parts_of(files, path)):
        yield from part_slices(files, part, repeated_header if number else 0)
        yield b""


def part_slices(files: Files, part: Entry, skip: int = 0) -> Iterator[bytes]:
    """Decompressed, as its suffix says."""
    compression = next((suffix for suffix in SUFFIXES.values() if part.name.lower().endswith(suffix)), "")
    with naming_faults(part.path), files.open(part.path) as file:
        stream = decompressed(file, compression)
        stream.read(skip)
        yield from iter(lambda: stream.read(TRANSFER_BYTES), b"")


def whole_lines(slices: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut only after an LF."""
    unfinished: list[bytes] = []
    for data in slices:
        end = data.rfind(b"\n") + 1
        if end:
            yield b"".join([*unfinished, data[:end]])
            unfinished.clear()
        unfinished.append(data[end:])
    if any(unfinished):
        yield b"".join([*unfinished, b"\n"])
