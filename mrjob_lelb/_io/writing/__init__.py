"""Writing a result. Kinds make lines, `Rows` reads those as a table, and a `Writer` makes a file of it."""

from __future__ import annotations

import importlib.util
import sys
from typing import Any, BinaryIO, Mapping, NamedTuple

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import unescape
from mrjob_lelb._core.registry import load
from mrjob_lelb._io.writing.compression import SUFFIXES, compressing
from mrjob_lelb._io.writing.rows import Layout, Rows
from mrjob_lelb._io.writing.text import TextWriter, Writer


class Output(NamedTuple):
    """How the parts are written. By default they get the kind's lines as they are."""

    ordered: bool = False  # the rows are wanted in key order
    header: str = ""  # of the first part alone; escaped, with its line end
    every_header: str = ""  # the same, where each part stands alone
    format: str = ""  # csv, tsv, jsonl or parquet; without one, the rows' own text
    compression: str = ""
    rows: str = Layout().rows  # this and the next are a `Layout`
    settings: Mapping[str, Any] = {}

    @property
    def suffix(self) -> str:
        """Of a part's name. Parquet compresses inside the file."""
        if self.format == "parquet":
            return ".parquet"
        return (f".{self.format}" if self.format else "") + SUFFIXES.get(self.compression, "")

    @property
    def needs_pyarrow(self) -> str | None:
        """What in this output needs it."""
        if self.format == "parquet":
            return "Parquet"
        return self.compression if self.compression in ("zstd", "snappy", "lz4") else None

    def check_libraries(self) -> None:
        """In a task. Every map calls it first, so that no work is lost."""
        if self.needs_pyarrow and not importlib.util.find_spec("pyarrow"):
            raise DataError(
                f"writing {self.needs_pyarrow} needs pyarrow, which {sys.executable} on the workers lacks; "
                "install it there, or name another Python with --python-bin"
            )

    def load_rows(self) -> Rows:
        rows: Rows = load(self.rows)(**self.settings)
        return rows


def open_writer(stream: BinaryIO, output: Output, rows: Rows, first: bool, memory: int) -> Writer:
    """What takes the lines of one part. Closing it closes `stream`."""
    if output.format == "parquet":
        from mrjob_lelb._io.writing.parquet import ParquetWriter

        return ParquetWriter(stream, rows, output.compression, memory)
    header = output.every_header or (output.header if first else "")
    return TextWriter(compressing(stream, output.compression), rows, output.format, unescape(header), memory)
