"""Rows whose fields are texts, as in CSV."""

from __future__ import annotations

import re
from abc import abstractmethod
from json.encoder import encode_basestring  # type: ignore[attr-defined,unused-ignore]
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence

from mrjob_lelb._core.errors import DataError
from mrjob_lelb._core.keytext import shorten
from mrjob_lelb._io.quoting import AT_ROW, as_one_line
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.tagged import JSON_NUMBER
from mrjob_lelb._io.writing.rows import JSON_ROWS, Layout, Rows, delimited

_ARROW_TYPES = {"text": "string", "integer": "int64", "number": "double"}
_PYTHON_TYPES: dict[str, Callable[[str], Any]] = {
    "text": str,
    "integer": int,
    "number": lambda text: float(text.replace(",", ".")),
}
_JSON_NUMBER = re.compile(JSON_NUMBER)
_AS_WRITTEN = {"integer": re.compile("0|-?[1-9][0-9]*"), "number": _JSON_NUMBER}


class FieldRows(Rows):
    """A column's type is "text", "integer" or "number". An empty field of the last two is null.

    A "number" has no thousands separator, so a comma in it is its decimal mark.

    A short row gets empty fields. A long one is refused, since readers would drop or shift its fields.
    """

    #: One byte that parts the fields of every line that has no quote or CR, if there is such a byte.
    separator: bytes | None = None

    def __init__(self, names: Sequence[str] | None, types: Sequence[str] = ()) -> None:
        self.names = None if names is None else distinct_names(names)
        self.named = names is not None
        self.types = types

    @abstractmethod
    def split(self, data: bytes) -> Iterable[list[str]]:
        """The fields that each row really has."""

    def fields(self, data: bytes) -> Iterator[Sequence[str]]:
        if self.names is None:
            yield from self.split(data)
            return
        width = len(self.names)
        for fields in self.split(data):
            if len(fields) != width:
                if any(fields[width:]):
                    row = shorten(" | ".join(fields).encode(errors="surrogateescape"), 100)
                    raise DataError(f"a row has {len(fields)} fields, and the header only {width}: {row}")
                fields = (fields + [""] * width)[:width]
            yield fields

    def values(self, data: bytes) -> Iterable[tuple[Any, ...]]:
        readers = [_PYTHON_TYPES[kind] for kind in self._column_types()]
        for fields in self.fields(data):
            yield tuple(read(text) if text or read is str else None for read, text in zip(readers, fields))

    def delimited(self, data: bytes, separator: str) -> bytes:
        new = separator.encode()
        if self._is_regular(data) and (new == self.separator or new not in data):
            return data.replace(self.separator or new, new)
        return delimited(self.fields(data), separator)

    def json_lines(self, data: bytes) -> bytes:
        check_utf8(data, "JSON")
        if self.names is None:
            lines = [
                json_template(_numbered(len(row))) % tuple(map(encode_basestring, row))
                for row in self.split(data)
            ]
            return "".join(lines).encode()
        spelled = [
            map(encode_basestring if kind == "text" else json_number, column)
            for kind, column in zip(self._column_types(), self._columns(data))
        ]
        return "".join(map(json_template(self.names).__mod__, zip(*spelled))).encode()

    def table(self, data: bytes) -> Any:
        import pyarrow as pa

        check_utf8(data, "Parquet")
        schema = pa.schema(zip(self.names or (), [_ARROW_TYPES[kind] for kind in self._column_types()]))
        if not data:
            return schema.empty_table()
        has_bom = data.startswith(b"\xef\xbb\xbf")  # Arrow would drop that
        may_have_decimal_commas = "number" in self.types and self.separator != b"," and b"," in data
        try:
            if self._is_regular(data) and not (has_bom or may_have_decimal_commas):
                return self._parsed_by_arrow(data, schema)
            columns = [
                pa.array(texts if kind == "text" else [text or None for text in texts], pa.string())
                for kind, texts in zip(self._column_types(), self._columns(data))
            ]
            return pa.table(columns, names=schema.names).cast(schema)
        except pa.ArrowInvalid as error:
            raise DataError(f"a value does not fit its Parquet column: {error}") from None

    def survey(self, slices: Iterable[bytes]) -> None:
        if self.names is None:
            self.names = _numbered(max((len(row) for data in slices for row in self.split(data)), default=1))
            return
        for data in slices:  # a tentative number that is none makes its column text
            self.types = [
                kind
                if kind == "text" or all(map(_AS_WRITTEN[kind].fullmatch, filter(None, texts)))
                else "text"
                for kind, texts in zip(self.types, zip(*self.fields(data)))
            ]

    def surveyed(self) -> Any:
        return self.names, self.types

    def take_surveys(self, surveys: Sequence[Any]) -> None:
        ((self.names, self.types),) = surveys

    def _columns(self, data: bytes) -> list[Sequence[str]]:
        """The texts of each column, with numbers as JSON and Arrow read them."""
        return [
            [text.replace(",", ".") for text in texts] if kind == "number" else texts
            for kind, texts in zip(self._column_types(), zip(*self.fields(data)))
        ]

    def _column_types(self) -> Sequence[str]:
        return self.types or ["text"] * len(self.names or ())

    def _is_regular(self, data: bytes) -> bool:
        """Whether every line has all its fields, and nothing that needs quotes."""
        if self.separator is None or self.names is None or len(self.names) < 2:
            return False
        telling = self.separator + b'"\v\r\n'  # a VT may stand for a line break
        skeleton = data.translate(None, bytes(set(range(256)).difference(telling)))
        row = self.separator * (len(self.names) - 1) + b"\n"
        return skeleton == row * (len(skeleton) // len(row))

    def _parsed_by_arrow(self, data: bytes, schema: Any) -> Any:
        import pyarrow as pa
        from pyarrow import csv

        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=schema.names),
            csv.ParseOptions(delimiter=(self.separator or b"").decode("latin-1"), quote_char=False),
            csv.ConvertOptions(column_types=schema, null_values=[""], check_utf8=False),
        )


