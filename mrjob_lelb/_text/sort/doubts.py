"""What would make a sorted table mislead. Tasks count it, and the driver refuses or adds a note."""

from __future__ import annotations

import re
from typing import Callable, Collection, Iterator, Mapping, MutableMapping, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._io.splits import BadRow
from mrjob_lelb._text.sort.keys import Key
from mrjob_lelb._text.sort.order import Order

_ROWS_LOOKED_AT = 60
_HAS_DATE_MARKS = re.compile(rb"\d[-/:.]\d|\d.*[A-Za-z]{2}|[A-Za-z]{3}.*\d")
_TOTALS = re.compile(
    rb'(?i)(?:^|[,;|\t:])[ "]*((?:grand |sub-?)?totals?|sum|summe|gesamt)[ :"]*(?:$|[,;|\t}\r])'
)
_TOP = "top row of unit "


def count_first_rows(order: Order, data: bytes, tally: MutableMapping[str, int]) -> None:
    """In a map: which text keys look like dates that text does not sort."""
    texts = [
        (place, key) for place, key in enumerate(order.keys) if key.reading in ("", "i") and not key.numeric
    ]
    try:
        lines = data.split(b"\n", _ROWS_LOOKED_AT)[:-1] if texts else []
        rows = [order.table.fields(line, order.last_field) for line in lines]
    except BadRow:
        return  # the sort itself names it
    for place, key in texts:
        fields = [row[key.field - 1] for row in rows if len(row) >= key.field]
        if any(_HAS_DATE_MARKS.search(field[:60]) for field in fields):
            from mrjob_lelb._text.sort.dates import are_misplaced_as_text

            tally[f"dates as text {place}"] = are_misplaced_as_text(fields)


def count_keys(order: Order, found: Collection[int], tally: MutableMapping[str, int]) -> None:
    """At the end of a map. `found` are the fields that some row had."""
    for place, key in enumerate(order.keys):
        tally[f"field {place}"] = key.field in found
        tally[f"read {place}"] = key in order.read
        tally[f"unread {place}"] = key in order.unread_digits


def count_top_row(order: Order, unit: int, line: bytes, tally: MutableMapping[str, int]) -> None:
    """In a reducer, for its first row. Only the driver knows which of these is the result's."""
    totals = _TOTALS.search(line[:1000])
    if not line.strip(order.table.separator + b' "\t\r'):
        note = "blank rows come out on top, since an empty field sorts first"
    elif totals:
        note = f'the top row, "{shorten(line)}", looks like a row of totals; it was sorted like any other'
    else:
        note = ""
    tally[f"{_TOP}{unit:09d} {note}"] = 1


def doubts_in(
    tally: Mapping[str, int],
    keys: Sequence[Key],
    names: Sequence[int | str],
    where: str,
    missing: Callable[[int | str], LELBError],
) -> Iterator[str]:
    """The notes. `names` are the keys' fields as the user gave them."""
    for place, (name, key) in enumerate(zip(names, keys) if tally.get("input_records") else ()):
        if not tally.get(f"field {place}"):
            raise missing(name)
        if key.noun and not tally.get(f"read {place}"):
            kind, advice = ("numeric", "") if key.numeric else ("date", ", --date-format")
            raise LELBError(
                f"{where}: the {kind} key {name} matches no {key.noun} in any row; "
                f"check -k{advice} and the separator (-t or --csv)"
            )
        if tally.get(f"unread {place}"):
            yield f"some values of key {name} have digits but are no {key.noun}; their rows come last"
        if tally.get(f"dates as text {place}"):
            yield f"key {name} looks like dates or times, which do not sort as text; say -k {name}:d"
    top = min((name for name in tally if name.startswith(_TOP)), default="")
    yield from filter(None, [top[len(_TOP) :].partition(" ")[2]])
