"""The top of a table. Where it is ambiguous, this refuses it and names the flag that decides."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import NamedTuple, Sequence

from mrjob_lelb._core.ceilings import MAX_HEADER_BYTES
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._io.codecs import naming_faults, open_source
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.splits import Source
from mrjob_lelb._kinds.sort.order import split_fields

_OTHER_SEPARATORS = {b";": "semicolons", b"\t": "tabs", b"|": "bars", b",": "commas"}
_ROWS_LOOKED_AT = 5


class Head(NamedTuple):
    source: Source  # with `skip` past the header
    header: bytes  # with its line end
    rows: list[bytes]


@dataclass
class Table:
    separator: bytes
    csv: bool
    header: bool
    skip: int | None

    def head(self, files: Files, source: Source) -> Head:
        with naming_faults(source.name), open_source(files, source) as stream:
            offset = len(stream.read(source.skip))

            def next_line() -> bytes:
                nonlocal offset
                line = stream.readline(MAX_HEADER_BYTES + 1)
                self._check_line_ends(source, line)
                if len(line) > MAX_HEADER_BYTES:
                    raise LELBError(
                        f"{source.name}: its header is over the limit of {MAX_HEADER_BYTES >> 20} MiB"
                    )
                offset += len(line)
                return line

            for _ in range(self.skip or 0):
                if not next_line():
                    break
            header = next_line() if self.header else b""
            while header and not header.strip(self.separator + b" \t\r\n"):
                header = next_line()
            rows = [stream.readline(1 << 16) for _ in range(_ROWS_LOOKED_AT)]
        self._check_line_ends(source, rows[0])
        whole = [row.rstrip(b"\n") for row in rows if row.strip() and len(row) < 1 << 16]
        return Head(source._replace(skip=offset), header and header.rstrip(b"\n") + b"\n", whole)

    def check_separator(self, head: Head) -> None:
        """Refuse a table that another separator splits more evenly than the default one."""
        lines = [re.sub(rb'"[^"]*"', b"", line) for line in [head.header, *head.rows] if line]
        own = min((line.count(self.separator) for line in lines), default=0)
        for other, name in _OTHER_SEPARATORS.items():
            counts = {line.count(other) for line in lines}
            rival = len(counts) == 1 and min(counts) > 0 and min(counts) >= own - (other == b";")
            if (
                other != self.separator
                and rival
                and (not own or (other == b";" and self.csv and not head.header))
            ):
                flag = "--csv" if other == b"," else f"-t '{other.decode()}'".replace("\t", "\\t")
                own_flag = f"-t '{self.separator.decode()}'".replace("\t", "\\t")
                raise LELBError(
                    f"{head.source.name}: its fields seem separated by {name}; say {flag}, or else {own_flag}"
                )

    def check_title(self, head: Head) -> None:
        def filled(line: bytes) -> int:
            return sum(bool(field.strip()) for field in self._fields(head, line))

        if head.rows and filled(head.header) * 2 <= filled(head.rows[0]):
            raise LELBError(
                f'{head.source.name}: the first line, "{shorten(head.header.rstrip())}", looks like a title '
                "above the header; leave lines out with --skip N, or say --skip 0 if it is the header"
            )

    def common_names(self, heads: Sequence[Head]) -> list[str]:
        names = self._names(heads[0]) if heads else []
        for head in heads:
            if self._names(head) != names:
                raise LELBError(f"{head.source.name}: its header differs from that of {heads[0].source.name}")
        return names

    def _check_line_ends(self, source: Source, line: bytes) -> None:
        if (self.header or self.csv) and not line.endswith(b"\n") and b"\r" in line[:-1]:
            raise LELBError(f"{source.name}: its lines end in CR alone; convert it with: tr '\\r' '\\n'")

    def _names(self, head: Head) -> list[str]:
        return [os.fsdecode(name).strip() for name in self._fields(head, head.header)]

    def _fields(self, head: Head, line: bytes) -> list[bytes]:
        try:
            return split_fields(line.rstrip(b"\n"), self.separator, self.csv)
        except ValueError as error:
            if line is not head.header:
                return []  # a task reports it, with its line number
            raise LELBError(f"{head.source.name}: in the header, {error}") from None
