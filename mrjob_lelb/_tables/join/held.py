"""Rows that wait for the other side."""

from __future__ import annotations

import tempfile
from typing import IO, Iterator

from mrjob_lelb._tables.join.stdlib import Rows


class Held:
    """Tables of rows: in memory up to `limit` bytes, and past that in a nameless file. Close it after use."""

    def __init__(self, rows_type: type[Rows], limit: int, directory: str) -> None:
        self.size = 0
        self._rows_type = rows_type
        self._limit = limit
        self._directory = directory
        self._tables: list[Rows] = []
        self._file: IO[bytes] | None = None
        self._lengths: list[int] = []

    @property
    def fits(self) -> bool:
        return self.size <= self._limit

    def add(self, rows: Rows) -> None:
        if len(rows):
            self.size += rows.size
            self._tables.append(rows)
        if not self.fits:
            self._file = self._file or tempfile.TemporaryFile(dir=self._directory)  # noqa: SIM115
            self._lengths += [self._file.write(each.encode()) for each in self._tables]
            self._tables.clear()

    def __iter__(self) -> Iterator[Rows]:
        yield from self._tables
        if self._file:
            self._file.seek(0)
            for length in self._lengths:
                yield self._rows_type.decode(self._file.read(length))

    def taken(self) -> Rows:
        """All as one table, if they fit. They are no longer held here."""
        tables, self._tables = self._tables, []
        return self._rows_type.joined(tables)

    def close(self) -> None:
        self._tables.clear()
        if self._file:
            self._file.close()
