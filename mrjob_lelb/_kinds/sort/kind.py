"""A sort's options: its keys, and the columns that they name."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import partial
from typing import Any, Mapping, NamedTuple, Sequence

from mrjob_lelb._backends.backend import Runner
from mrjob_lelb._core.ceilings import MAX_FIELD
from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.keytext import escape, shorten
from mrjob_lelb._driver.workloads import Prepared, Workload
from mrjob_lelb._io.files import side_by_side
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.tables import Table
from mrjob_lelb._kinds.sort.order import Key


class _Asked(NamedTuple):
    field: int | str
    modifiers: str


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
        table = Table(self._separator, self.csv, self.header, self.skip)
        heads = side_by_side(partial(table.head, runner), sources, waits=bool(runner.cluster))
        self._where = sources[0].name if len(sources) == 1 else "the input"
        if self.separator is None and self._asked and (self.csv or self.header):
            for head in heads:
                table.check_separator(head)
        headed = [head for head in heads if head.header]
        if self.skip is None and not any(isinstance(key.field, str) for key in self._asked):
            for head in headed:
                table.check_title(head)
        return Prepared(
            self.definition(table.common_names(headed)),
            [head.source for head in heads],
            headed[0].header if headed else b"",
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
