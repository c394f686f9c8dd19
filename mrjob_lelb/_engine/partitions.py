"""One part under --partition-by: a file for each partition that it has rows of.

The rows wait, sorted by partition and on disk if need be, until the part is closed. Then the files are
written one after the other, so neither memory nor open files grow with their number.

Until the driver lays the result out, such a part is a directory. Its files are numbered, and line N of its
index names the partition of file N. So it is committed, counted and renumbered as any other part is.
"""

from __future__ import annotations

import contextlib
from itertools import count, groupby
from typing import Iterator, Sequence

from mrjob_lelb._core.budget import Budget, gathered
from mrjob_lelb._engine.lines import Pairs, items_of
from mrjob_lelb._engine.runs import SortedRuns
from mrjob_lelb._io import hive
from mrjob_lelb._io.files import Files, read_file, write_file
from mrjob_lelb._io.writing import Output
from mrjob_lelb._io.writing.partitioning import Values, partitioner_of
from mrjob_lelb._io.writing.rows import Piece, Rows

INDEX = "index"
HAD_EMPTY_TEXT = "had-empty-text"  # a mark: the layout has no name for it but that of null
_SHARE_OVERHEAD = 200
_GATHERED_BYTES = 32 << 20


def partitions_in(files: Files, part: str) -> list[str]:
    return read_file(files, f"{part}/{INDEX}").decode().split("\n")[:-1]


class PartitionWriter:
    """`earlier` has the part's partitions so far, if it is continued."""

    def __init__(
        self,
        files: Files,
        path: str,
        output: Output,
        rows: Rows,
        budget: Budget,
        scratch: str,
        earlier: Sequence[str] = (),
    ) -> None:
        self._files, self._path, self._budget = files, path, budget
        self._at_once = min(budget.total // 16, _GATHERED_BYTES)
        self._names = output.partition_by
        self._partitioner = partitioner_of(output, rows)
        self._earlier = {partition: number for number, partition in enumerate(earlier)}
        self._pieces: list[Piece] = []
        self._shares: list[tuple[bytes, bytes]] = []
        self._pieces_size = self._shares_size = 0
        self._runs: SortedRuns[Pairs] = SortedRuns(budget, scratch)
        self._had_empty_text = False

    def write(self, piece: Piece) -> None:
        """Pieces are gathered first, since many small shares cost more than a few large ones."""
        if len(piece):
            self._pieces.append(piece)
            self._pieces_size += _SHARE_OVERHEAD + (len(piece) if isinstance(piece, bytes) else piece.nbytes)
        if self._pieces_size >= self._at_once:
            self._share_out()

    def close(self) -> None:
        self._share_out()
        files, partitioner, memory = self._files, self._partitioner, self._budget.total
        numbers = count(len(self._earlier))
        with files.create(f"{self._path}/{INDEX}") as index:
            index.writelines(f"{partition}\n".encode() for partition in self._earlier)
            for partition, own in groupby(self._in_order(), lambda share: share[0]):
                with contextlib.ExitStack() as opened:
                    if (number := self._earlier.get(partition.decode())) is not None:
                        path = f"{self._path}/{number}"
                        writer = opened.enter_context(
                            partitioner.output.continued(files, path, partitioner.rows, memory)
                        )
                    else:
                        index.write(partition + b"\n")
                        stream = files.create(f"{self._path}/{next(numbers)}")
                        writer = partitioner.output.open(stream, partitioner.rows, True, memory)
                        opened.callback(writer.close)
                    for shares in gathered((share for _, share in own), len, self._at_once):
                        for piece in partitioner.loaded(shares):
                            writer.write(piece)
        if self._had_empty_text:
            write_file(files, f"{self._path}/{HAD_EMPTY_TEXT}", b"")

    def _share_out(self) -> None:
        pieces, self._pieces, self._pieces_size = self._pieces, [], 0
        for values, share in self._partitioner.shares(pieces, self._budget.total):
            self._shares.append((self._key(values), share))
            self._shares_size += len(share) + _SHARE_OVERHEAD
            if self._shares_size >= self._budget.total // 8:
                self._runs.add([self._taken()])

    def _key(self, values: Values) -> bytes:
        self._had_empty_text |= b"" in values
        return "/".join(map(hive.directory_of, self._names, values)).encode()

    def _taken(self) -> Pairs:
        shares, self._shares, self._shares_size = self._shares, [], 0
        return Pairs(shares).sorted()

    def _in_order(self) -> Iterator[tuple[bytes, bytes]]:
        if not self._runs:
            return iter(self._taken().items)
        self._runs.add([self._taken()])
        return items_of(self._runs.merged())
