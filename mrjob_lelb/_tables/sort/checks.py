"""What would make a sorted table mislead. Tasks note what they see, and the driver refuses or adds a note."""

from __future__ import annotations

import re
from typing import Any, Collection, Iterator, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._kind import Findings
from mrjob_lelb._tables.preparing import TOTALS, Prepared
from mrjob_lelb._tables.sort.keys import Key
from mrjob_lelb._tables.sort.order import Order

#: So many of a map's first rows show whether a text key holds dates.
FIRST_ROWS = 60
_HAS_DATE_MARKS = re.compile(rb"\d[-/:.]\d|\d.*[A-Za-z]{2}|[A-Za-z]{3}.*\d")
_TOP_ROW_BYTES = 1000


def of_first_rows(order: Order, columns: Sequence[list[bytes]]) -> dict[str, Any]:
    """`columns` has the texts of each key."""
    misplaced = []
    for place, (key, texts) in enumerate(zip(order.keys, columns)):
        is_text = key.reading in ("", "i") and not key.numeric
        if is_text and any(_HAS_DATE_MARKS.search(text[:60]) for text in texts):
            from mrjob_lelb._tables.sort.dates import are_misplaced_as_text

            misplaced += [place] * are_misplaced_as_text(texts)
    return {"dates as text": misplaced}


def of_map(order: Order, found: Collection[int]) -> dict[str, Any]:
    """At its end. `found` are the fields that some row had. Each finding lists keys by their index."""
    found_keys = [key for key in order.keys if key.field in found]
    noted = {"found": found_keys, "read": order.read, "unread": order.unread, "digits": order.unread_digits}
    return {
        name: [place for place, key in enumerate(order.keys) if key in keys] for name, keys in noted.items()
    }


def of_top_row(unit: int, line: bytes) -> dict[str, Any]:
    """For a reducer's first row. Only the driver knows which of these is the result's."""
    return {"top rows": [[unit, line[:_TOP_ROW_BYTES].hex()]]}


def notes_on(
    findings: Findings, keys: Sequence[Key], names: Sequence[int | str], prepared: Prepared
) -> Iterator[str]:
    """Raises for a key that sorted nothing. `names` are the keys' fields as the user gave them."""
    for place, (name, key) in enumerate(zip(names, keys) if findings.tally["input_records"] else ()):
        if place not in findings.listed("found"):
            raise prepared.missing(name)
        is_all_null = prepared.table.typed and place not in findings.listed("unread")
        if key.noun and place not in findings.listed("read") and not is_all_null:
            kind, advice = ("numeric", "") if key.numeric else ("date", ", --date-format")
            raise LELBError(
                f"{prepared.where}: the {kind} key {name} matches no {key.noun} in any row; "
                f"check -k{advice} and the separator (-t or --csv)"
            )
        if place in findings.listed("digits"):
            yield f"some values of key {name} have digits but are no {key.noun}; their rows come last"
        if place in findings.listed("dates as text"):
            yield f"key {name} looks like dates or times, which do not sort as text; say -k {name}:d"
    if findings.listed("top rows"):
        line = bytes.fromhex(min(findings.listed("top rows"))[1])
        if not line.strip(prepared.table.separator + b' "\t\r'):
            yield "blank rows come out on top, since an empty field sorts first"
        elif TOTALS.search(line):
            yield f'the top row, "{shorten(line)}", looks like a row of totals; it was sorted like any other'
