"""Compressed files."""

from __future__ import annotations

import contextlib
import zlib
from typing import BinaryIO, Iterator, cast

from mrjob_lelb._core.errors import DataError, LELBError, cause_of
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.splits import Source

COMPRESSIONS = (".gz", ".bz2")


def open_source(files: Files, source: Source) -> BinaryIO:
    """A source from its first byte, decompressed."""
    return decompressed(files.open(source.path), source.compression)


def decompressed(stream: BinaryIO, compression: str) -> BinaryIO:
    if compression == ".gz":
        import gzip

        return cast(BinaryIO, gzip.open(stream))
    if compression == ".bz2":
        import bz2

        return cast(BinaryIO, bz2.open(stream))
    return stream


@contextlib.contextmanager
def naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise DataError(f"{name}: the compressed file is cut short") from None
    except zlib.error as error:
        raise DataError(f"{name}: the compressed file is damaged: {error}") from None
    except OSError as error:
        raise LELBError(f"{name}: cannot read: {cause_of(error)}") from None
