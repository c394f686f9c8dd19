"""Writing a result. Kinds make pieces, `Rows` reads those as a table, and a `FileFormat` writes it."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from typing import Any, BinaryIO, Iterator, Mapping, NamedTuple, Sequence, cast

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import unescape
from mrjob_lelb._core.registry import load
from mrjob_lelb._io.files import Entry, Files, read_slices
from mrjob_lelb._io.writing.compression import SUFFIXES
from mrjob_lelb._io.writing.formats import FILE_FORMATS, FileFormat, Writer
from mrjob_lelb._io.writing.rows import Layout, Rows


class Output(NamedTuple):
    """How the parts are written. By default they get the kind's lines as they are."""

    ordered: bool = False  # the rows are wanted in key order
    header: str = ""  # of the first part alone; escaped, with its line end
    every_header: str = ""  # the same, where each part stands alone
    format: str = ""  # a key of `FILE_FORMATS`
    compression: str = ""
    rows: str = Layout().rows  # this and the next are a `Layout`
    settings: Mapping[str, Any] = {}
    surveyed: Any = None  # what a survey of all rows has found
    partition_by: Sequence[str] = ()  # the names of the columns that become directories

    @property
    def file_format(self) -> FileFormat:
        return FILE_FORMATS[self.format]

    @property
    def suffix(self) -> str:
        """Of a part's name."""
        return self.file_format.suffix + (
            SUFFIXES.get(self.compression, "") if self.file_format.is_text else ""
        )

    @property
    def needs_pyarrow(self) -> str | None:
        """What in this output needs it."""
        if not self.file_format.is_text:
            return self.format.title()
        return self.compression if self.compression in ("zstd", "snappy", "lz4") else None

    def check_libraries(self) -> None:
        """In a task. Every map calls it first, so that no work is lost."""
        if self.needs_pyarrow and not importlib.util.find_spec("pyarrow"):
            raise DataError(
                f"writing {self.needs_pyarrow} needs pyarrow, which {sys.executable} on the workers lacks; "
                "list it in --requirements, or name another Python with --python-bin"
            )

    def load_rows(self) -> Rows:
        rows: Rows = load(self.rows)(**self.settings)
        if self.surveyed is not None:
            rows.take_surveys([self.surveyed])
        return rows

    def open(self, stream: BinaryIO, rows: Rows, first: bool, memory: int) -> Writer:
        """What takes the pieces of one part."""
        header = self.every_header or (self.header if first else "")
        return self.file_format.open(stream, rows, unescape(header), self.compression, memory)

    @contextlib.contextmanager
    def continued(self, files: Files, path: str, rows: Rows, memory: int) -> Iterator[Writer]:
        """What adds pieces to a finished file. Text is only copied, even where it is compressed."""
        directory, _, name = path.rpartition("/")
        longer, file_format = f"{directory}/_longer-{name}", self.file_format
        stream = files.create(longer)
        if file_format.is_text:
            stream.writelines(read_slices(files, path))
        with contextlib.closing(file_format.open(stream, rows, b"", self.compression, memory)) as writer:
            for table in () if file_format.is_text else file_format.read(files, Entry(path, False, 0, 0)):
                cast(Any, writer).write_table(table)
            yield writer
        files.delete(path)
        files.rename(longer, path)
