"""A sort's keys and headers. Where a table is ambiguous, this refuses it and names the flag that decides."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import Any, Mapping, NamedTuple, Sequence

from mrjob_lelb._driver.inputs import open_text
from mrjob_lelb._driver.workloads import Prepared, Workload
from mrjob_lelb._errors import LELBError, UsageError
from mrjob_lelb._files import side_by_side
from mrjob_lelb._keytext import escape, shorten
from mrjob_lelb._limits import MAX_FIELD, MAX_HEADER_BYTES
from mrjob_lelb._runners.base import Runner
from mrjob_lelb._tasks.inputs import Source, naming_faults
from mrjob_lelb._tasks.rows.order import Key, split_fields

_OTHER_SEPARATORS = {b";": "semicolons", b"\t": "tabs", b"|": "bars", b",": "commas"}
_ROWS_LOOKED_AT = 5


class _Asked(NamedTuple):
    field: int | str
    modifiers: str


class _Head(NamedTuple):
    source: Source  # with `skip` past the header
    header: bytes  # with its line end
    rows: list[bytes]


@dataclass
class Sort(Workload):
    keys: Sequence[str]
    separator: str | None
    numeric: bool
    reverse: bool
    header: bool
    csv: bool
    skip: int | None
    decimal_mark: str | None
    name = "sort"

    def __post_init__(self) -> None:
        given = {None: "," if self.csv else "\t", "\\t": "\t"}.get(self.separator, self.separator or "")
        self._separator = os.fsencode(given)
        if not given or set(given) & set("\r\n") or (self.csv and (len(self._separator) > 1 or given == '"')):
            raise UsageError(
                f"-t {given!r}: give a separator" + (" of one byte, not a quote" if self.csv else "")
            )
        if self.decimal_mark not in (None, ".", ","):
            raise UsageError(f"--decimal-mark {self.decimal_mark!r}: use . or ,")
        if self.skip is not None and self.skip < 0:
            raise UsageError(f"--skip {self.skip}: use 0 or more")
        self._asked = [self._parse_key(key) for key in self.keys or ["1"] * self.numeric]
        self._resolved: list[Key] = []
        self._where = "the input"

    def definition(self, names: Sequence[str] = ()) -> dict[str, Any]:
        plain = "n" * self.numeric + "r" * self.reverse
        self._resolved = [
            Key(
                self._number_of(key.field, names),
                "n" in (key.modifiers or plain),
                "r" in (key.modifiers or plain),
            )
            for key in self._asked
        ]
        return {
            "job": "sort",
            "separator": escape(self._separator),
            "csv": self.csv,
            "keys": [list(key) for key in self._resolved],
            "reverse": self.reverse and not self._asked,
            "decimal_mark": self.decimal_mark,
        }

    def prepare(self, runner: Runner, step: int, sources: Sequence[Source]) -> Prepared:
        if not (self._asked or self.header or self.csv or self.skip):
            return Prepared(self.definition(), sources)
        heads = side_by_side(lambda source: self._head(runner, source), sources, waits=bool(runner.cluster))
        self._where = sources[0].name if len(sources) == 1 else "the input"
        headed = [head for head in heads if head.header]
        for head in heads:
            self._check_separator(head)
        names = self._names(headed[0]) if headed else []
        for head in headed:
            self._check_title(head)
            if self._names(head) != names:
                raise LELBError(
                    f"{head.source.name}: its header differs from that of {headed[0].source.name}"
                )
        self._where = headed[0].source.name if headed and len(sources) == 1 else self._where
        return Prepared(
            self.definition(names), [head.source for head in heads], headed[0].header if headed else b""
        )

    def verify(self, tally: Mapping[str, int]) -> list[str]:
        for asked, key in zip(self._asked, self._resolved) if tally.get("input_records") else ():
            if not tally.get(f"field {key.field}"):
                raise LELBError(
                    f"{self._where}: no row has field {asked.field} when split at "
                    f"{self._separator.decode(errors='replace')!r}; name the separator with -t or --csv"
                )
            if key.numeric and not tally.get(f"number {key.field}"):
                raise LELBError(
                    f"{self._where}: the numeric key {asked.field} matches no number in any row; "
                    "check -k and the separator (-t or --csv)"
                )
        return [
            f"some values of key {asked.field} have digits but are no number; their rows come last"
            for asked, key in zip(self._asked, self._resolved)
            if key.numeric and tally.get(f"unread {key.field}")
        ]

    def _parse_key(self, text: str) -> _Asked:
        gnu = re.fullmatch(r"([0-9]+)([nr]*)(?:,([0-9]+)([nr]*))?", text)
        field, modifiers = re.fullmatch(r"(?s)(.*?)(?::([nr]+))?", text).groups("")  # type: ignore[union-attr]
        if gnu:
            if gnu[3] and gnu[3] != gnu[1]:
                raise UsageError(f"-k {text}: a key is one field; give one -k for each")
            field, modifiers = gnu[1], gnu[2] + (gnu[4] or "")
        if field.isascii() and field.isdigit():
            if len(field) > 9 or not 1 <= int(field) <= MAX_FIELD:
                raise UsageError(f"-k {text}: fields are numbered from 1 to {MAX_FIELD:,}")
            return _Asked(int(field), modifiers)
        if not self.header:
            raise UsageError(
                f"-k {text}: use FIELD[:n][r], where FIELD is a number, or a name under --header"
            )
        return _Asked(field, modifiers)

    def _number_of(self, field: int | str, names: Sequence[str]) -> int:
        if isinstance(field, int) or not names:  # with no header, there are no rows either
            return field if isinstance(field, int) else 1
        wanted = field.strip()
        found = [place for place, name in enumerate(names, 1) if name == wanted] or [
            place for place, name in enumerate(names, 1) if name.casefold() == wanted.casefold()
        ]
        if len(found) > 1:
            raise LELBError(
                f"{self._where}: {len(found)} columns are named {field!r}; give -k the column's number"
            )
        if not found:
            listed = shorten(os.fsencode(", ".join(names)), 200)
            raise LELBError(
                f"{self._where}: no column is named {field!r}; the header has {listed} "
                "(use --skip N if lines stand above the header)"
            )
        return found[0]

    def _head(self, runner: Runner, source: Source) -> _Head:
        with naming_faults(source.name), open_text(runner, source) as stream:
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
            while header and not header.strip(self._separator + b" \t\r\n"):
                header = next_line()
            rows = [stream.readline(1 << 16) for _ in range(_ROWS_LOOKED_AT)]
        self._check_line_ends(source, rows[0])
        whole = [row.rstrip(b"\n") for row in rows if row.strip() and len(row) < 1 << 16]
        return _Head(source._replace(skip=offset), header and header.rstrip(b"\n") + b"\n", whole)

    def _check_line_ends(self, source: Source, line: bytes) -> None:
        if (self.header or self.csv) and not line.endswith(b"\n") and b"\r" in line[:-1]:
            raise LELBError(f"{source.name}: its lines end in CR alone; convert it with: tr '\\r' '\\n'")

    def _check_separator(self, head: _Head) -> None:
        """Refuse a table that another separator splits more evenly than the default one."""
        lines = [re.sub(rb'"[^"]*"', b"", line) for line in [head.header, *head.rows] if line]
        if self.separator is not None or not self._asked or not (self.csv or self.header) or not lines:
            return
        own = min(line.count(self._separator) for line in lines)
        for other, name in _OTHER_SEPARATORS.items():
            counts = {line.count(other) for line in lines}
            rival = len(counts) == 1 and min(counts) > 0 and min(counts) >= own - (other == b";")
            if (
                other != self._separator
                and rival
                and (not own or (other == b";" and self.csv and not head.header))
            ):
                flag = "--csv" if other == b"," else f"-t '{other.decode()}'".replace("\t", "\\t")
                own_flag = f"-t '{self._separator.decode()}'".replace("\t", "\\t")
                raise LELBError(
                    f"{head.source.name}: its fields seem separated by {name}; say {flag}, or else {own_flag}"
                )

    def _check_title(self, head: _Head) -> None:
        def filled(line: bytes) -> int:
            return sum(bool(field.strip()) for field in self._fields(head, line))

        by_name = any(isinstance(key.field, str) for key in self._asked)
        if (
            self.skip is None
            and not by_name
            and head.rows
            and filled(head.header) * 2 <= filled(head.rows[0])
        ):
            raise LELBError(
                f'{head.source.name}: the first line, "{shorten(head.header.rstrip())}", looks like a title '
                "above the header; leave lines out with --skip N, or say --skip 0 if it is the header"
            )

    def _names(self, head: _Head) -> list[str]:
        return [os.fsdecode(name).strip() for name in self._fields(head, head.header)]

    def _fields(self, head: _Head, line: bytes) -> list[bytes]:
        try:
            return split_fields(line.rstrip(b"\n"), self._separator, self.csv)
        except ValueError as error:
            if line is not head.header:
                return []  # a task reports it, with its line number
            raise LELBError(f"{head.source.name}: in the header, {error}") from None