class PlainLines(FieldRows):
    """Each line is one field."""

    def __init__(self) -> None:
        super().__init__(["line"])

    def split(self, data: bytes) -> Iterable[list[str]]:
        return ([line] for line in lines_in(data.replace(b"\r\n", b"\n")))


class TabSeparated(FieldRows):
    """Fields with no quoting, of which only the first may hold a tab."""

    separator = b"\t"
    standalone_format = "tsv"

    def split(self, data: bytes) -> Iterable[list[str]]:
        tabs = len(self.names or ()) - 1
        return (line.rsplit("\t", tabs) for line in lines_in(data))


class TableRows(FieldRows):
    """Text or CSV, in any dialect."""

    def __init__(self, table: Mapping[str, Any], types: Sequence[str] = (), tentative: bool = False) -> None:
        self.has_tentative_types = tentative
        self._table = Table.from_json(table)
        super().__init__(self._table.names or None, types)
        separator = self._table.separator
        self.standalone_format = "tsv" if separator == b"\t" else "csv"
        if len(separator) == 1 and 0 < separator[0] < 128 and not self._table.escape:
            self.separator = separator

    def own_text(self, data: bytes) -> bytes:
        return self._table.restored(data)

    def lines_of(self, slices: Iterable[bytes]) -> Iterator[bytes]:
        if not self._table.quoted:
            yield from slices
            return
        quoting, state = self._table.quoting, AT_ROW
        row: list[bytes] = []
        for data in slices:
            if not row and not any(mark in data for mark in (b'"', b"\v", self._table.escape or b'"')):
                yield data
                continue
            lines = []
            for line in data.split(b"\n")[:-1]:
                row.append(line)
                state = quoting.state_after(line + b"\n", state)
                if state == AT_ROW:
                    lines.append(as_one_line(b"\n".join(row)) + b"\n")
                    row.clear()
            yield b"".join(lines)

    def split(self, data: bytes) -> Iterable[list[str]]:
        for line in data.split(b"\n")[:-1]:
            yield [field.decode(errors="surrogateescape") for field in self._table.fields(line)]


def layout_of(table: Table, types: Sequence[str] = (), tentative: bool = False) -> Layout:
    """For lines that are written as `table`'s are, and have its columns."""
    if table.is_json:
        return Layout(JSON_ROWS)
    return Layout(f"{__name__}:TableRows", {"table": table.to_json(), "types": types, "tentative": tentative})


def lines_in(data: bytes) -> list[str]:
    return data.decode(errors="surrogateescape").split("\n")[:-1]


def check_utf8(data: bytes, format: str) -> None:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = data[data.rfind(b"\n", 0, error.start) + 1 : data.find(b"\n", error.start)]
        raise DataError(
            f"{format} holds only Unicode, and a row is not UTF-8: {shorten(line)}; "
            "name the input's encoding with --encoding"
        ) from None


def distinct_names(names: Sequence[str]) -> list[str]:
    """Readers need a name for each column, and some ignore its case. So `a,A,` becomes `a,A_2,column3`."""
    distinct: dict[str, str] = {}
    given = {name.casefold() for name in names}
    for number, name in enumerate(names, 1):
        chosen, tries = name or f"column{number}", 1
        while chosen.casefold() in distinct or (chosen != name and chosen.casefold() in given):
            tries += 1
            chosen = f"{name or f'column{number}'}_{tries}"
        distinct[chosen.casefold()] = chosen
    return list(distinct.values())


def _numbered(width: int) -> list[str]:
    return [f"column{number}" for number in range(1, width + 1)]


def json_template(names: Sequence[str]) -> str:
    return "{" + ",".join(encode_basestring(name).replace("%", "%%") + ":%s" for name in names) + "}\n"


def json_number(text: str) -> str:
    """Every digit is kept. JSON has no infinity, so that becomes a string."""
    if not text:
        return "null"
    return text if _JSON_NUMBER.fullmatch(text) else encode_basestring(text)
