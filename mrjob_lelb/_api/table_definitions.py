"""The base of the definitions of `group` and `join`."""

from __future__ import annotations

from typing import Iterator, Sequence

from mrjob_lelb._api.adopt import LELBJob
from mrjob_lelb._api.definitions import Definition
from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.options import Options
from mrjob_lelb._io.files import LocalFiles
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import Span
from mrjob_lelb._tables.preparing import Prepared, prepare
from mrjob_lelb._tables.rows import without_blank_lines

# isort: split
from mrjob.protocol import BytesValueProtocol, StandardJSONProtocol

_READING_OPTIONS = ("jsonl", "encoding", "escape_char", "comment")
#: The key under which a mapper says how its file is written. It sorts before `ROW`.
DESCRIPTION, ROW = "description", "row"


class TableDefinition(Definition, LELBJob):
    """A mapper that gets lines cannot tell a header, or where a quoted row ends. So the first gets a file.

    The last step has one reducer, which hears how the files are written before it gets any row. Between
    tasks, bytes are hexadecimal, which JSON can carry and which keeps their order.
    """

    INPUT_PROTOCOL = OUTPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = StandardJSONProtocol
    SORT_VALUES = True

    def load_args(self, args: Sequence[str]) -> None:
        super().load_args(args)
        for name in _READING_OPTIONS:
            self.pass_arg_through(f"--lelb-{name.replace('_', '-')}")

    def _prepared(self, path: str, uri: str, fields: Sequence[int | str]) -> Prepared:
        from mrjob_lelb._driver.inputs.listing import local_source

        given = {name: getattr(self.options, f"lelb_{name}") for name in _READING_OPTIONS}
        source = local_source(path, uri, Options(**{name: value for name, value in given.items() if value}))
        prepared = prepare(self._kind(), [source], LocalFiles(), fields)
        if prepared.table.schema and prepared.table.paths:
            raise DataError(f"{uri}: under a stock runner, a field cannot be a path into a column")
        return prepared

    @staticmethod
    def _lines(prepared: Prepared) -> Iterator[bytes]:
        (source,) = prepared.sources
        for chunk in read_spans(LocalFiles(), [source], [Span(0, source.skip, source.size)], 1 << 20):
            yield from without_blank_lines(prepared.table, chunk.as_lines().data).split(b"\n")[:-1]
