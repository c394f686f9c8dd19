"""Which of the usual separators a table has, where the user named none."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import islice

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._io.tables import Table
from mrjob_lelb._tables.first_lines import Top

SEPARATORS = {b",": "commas", b";": "semicolons", b"\t": "tabs", b"|": "bars"}
ROWS_COMPARED = 6


def by_likelihood(table: Table, top: Top) -> list[Table]:
    """The table under each usual separator. First come those that split all first rows alike."""

    def doubt(candidate: Table) -> tuple[bool, bool]:
        widths = [len(row.fields) for row in islice(top.rows(candidate), ROWS_COMPARED)] or [1]
        fitting = sum(width == widths[0] for width in widths[1:])
        splits = widths[0] > 1 and (candidate == table or len(widths) == 1 or max(widths[1:]) > 1)
        return not splits, splits and fitting * 2 < len(widths) - 1

    candidates = [replace(table, separator=each) for each in SEPARATORS if each != table.escape]
    return sorted(candidates, key=doubt)


def check_separator(table: Table, top: Top, place: int, has_header: bool) -> None:
    """Refuse a table that another separator splits more evenly than the default one."""
    rows = islice(top.rows(table), place, place + ROWS_COMPARED)
    lines = [re.sub(rb'"[^"]*"', b"", row.text) for row in rows]
    own = min((line.count(table.separator) for line in lines), default=0)
    for other, name in SEPARATORS.items():
        counts = {line.count(other) for line in lines}
        rival = len(counts) == 1 and min(counts) > 0 and min(counts) >= own - (other == b";")
        has_decimal_commas = other == b";" and table.quoted and not has_header
        if other != table.separator and rival and (not own or has_decimal_commas):
            flag = "--csv" if other == b"," else f"-t '{other.decode()}'".replace("\t", "\\t")
            own_flag = f"-t '{table.separator.decode()}'".replace("\t", "\\t")
            raise LELBError(
                f"{top.source.name}: its fields seem separated by {name}; say {flag}, or else {own_flag}"
            )


def is_misquoted(table: Table, top: Top) -> bool:
    return table.quoted and any(table.quoting.fault(row.text, 0) for row in islice(top.rows(table), 1))
