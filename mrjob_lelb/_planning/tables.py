"""Tables of counts as people have them: long or matrix form, from a script or a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from decimal import Decimal
from itertools import chain, islice
from typing import Iterator

from mrjob_lelb._core.ceilings import MAX_NODES
from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import escape, shorten

MAX_COUNT = 10**18
_HEADER_WITHIN = 50  # lines
_LONGEST_LINE = 16 << 20
_WIDEST_LONG_FORM = 12  # in a wider table, `key` and `count` are two of a matrix's words
_LONG_FORM = ("node", "key", "count")
_TOTALS = ("total", "totals", "sum", "grand total")
_BLANKS = " \t\r\n\v\f"
_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(\.[0-9]{0,30})?([eE][+-]?[0-9]{1,2})?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([., '_\u00a0\u202f][0-9]{3})+([.,][0-9]+)?")


def read_table(path: str, content: bytes) -> tuple[list[str], dict[bytes, dict[int, int]]]:
    """The nodes in their order of appearance, and the counts above 0 by key, then by node."""
    table = _Table(path, content)
    try:
        table.read()
    except csv.Error as error:
        raise table.fault(f"cannot read this row: {error}") from None
    if not table.nodes:
        raise LELBError(f"{path}: there are no counts below the header")
    return [escape(_raw(name)) for name in table.nodes], table.counts


class _Table:
    """Reads one table, and knows the line that it is at for its error messages."""

    def __init__(self, path: str, content: bytes) -> None:
        self.nodes: dict[str, int] = {}
        self.counts: dict[bytes, dict[int, int]] = {}
        self._path = path
        self._text = io.TextIOWrapper(io.BytesIO(content), "utf-8", "surrogateescape", newline="")
        self._line = 0

    def fault(self, cause: str) -> LELBError:
        return LELBError(f"{self._path}:{self._line}: {cause}")

    def read(self) -> None:
        rows = self._from_header()
        header = next(rows)
        names = _names(header)
        filled = [name for name in names if name]
        if filled[:5] == [*_LONG_FORM, "bytes", "reduced"]:
            raise self.fault("these are the columns of `sample`, but its preamble is missing or damaged")
        if set(_LONG_FORM) <= set(filled) and (len(filled) <= _WIDEST_LONG_FORM or filled[0] != "node"):
            self._read_long(header, rows)
        elif "node" not in filled or (len(filled) <= 4 and {"key", "count"} & set(filled)):
            raise self.fault("the header must name node, key and count, or else node and the keys")
        else:
            self._read_matrix(header, rows)

    def _lines(self) -> Iterator[str]:
        while line := self._text.readline(_LONGEST_LINE + 1):
            self._line += 1
            if len(line) > _LONGEST_LINE:
                raise self.fault(f"longer than the limit of {_LONGEST_LINE >> 20} MiB for a row of counts")
            yield line

    def _from_header(self) -> Iterator[list[str]]:
        """The header is the first line with a cell `node` and another, and it shows the separator."""
        lines = self._lines()
        above: list[str] = []
        for line in islice(lines, _HEADER_WITHIN):
            for separator in "\t,;":
                cells = [cell.strip(_BLANKS + '"') for cell in line.lower().split(separator)]
                if "node" in cells and sum(map(bool, cells)) > 1:
                    self._refuse_rows_above(above, separator)
                    # Words may begin with a quote, and scripts that write tabs do not quote them.
                    plain = separator == "\t" and '"node"' not in line.lower()
                    return csv.reader(
                        chain([line], lines),
                        delimiter=separator,
                        quoting=csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL,
                        skipinitialspace=True,
                        strict=True,
                    )
            above.append(line[:1000])
        raise LELBError(
            f"{self._path}: not a table of counts: no header in its first {_HEADER_WITHIN} lines. Expected "
            "node, key and count, or node and the keys, separated by tabs, commas or semicolons"
        )

    def _refuse_rows_above(self, above: list[str], separator: str) -> None:
        for number, line in enumerate(above, 1):
            cells = list(filter(None, _names(line.replace('"', "").split(separator))))
            if len(cells) > 2 and cells[-1].isdigit():
                raise LELBError(
                    f"{self._path}:{number}: a row of counts above the header on line {self._line}"
                )

    def _read_long(self, header: list[str], rows: Iterator[list[str]]) -> None:
        names = _names(header)
        if any(names.count(name) > 1 for name in _LONG_FORM):
            raise self.fault("the header names node, key or count twice")
        node_at, key_at, count_at = map(names.index, _LONG_FORM)
        unnamed = [column for column, name in enumerate(names) if not name]
        for row in rows:
            # Most rows are plain, and a large table has millions of them.
            plain = len(row) == len(header) and not unnamed and row[count_at].isdigit()
            if plain or self._holds_counts(row, names):
                key = row[key_at].strip(_BLANKS)
                if not key:
                    raise self.fault("the key is empty")
                self._add(self._node(row[node_at]), self._row_of(key), self._count(row[count_at], ""))

    def _read_matrix(self, header: list[str], rows: Iterator[list[str]]) -> None:
        names = _names(header)
        node_at = names.index("node")
        columns = [column for column, name in enumerate(names) if name and column != node_at]
        targets = [self._row_of(header[column].strip(_BLANKS)) for column in columns]
        header_line = self._line
        last_is_total = len(columns) > 2 and names[columns[-1]] in _TOTALS
        for row in rows:
            if self._holds_counts(row, names):
                node = self._node(row[node_at])
                counts = [self._count(row[column].strip() or "0", header[column]) for column in columns]
                last_is_total = last_is_total and 2 * counts[-1] == sum(counts)
                for target, count in zip(targets, counts):
                    self._add(node, target, count)
        if last_is_total and self.nodes:
            raise LELBError(f"{self._path}:{header_line}: the last column is a total, not a key; remove it")

    def _holds_counts(self, row: list[str], names: list[str]) -> bool:
        """Blank rows and repeats of the header do not. A row that does not fit the header is refused."""
        cells = _names(row)
        if not any(cells) or [cells[0].lstrip("\ufeff"), *cells[1:]] == names:
            return False
        width = max(column for column, name in enumerate(names) if name) + 1
        if len(row) < width:
            raise self.fault(f"only {len(row)} of the header's {width} cells")
        for column, cell in enumerate(cells):
            if cell and (column >= width or (not names[column] and any(names[:column]))):
                raise self.fault(f"{_quote(row[column])} is in column {column + 1}, which has no heading")
        return True

    def _node(self, cell: str) -> int:
        name = cell.strip(_BLANKS)
        if name not in self.nodes:
            if not name:
                raise self.fault("the node is empty")
            if name.lower().rstrip(":") in _TOTALS:
                raise self.fault(f"{_quote(name)} is a row of totals, not a node; remove it")
            if len(name) > 255 or "\n" in name:
                raise self.fault(f"{_quote(name)} is no node's name: it has a line break or over 255 letters")
            if len(self.nodes) == MAX_NODES:
                raise self.fault(f"more than the limit of {MAX_NODES:,} nodes")
            self.nodes[name] = len(self.nodes)
        return self.nodes[name]

    def _row_of(self, key: str) -> dict[int, int]:
        if "\n" in key:
            raise self.fault(f"the key {_quote(key)} has a line break; is a quote left open?")
        return self.counts.setdefault(_raw(key), {})

    @staticmethod
    def _add(node: int, row: dict[int, int], count: int) -> None:
        if count:
            row[node] = row.get(node, 0) + count

    def _count(self, cell: str, heading: str) -> int:
        if len(cell) < 16 and cell.isascii() and cell.isdigit():
            return int(cell)
        text = cell.strip()
        if _GROUPED.fullmatch(text):
            raise self.fault(
                f"the count {_quote(text)} may group thousands or have decimals; write digits only"
            )
        if not _NUMBER.fullmatch(text):
            column = f", or remove the column {_quote(heading)} if it is no key" if heading else ""
            raise self.fault(f"the count {_quote(text)} is not a number; write digits only{column}")
        count = Decimal(text)
        if count < 0:
            raise self.fault(f"the count {text} is negative")
        if count > MAX_COUNT or count != int(count):
            raise self.fault(f"the count {text} is not a whole number up to 1e18")
        return int(count)


def _names(cells: list[str]) -> list[str]:
    return [cell.strip(_BLANKS).lower() for cell in cells]


def _raw(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _quote(text: str) -> str:
    return f"'{shorten(_raw(text), 40)}'"
