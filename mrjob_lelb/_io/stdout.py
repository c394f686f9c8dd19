"""Writing results to a stream that the user chose."""

from __future__ import annotations

import codecs
import io
import sys
from typing import Any, Iterable


def standard_output() -> Any:
    """The bytes under `sys.stdout`, or itself where it has none, as in a notebook."""
    return getattr(sys.stdout, "buffer", sys.stdout)


def write_all(stream: Any, data: Iterable[bytes]) -> None:
    """Write every byte, or raise."""
    if isinstance(stream, io.TextIOBase):
        for text in codecs.iterdecode(data, "utf-8", "backslashreplace"):
            stream.write(text)
    elif isinstance(stream, io.RawIOBase):  # as under PYTHONUNBUFFERED
        for some in data:
            _write_raw(stream, memoryview(some))
    else:
        stream.writelines(data)
    stream.flush()


def _write_raw(stream: io.RawIOBase, data: memoryview) -> None:
    """A raw stream may take only part of what it is given."""
    while data:
        written = stream.write(data)
        if not written:
            raise BlockingIOError("the stream takes no more")
        data = data[written:]
