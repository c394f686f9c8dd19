"""Dates and times as people and programs write them, as nanoseconds."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta
from typing import Mapping

from mrjob_lelb._core.keytext import shorten

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
#: Hours east of UTC. These are the names of RFC 2822; others mean several zones.
_ZONES = {
    **dict.fromkeys(("z", "ut", "utc", "gmt"), 0),
    **{"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8},
}
_INFINITE = {"infinity": 1 << 76, "-infinity": -(1 << 76)}  # as PostgreSQL and DuckDB write them
_NO_YEAR = 4  # a leap year, before any real one

_CLOCK = (
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
)
_ZONE = rf"(?: ?(?P<zone>{'|'.join(_ZONES)}))?(?: ?(?P<sign>[-+])(?P<east>\d\d?)(?::?(?P<more>\d\d))?)?"
_TIME = rf"(?:(?:t|:|_|,? (?:at )?){_CLOCK}{_ZONE})?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4})"
_FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TIME}",
        rf"{_WEEKDAY}(?P<one>\d\d?)[-/.](?P<other>\d\d?)[-/.](?P<year>\d\d(?:\d\d)?){_TIME}",
        rf"{_WEEKDAY}{_DAY}[-/ ]?{_NAME},?[-/ ]?(?P<year>\d\d(?:\d\d)?){_TIME}",  # mail, and access logs
        rf"{_WEEKDAY}{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}{_TIME}",
        rf"{_WEEKDAY}{_NAME} {_DAY}{_TIME}(?: {_YEAR})?",  # syslog, and the `date` command
        rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}{_TIME}",
        rf"{_NAME},?[-/ ]{_YEAR}",
        rf"{_YEAR}(?:[-/](?P<month>\d\d?))?",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)"
        rf"(?:[t_ ]?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?{_ZONE})?",
        rf"(?=\d+(?::| ?[ap])){_CLOCK}{_ZONE}",
    )
]
_SORTS_AS_TEXT = re.compile(
    rb"\d{4}([-/.]?\d\d){0,2}([T _]?\d\d(:?\d\d){0,2}([.,]\d+)?)?|\d\d(:\d\d){1,2}([.,]\d+)?"
)
_OFFSET = re.compile(rb"(:\d\d(?:[.,]\d+)?) ?(Z|UTC|GMT|[-+]\d\d:?\d\d|[-+]\d\d)$")
_VERSION = re.compile(rb"\d+\.\d+\.\d\d?|\d+")


def read_date(field: bytes, date_format: str | None) -> int | None:
    """None for what is no date. Raises ValueError where its meaning is in doubt. No zone means UTC."""
    text = field.decode(errors="replace").strip()
    if date_format:
        try:
            return _of_datetime(datetime.strptime(text, date_format))
        except ValueError:
            pass  # another key may be written in another way
    plain = " ".join(text.strip('[]"').lower().split())
    if plain in _INFINITE:
        return _INFINITE[plain]
    found = next(filter(None, (form.fullmatch(plain) for form in _FORMS)), None)
    if not found:
        return None
    parts = {name: part for name, part in found.groupdict().items() if part}
    if "name" in parts:
        months = [number for number, name in enumerate(_MONTHS, 1) if name.startswith(parts["name"])]
        if not months:
            return None
        parts["month"] = str(months[0])
    short_year = len(parts.get("year", "")) == 2
    if date_format and ("one" in parts or short_year or re.match("%Y.?%d", date_format)):
        raise ValueError(f'"{shorten(field)}" does not fit --date-format {date_format!r}')
    if "one" in parts:
        low, high = sorted((int(parts["one"]), int(parts["other"])))
        if not 1 <= low <= 12 or high > 31:
            return None
        if low != high <= 12:
            raise ValueError(_ask_for_a_format(field, "the day and the month could be either"))
        parts.update(month=str(low), day=str(high))
    if short_year:
        raise ValueError(_ask_for_a_format(field, "the year has two digits"))
    return _of_parts(parts)


def are_misplaced_as_text(fields: list[bytes]) -> bool:
    """Whether most of these are dates, and written so that their bytes do not have the order of time."""
    filled = [field.strip() for field in fields if re.search(rb"\d", field)]
    dates = [field for field in filled if len(field) < 60 and _is_date(field)]
    if len(dates) * 2 <= len(filled):
        return False
    offsets = {found[2] for found in map(_OFFSET.search, dates) if found}
    return len(offsets) > 1 or not all(_SORTS_AS_TEXT.fullmatch(_OFFSET.sub(rb"\1", each)) for each in dates)


def _is_date(field: bytes) -> bool:
    try:
        return not _VERSION.fullmatch(field) and read_date(field, None) is not None
    except ValueError:
        return True


def _ask_for_a_format(field: bytes, doubt: str) -> str:
    return (
        f'in "{shorten(field)}" {doubt}; say how to read it, as in '
        "--date-format '%m/%d/%Y %H:%M' or --date-format '%d.%m.%y'"
    )


def _of_parts(parts: Mapping[str, str]) -> int | None:
    def number(name: str, default: int = 0) -> int:
        return int(parts.get(name, default))

    hour = number("hour")
    if "half" in parts:
        if hour > 12:
            return None
        hour = hour % 12 + (12 if parts["half"] == "p" else 0)
    if (
        number("minute") > 59
        or number("second") > 60
        or (hour, number("minute"), number("second")) > (24, 0, 0)
    ):
        return None
    try:
        day = date(number("year", _NO_YEAR), number("month", 1), number("day", 1)).toordinal()
    except ValueError:
        return None
    east = (number("east") * 60 + number("more")) * (-1 if parts.get("sign") == "-" else 1)
    minutes = (day * 24 + hour - _ZONES[parts.get("zone", "z")]) * 60 + number("minute") - east
    return (minutes * 60 + number("second")) * 10**9 + int(parts.get("fraction", "")[:9].ljust(9, "0"))


def _of_datetime(moment: datetime) -> int:
    since = moment.replace(tzinfo=None) - datetime.min + timedelta(1) - (moment.utcoffset() or timedelta())
    return since // timedelta(microseconds=1) * 1000
