"""From the bytes of a file to its text: decompressing, and then decoding."""

from __future__ import annotations

import codecs
import contextlib
import io
from typing import BinaryIO, Iterable, Iterator

from mrjob_lelb._core.errors import DamagedFileError, DataError, LELBError, cause_of
from mrjob_lelb._core.iterable_stream import IterableStream
from mrjob_lelb._core.registry import load
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.signatures import refuse_binary
from mrjob_lelb._io.splits import Source

#: By suffix, what turns a stream into its slices. Each raises EOFError if it is cut, or else `Damaged`.
_CODECS = {
    ".gz": "members:gzip_slices",
    ".bz2": "members:bzip2_slices",
    ".xz": "members:xz_slices",
    ".deflate": "members:deflate_slices",
    ".zst": "frames:zstd_slices",
    ".zstd": "frames:zstd_slices",
    ".snappy": "hadoop_blocks:snappy_slices",
    ".lz4": "hadoop_blocks:lz4_slices",
}
COMPRESSIONS = tuple(_CODECS)
SLICE_BYTES = 1 << 20
SWAP_CR_AND_LF = bytes.maketrans(b"\r\n", b"\n\r")


class Damaged(Exception):
    """The bytes are not what their suffix promises."""


def open_source(files: Files, source: Source) -> BinaryIO:
    """A source's text, from its first byte."""
    stream = files.open(source.path)
    return io.BufferedReader(_Slices(_text(stream, source, False), stream)) if source.streamed else stream


def decompressed(stream: BinaryIO, compression: str) -> BinaryIO:
    """Closing the result closes `stream`."""
    return io.BufferedReader(_Slices(_unpacked(stream, compression), stream)) if compression else stream


def decoded(stream: BinaryIO, source: Source, head_only: bool = False) -> BinaryIO:
    """`stream` stays open. With `head_only` it may end anywhere, and gives the whole lines before."""
    return io.BufferedReader(_Slices(_text(stream, source, head_only), None)) if source.streamed else stream


@contextlib.contextmanager
def naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise DamagedFileError(f"{name}: the compressed file is cut short") from None
    except Damaged as error:
        raise DamagedFileError(f"{name}: the compressed file is damaged: {error}") from None
    except ImportError as error:
        raise DataError(f"{name}: the Python that runs the tasks cannot read it: {error}") from None
    except PermissionError as error:
        raise DamagedFileError(f"{name}: cannot read: {cause_of(error)}") from None
    except OSError as error:  # it may pass, so the file is never skipped for it
        raise LELBError(f"{name}: cannot read: {cause_of(error)}") from None


def _text(stream: BinaryIO, source: Source, head_only: bool) -> Iterator[bytes]:
    slices = _unpacked(stream, source.compression)
    if source.reading.encoding:
        slices = _as_utf8(slices, source, head_only)
    if source.reading.cr_line_ends:
        slices = (data.translate(SWAP_CR_AND_LF) for data in slices)
    return _whole_lines(slices) if head_only else slices


def _unpacked(stream: BinaryIO, compression: str) -> Iterator[bytes]:
    if compression:
        yield from load(f"{__name__}.{_CODECS[compression]}")(stream)
    else:
        yield from iter(lambda: stream.read(1 << 16), b"")


def _as_utf8(slices: Iterable[bytes], source: Source, head_only: bool) -> Iterator[bytes]:
    encoding = source.reading.encoding
    decoder = codecs.getincrementaldecoder(encoding)()
    line, state = 1, decoder.getstate()
    try:
        for number, data in enumerate(slices):
            if not number:
                refuse_binary(source.name, data, encoding)
            text = decoder.decode(data)
            line, state = line + text.count("\n"), decoder.getstate()
            yield text.encode()
        data = b""
        yield decoder.decode(data, final=not head_only).encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            decoder.setstate((b"", state[1]))
            sound = (state[0] + data)[: -(len(error.object) - error.start)]
            with contextlib.suppress(UnicodeError):
                line += decoder.decode(sound).count("\n")
        cause = getattr(error, "reason", error)
        raise DamagedFileError(
            f"{source.name}:{line}: the text is not {encoding} ({cause}); check --encoding"
        ) from None


def _whole_lines(slices: Iterable[bytes]) -> Iterator[bytes]:
    held: list[bytes] = []
    with contextlib.suppress(EOFError):
        for data in slices:
            end = data.rfind(b"\n") + 1
            if end:
                yield b"".join([*held, data[:end]])
                held.clear()
            held.append(data[end:])


class _Slices(IterableStream):
    """It closes the stream that its slices come from."""

    def __init__(self, slices: Iterator[bytes], origin: BinaryIO | None) -> None:
        super().__init__(slices)
        self._origin = origin

    def close(self) -> None:
        super().close()
        if self._origin:
            self._origin.close()
