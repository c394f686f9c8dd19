"""A sort's options: its keys, and the columns that they name."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Mapping, NamedTuple, Sequence

from mrjob_lelb._core.ceilings import MAX_FIELD
from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.flags import check_flags, option, switch
from mrjob_lelb._core.keytext import escape, shorten, unescape
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._io.files import Files, is_uri, side_by_side
from mrjob_lelb._io.splits import Source
from mrjob_lelb._kinds.kind import Kind, Work
from mrjob_lelb._kinds.sort.order import Key
from mrjob_lelb._kinds.sort.tables import Table

if TYPE_CHECKING:
    from mrjob_lelb._mrjob.runner import Runner

_KERNEL = "mrjob_lelb._kinds.sort.kernel:SortKernel"
_TRAITS = Traits(ordered=True, shrinks=False)
_SAMPLE = ["sample"]


class _Asked(NamedTuple):
    """A key as `-k` gave it."""

    field: int | str
    modifiers: str


@dataclass
class SortKind(Kind):
    """Sort lines. With no keys, as LC_ALL=C sort does."""

    name = "sort"
    definition = "mrjob_lelb.jobs.mergesort:MergeSort"

    separator: str | None = option(
        None, str, "SEP", "Default: a tab, or a comma under --csv.", short="-t", also_for=_SAMPLE
    )
    keys: Sequence[str] = option(
        (),
        str,
        "FIELD[:n][r]",
        "A number from 1, or a column's name.",
        short="-k",
        long="--key",
        repeats=True,
        also_for=_SAMPLE,
    )
    numeric: bool = switch("Keys without modifiers are numbers.", short="-n", also_for=_SAMPLE)
    reverse: bool = switch("Reverse keys without modifiers.", also_for=_SAMPLE)
    header: bool = switch("Each file starts with a header, which is printed once.", also_for=_SAMPLE)
    csv: bool = switch("Commas separate fields, and quotes are honoured.", also_for=_SAMPLE)
    skip: int | None = option(
        None, int, "N", "Leave out the first N lines of each file.", least=0, also_for=_SAMPLE
    )
    decimal_mark: str | None = option(
        None, str, ".|,", "Read numbers as people write them, with this mark.", also_for=_SAMPLE
    )

    def __post_init__(self) -> None:
        given = {None: "," if self.csv else "\t", "\\t": "\t"}.get(self.separator, self.separator or "")
        self._separator = os.fsencode(given)
        if not given or set(given) & set("\r\n") or (self.csv and (len(self._separator) > 1 or given == '"')):
            raise UsageError(
                f"-t {given!r}: give a separator" + (" of one byte, not a quote" if self.csv else "")
            )
        if self.decimal_mark not in (None, ".", ","):
            raise UsageError(f"--decimal-mark {self.decimal_mark!r}: use . or ,")
        check_flags(self)
        self._asked = [self._parse_key(key) for key in self.keys or ["1"] * self.numeric]
        self._where = "the input"

    def key_definition(self, names: Sequence[str] = ()) -> dict[str, Any]:
        plain = "n" * self.numeric + "r" * self.reverse
        resolved = [
            Key(
                self._number_of(key.field, names),
                "n" in (key.modifiers or plain),
                "r" in (key.modifiers or plain),
            )
            for key in self._asked
        ]
        return {
            "job": self.name,
            "separator": escape(self._separator),
            "csv": self.csv,
            "keys": [list(key) for key in resolved],
            "reverse": self.reverse and not self._asked,
            "decimal_mark": self.decimal_mark,
        }

    def prepare(self, step: int, sources: Sequence[Source], files: Files, runner: Runner) -> Work:
        if not (self._asked or self.header or self.csv or self.skip):
            return Work(self.key_definition(), _KERNEL, sources, _TRAITS)
        table = Table(self._separator, self.csv, self.header, self.skip)
        heads = side_by_side(partial(table.head, files), sources, waits=any(is_uri(s.path) for s in sources))
        self._where = sources[0].name if len(sources) == 1 else "the input"
        if self.separator is None and self._asked and (self.csv or self.header):
            for head in heads:
                table.check_separator(head)
        headed = [head for head in heads if head.header]
        if self.skip is None and not any(isinstance(key.field, str) for key in self._asked):
            for head in headed:
                table.check_title(head)
        key = self.key_definition(table.common_names(headed))
        header = headed[0].header if headed else b""
        sources = [head.source for head in heads]
        return _Sorting(key, _KERNEL, sources, _TRAITS, header=header, asked=self._asked, where=self._where)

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


@dataclass
class _Sorting(Work):
    """A sort by fields, which the rows must turn out to have."""

    asked: Sequence[_Asked] = ()
    where: str = ""

    def verify(self, tally: Mapping[str, int]) -> list[str]:
        doubts = []
        keys = [Key(*key) for key in self.key["keys"]] if tally.get("input_records") else []
        for asked, key in zip(self.asked, keys):
            if not tally.get(f"field {key.field}"):
                separator = unescape(self.key["separator"]).decode(errors="replace")
                raise LELBError(
                    f"{self.where}: no row has field {asked.field} when split at {separator!r}; "
                    "name the separator with -t or --csv"
                )
            if key.numeric and not tally.get(f"number {key.field}"):
                raise LELBError(
                    f"{self.where}: the numeric key {asked.field} matches no number in any row; "
                    "check -k and the separator (-t or --csv)"
                )
            if key.numeric and tally.get(f"unread {key.field}"):
                doubts.append(
                    f"some values of key {asked.field} have digits but are no number; their rows come last"
                )
        return doubts
