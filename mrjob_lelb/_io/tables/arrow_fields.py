"""From a batch of lines to Arrow columns. Python reads the rows that C and Arrow would read differently."""

from __future__ import annotations

import codecs
from array import array
from typing import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mrjob_lelb._io.arrow import arrays
from mrjob_lelb._io.arrow.arrays import Array, binary_array, unchunked
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.tables.fields import Fields


class ArrowFields(Fields):
    """Reads the wanted fields of one table."""

    def __init__(self, table: Table, wanted: Sequence[int], null: bytes = b"") -> None:
        super().__init__(table, wanted, null)
        self._rising = array("I", sorted(set(wanted)))
        self._batches_to_split = 0  # after rows of several widths, more of them are likely
        #: How many fields every row of the last batch had. 0 if they differ, or if that is not known.
        self.common_width = 0

    def columns(self, data: bytes) -> list[Array]:
        """As `texts`, in binary arrays."""
        self.common_width = 0
        if data and self.wanted and not self.table.is_json:
            plain = self.splits_plainly(data)
            if plain and arrays.native and len(self.table.separator) == 1:
                return self._split_in_c(data)
            self._batches_to_split -= 1
            parsed = None if plain and self._batches_to_split >= 0 else self._parsed(data)
            if parsed is not None:
                return parsed
            if plain:
                return self._split(data)
        return [pa.array(texts, pa.binary()) for texts in self.texts(data)]

    def _split_in_c(self, data: bytes) -> list[Array]:
        found, fewest, most = arrays.native.fields(data, self.table.separator[0], self._rising)
        self.note_width(most)
        self.common_width = most if fewest == most else 0
        by_number = dict(zip(self._rising, found))
        return [binary_array(*by_number[number]) for number in self.wanted]

    def _parsed(self, data: bytes) -> list[Array] | None:
        """By Arrow's CSV reader, which needs rows of one width."""
        table = self.table
        if len(table.separator) > 1 or not 0 < table.separator[0] < 128 or data.startswith(codecs.BOM_UTF8):
            return None
        if table.quoted and not table.quoting.is_standard(data if b'"' in data or table.escape else b""):
            return None
        width = len(table.fields(data[: data.index(b"\n")]))
        if width < self.last:
            return None
        names = [str(number) for number in range(1, width + 1)]
        wanted = [str(number) for number in set(self.wanted)]
        text = table.restored(data)
        try:
            read = pyarrow.csv.read_csv(
                pa.BufferReader(text),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=table.separator.decode(),
                    quote_char='"' if table.quoted and b'"' in data else False,
                    newlines_in_values=text is not data,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=wanted, column_types=dict.fromkeys(wanted, pa.binary())
                ),
            )
        except pa.ArrowInvalid:
            self._batches_to_split = 8
            return None
        if b"\r" in data and read.num_rows != data.count(b"\n"):  # to Arrow, a lone CR ends a row
            return None
        self.note_width(width)
        self.common_width = width
        return [unchunked(read[str(number)]) for number in self.wanted]

    def _split(self, data: bytes) -> list[Array]:
        text = pa.array([data.replace(b"\r\n", b"\n") if b"\r" in data else data], pa.binary())
        lines = pc.split_pattern(text, b"\n").values[:-1]
        rows = pc.split_pattern(lines, self.table.separator)
        self.note_width(pc.max(pc.list_value_length(rows)).as_py())
        starts, ends = rows.offsets[:-1], rows.offsets[1:]
        places = [pc.add(starts, number - 1) for number in self.wanted]
        return [rows.values.take(pc.if_else(pc.less(at, ends), at, None)).fill_null(b"") for at in places]
