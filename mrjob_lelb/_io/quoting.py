"""CSV's quoting: where a row ends, whether it is sound, and what its fields are.

A quote opens a field only at its start, or after spaces there. Any other quote in a bare field is text.

Between reading and writing a row is one line. A line break inside it is escaped as VT n, and a VT as VT v.
VT is rare, and follows LF among the bytes, so escaped rows sort as the rows themselves do.
"""

from __future__ import annotations

import csv
import re
import sys
from functools import lru_cache

# Where a line begins: at a row's start, inside quotes, or in a bare field after an escaped line break.
AT_ROW, IN_QUOTES, IN_FIELD = STATES = range(3)


def as_one_line(row: bytes) -> bytes:
    return row.replace(b"\v", b"\vv").replace(b"\n", b"\vn")


def restored(data: bytes) -> bytes:
    """Rows as their file had them."""
    return data.replace(b"\vn", b"\n").replace(b"\vv", b"\v") if b"\v" in data else data


class Quoting:
    """The grammar of one dialect. `escape` is empty where the user named none, and `"` means the same."""

    def __init__(self, separator: bytes, escape: bytes) -> None:
        self.separator = separator
        self.escape = b"" if escape == b'"' else escape
        self._escape_was_named = bool(escape)
        sep, esc = re.escape(separator), re.escape(self.escape)
        pad = b"" if separator == b" " else b" *"
        or_escaped = b"|%b." % esc if esc else b""
        body = rb'[^"%b]*(?:(?:""%b)[^"%b]*)*' % (esc, or_escaped, esc)
        bare = rb"[^%b\n%b]*" % (sep, esc)
        if esc:
            bare += b"(?:%b.%b)*" % (esc, bare)
        quoted = b'%b"%b"(?!")' % (pad, body)
        unquoted = b'(?!%b")%b' % (pad, bare)

        def row_of(field: bytes) -> re.Pattern[bytes]:
            return re.compile(rb"(?s)(?:(?:%b)%b)*(?:%b)\r?\n" % (field, sep, field))

        any_field = b"%b%b|%b" % (quoted, bare, unquoted)
        #: One row with its line end, however badly it is quoted.
        self.row = row_of(any_field)
        self._readable_row = row_of(b"%b%b|%b" % (quoted, pad, unquoted))
        self._tidy_row = row_of(b"%b%b|%b" % (quoted, pad, bare.replace(b"[^", b'[^"')))
        self._open_quotes = re.compile(rb'(?s)(?:(?:%b)%b)*%b"%b\Z' % (any_field, sep, pad, body))
        self._simple = re.compile(
            rb'(?:[^"%b]*(?<![^%b\n])"[^"\n%b]*(?:""[^"\n%b]*)*"(?=[%b\n]|\r\n))*[^"%b]*'
            % (esc, sep, esc, esc, sep, esc)
        )
        self._field = re.compile(
            rb'(?s)%b"(%b)"%b(?:%b|\r?\n)|(%b)(%b|\n)' % (pad, body, pad, sep, bare, sep)
        )
        self._in_quotes = re.compile(rb'"(")|%b([%b"%b\r\n])' % (esc or b"(?!)", sep, esc))
        self._in_bare = re.compile(rb'%b([%b"%b\r\n])|\r\Z' % (esc or b"(?!)", sep, esc))
        self._padded = re.compile(rb'(?<![^%b\n]) +"|" +(?![^%b\r\n])' % (sep, sep))
        self._backslash = re.compile(rb"\\[%b\r\n]" % sep)
        self._needs_quotes = re.compile(rb'[%b"\r\n%b]' % (sep, esc))

    def is_all_simple(self, data: bytes) -> bool:
        """A yes is that of `simple_until` for all these lines, many times sooner, where Arrow is loaded."""
        if "pyarrow.compute" not in sys.modules or (self.escape and self.escape in data):
            return False
        import pyarrow as pa
        import pyarrow.compute as pc

        sep = f"\\x{self.separator[0]:02x}"
        lines = rf'^(?:"(?:[^"\n]|"")*"(?:{sep}|\r?\n)|[^"{sep}\n]*[{sep}\n])*$'
        return bool(pc.match_substring_regex(pa.array([data], pa.binary()), lines)[0].as_py())

    def simple_until(self, data: bytes, start: int, end: int) -> int:
        """How far all quotes surround a field on one line, with no escape. Most files have only those."""
        found = self._simple.match(data, start, end)
        return found.end() if found else start

    def state_after(self, line: bytes, state: int) -> int:
        """Where the next line begins, if this one, which has its LF, begins in `state`."""
        text = {AT_ROW: b"", IN_QUOTES: b'"', IN_FIELD: self.escape * 2}[state] + line
        if self.row.match(text):
            return AT_ROW
        return IN_QUOTES if self._open_quotes.match(text) else IN_FIELD

    def fault(self, row: bytes, width: int) -> str | None:
        """Why a row, which has its LF, cannot be trusted. `width` is the header's, or 0."""
        if self._is_torn_by_backslash(row, width):
            return BACKSLASH_ADVICE
        if self._tidy_row.fullmatch(row):
            return None
        if self.seems_escaped(row):
            return BACKSLASH_ADVICE
        if not self._readable_row.fullmatch(row):
            return "text follows a closing quote; a quote inside a field must be doubled" + SKIP_ADVICE
        if width and len(self.fields(as_one_line(row[:-1]))) > width:
            return "the row has a quote inside a field, and more fields than the header" + SKIP_ADVICE
        return None

    def next_backslash(self, data: bytes, start: int) -> int:
        """Where one stands before a separator or a line's end, as MySQL escapes them. Else the length."""
        first = -1 if self._escape_was_named else data.find(b"\\", start)
        found = self._backslash.search(data, first) if first >= 0 else None
        return found.start() if found else len(data)

    def _is_torn_by_backslash(self, row: bytes, width: int) -> bool:
        if not width or self.next_backslash(row, 0) == len(row):
            return False
        fields = self.fields(as_one_line(row[:-1]))
        if len(fields) > width:
            return any(field.endswith(b"\\") for field in fields[:-1])
        return len(fields) < width and row.rstrip(b"\r\n").endswith(b"\\")

    def seems_escaped(self, row: bytes) -> bool:
        return not self._escape_was_named and b'\\"' in row

    def is_standard(self, data: bytes) -> bool:
        """Whether any CSV library would read these rows as we do."""
        if self.escape and self.escape in data:
            return False
        return not ((b' "' in data or b'" ' in data) and self.separator != b" " and self._padded.search(data))

    def fields(self, line: bytes, most: int = -1) -> list[bytes]:
        """The values of a row that travels as `line`. Those after the first `most` may stay unsplit."""
        if b'"' not in line and not (self.escape and self.escape in line):
            return restored(line[:-1] if line.endswith(b"\r") else line).split(self.separator, most)
        row = restored(line)
        if self.is_standard(row):
            try:  # Latin-1 maps bytes to characters one to one
                texts = next(csv.reader([row.decode("latin-1")], delimiter=self.separator.decode("latin-1")))
                return [text.encode("latin-1") for text in texts]
            except csv.Error:  # a lone CR, a NUL, or a field over the module's global limit
                pass
        return [
            self._in_quotes.sub(rb"\1\2", quoted) or self._bare_value(bare, last=end == b"\n")
            for quoted, bare, end in self._field.findall(row + b"\n")
        ]

    def written(self, field: bytes) -> bytes:
        """A value as it stands in a row that travels."""
        if self._needs_quotes.search(field):
            if self.escape:
                field = field.replace(self.escape, self.escape * 2)
            field = b'"%b"' % field.replace(b'"', (self.escape or b'"') + b'"')
        return as_one_line(field)

    def _bare_value(self, bare: bytes, last: bool) -> bytes:
        return self._in_bare.sub(lambda found: found[1] or (b"" if last else b"\r"), bare)


SKIP_ADVICE = "; mend the row, or skip such rows with --max-bad-records N"
BACKSLASH_ADVICE = (
    "the row seems to use backslashes as escapes; say --escape-char '\\', or else --escape-char '\"'"
)


@lru_cache(maxsize=16)
def quoting_of(separator: bytes, escape: bytes) -> Quoting:
    return Quoting(separator, escape)
