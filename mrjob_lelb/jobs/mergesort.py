"""Merge Sort."""

from __future__ import annotations

from itertools import groupby
from typing import Any, Iterable, Iterator, Sequence

from mrjob_lelb._api.adopt import LELBJob
from mrjob_lelb._api.definitions import Definition
from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.options import Options
from mrjob_lelb._io.files import LocalFiles
from mrjob_lelb._io.formats import read_spans
from mrjob_lelb._io.splits import Span
from mrjob_lelb._tables.sort.kind import SortKind
from mrjob_lelb._tables.sort.order import Order

# isort: split
from mrjob.protocol import BytesProtocol, BytesValueProtocol
from mrjob.step import MRStep

__all__ = ["MergeSort"]

_READING_OPTIONS = ("jsonl", "encoding", "escape_char", "comment")
_HEADER, _ROW = b"header", b"row"  # in the order in which they sort


class MergeSort(Definition, LELBJob):
    """Sorts rows. With no plan there are no ranges, so record by record all go to one reducer.

    A record's value is words that Hadoop's own sort puts in the right order: `row`, the key, the row as a
    line, and the row as it is printed. They are hexadecimal, which has no byte that Streaming would cut at.
    """

    INPUT_PROTOCOL = OUTPUT_PROTOCOL = BytesValueProtocol
    INTERNAL_PROTOCOL = BytesProtocol
    SORT_VALUES = True
    _KIND = SortKind

    def load_args(self, args: Sequence[str]) -> None:
        super().load_args(args)
        for name in _READING_OPTIONS:
            self.pass_arg_through(f"--lelb-{name.replace('_', '-')}")

    def steps(self) -> list[Any]:
        """A mapper that gets lines cannot tell a header, or where a quoted row ends. So it gets the file."""
        if self._is_redefined() and not (self.options.header or self.options.skip):
            return [MRStep(mapper_init=self.mapper_init, mapper=self.mapper, reducer=self.reducer)]
        return [MRStep(mapper_raw=self._map_file, reducer=self.reducer)]

    def mapper_init(self) -> None:
        self._order = Order(self._kind().key_definition(), self.options.unique)

    def mapper(self, _: None, line: bytes) -> Iterator[tuple[bytes, bytes]]:
        printed = self._order.table.restored(line)
        yield _record(_ROW, self._order.without_ties(line), line, b"" if printed == line else printed)

    def reducer(self, _: bytes, records: Iterable[bytes]) -> Iterator[tuple[None, bytes]]:
        names = None
        for (tag, key), alike in groupby(map(_words, records), lambda words: words[:2]):
            if tag == _HEADER:
                if names is not None:
                    raise DataError("the files' headers differ")
                names = key
            for _, _, line, printed in alike:
                yield None, printed or line
                if tag == _HEADER or self.options.unique:
                    break

    def _map_file(self, path: str, uri: str) -> Iterator[tuple[bytes, bytes]]:
        from mrjob_lelb._driver.inputs.listing import local_source

        given = {name: getattr(self.options, f"lelb_{name}") for name in _READING_OPTIONS}
        source = local_source(path, uri, Options(**{name: value for name, value in given.items() if value}))
        work = self._kind().work_on([source], LocalFiles())
        if "paths" in work.key:
            raise DataError(f"{uri}: under a stock runner, a key cannot be a path into a column")
        self._order = Order(work.key, self.options.unique)
        if work.header:  # files must agree in their names, and the first file's spelling is printed
            names = self._order.table.fields(work.header[:-1])
            yield _record(_HEADER, b"\n".join(name.strip() for name in names), uri.encode(), work.header[:-1])
        (source,) = work.sources
        for chunk in read_spans(LocalFiles(), [source], [Span(0, source.skip, source.size)], 1 << 20):
            for line in chunk.as_lines().data.split(b"\n")[:-1]:
                yield from self.mapper(None, line)

    def _shuffle_key(self, key: bytes, value: bytes) -> Any:
        tag, start, line, _ = _words(value)
        if tag == _HEADER:
            return None
        return start + line if self._order.keys and not self.options.unique else start


def _record(tag: bytes, *words: bytes) -> tuple[bytes, bytes]:
    return b"rows", b" ".join([tag, *(word.hex().encode() for word in words)])


def _words(record: bytes) -> list[bytes]:
    tag, *words = record.split(b" ")
    return [tag, *(bytes.fromhex(word.decode()) for word in words)]


if __name__ == "__main__":
    MergeSort.run()
