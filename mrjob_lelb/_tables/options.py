"""The options that say how a table is written, declared once for the kinds that read tables."""

from __future__ import annotations

import os
from dataclasses import dataclass

from mrjob_lelb._core.ceilings import MAX_FIELD
from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.flags import check_flags, option, switch
from mrjob_lelb._io.tables import Table
from mrjob_lelb._kind import Kind

_SAMPLE = ["sample"]


@dataclass
class TableOptions:
    """A subclass with its own `__post_init__` calls this one."""

    separator: str | None = option(
        None, str, "SEP", "Default: a tab, or a comma under --csv.", short="-t", also_for=_SAMPLE
    )
    header: bool = switch("Each file starts with a header, which is printed once.", also_for=_SAMPLE)
    csv: bool = switch("Commas separate fields, and quotes are honoured.", also_for=_SAMPLE)
    skip: int | None = option(
        None, int, "N", "Leave out the first N lines of each file.", least=0, also_for=_SAMPLE
    )
    decimal_mark: str | None = option(
        None, str, ".|,", "Read numbers as people write them, with this mark.", also_for=_SAMPLE
    )

    def __post_init__(self) -> None:
        given = self.separator_bytes
        if not given or set(given) & set(b"\r\n") or (self.csv and (len(given) > 1 or given in b'"\v')):
            raise UsageError(
                f"-t {os.fsdecode(given)!r}: give a separator"
                + (" of one byte, not a quote" if self.csv else "")
            )
        if self.decimal_mark not in (None, ".", ","):
            raise UsageError(f"--decimal-mark {self.decimal_mark!r}: use . or ,")
        check_flags(self)

    @property
    def separator_bytes(self) -> bytes:
        if self.separator is None:
            return b"," if self.csv else b"\t"
        return os.fsencode({"\\t": "\t", "\\0": "\0"}.get(self.separator, self.separator))

    def plain_table(self) -> Table:
        """The table as far as the options alone describe it."""
        return Table(self.separator_bytes, self.csv, decimal_mark=self.decimal_mark)


@dataclass
class TableKind(TableOptions, Kind):
    """A kind whose input is a table."""


def parse_field(text: str, flag: str = "-k") -> int | str:
    """A field as the command line names it: a number from 1, or a column's name."""
    if not (text.isascii() and text.isdigit()):
        return text
    if len(text) > 9 or not 1 <= int(text) <= MAX_FIELD:
        raise UsageError(f"{flag} {text}: fields are numbered from 1 to {MAX_FIELD:,}")
    return int(text)
