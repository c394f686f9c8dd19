"""`sort` in the driver: its options, and the columns that its keys name."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Iterator, Sequence

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.flags import option, switch
from mrjob_lelb._core.keytext import escape
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._io.formats import JSON_LINES, format_of
from mrjob_lelb._io.writing.rows import JSON_ROWS, Layout
from mrjob_lelb._kind import Findings, Setup, Work
from mrjob_lelb._tables.options import TableKind
from mrjob_lelb._tables.sort.keys import Key, parse_key

if TYPE_CHECKING:
    from mrjob_lelb._io.files import Files
    from mrjob_lelb._io.splits import Source
    from mrjob_lelb._io.tables import Table
    from mrjob_lelb._tables.preparing import Prepared

_OF_LINES = "mrjob_lelb._text.sort.kernel:SortKernel"
_OF_BATCHES = "mrjob_lelb._tables.sort.kernel:TypedSortKernel"
_SAMPLE = ["sample"]


@dataclass
class SortKind(TableKind):
    """Sort lines, or the rows of a table. With no keys, as LC_ALL=C sort does."""

    name = "sort"
    definition = "mrjob_lelb.jobs.mergesort:MergeSort"
    examples = (
        "sort flights.csv --csv --header -k dep_delay:nr --limit 10",
        "sort events.jsonl -k user.id -k time:dr --output-file sorted.jsonl.gz",
        "sort logs/ -t ' ' -k 1 --unique -o visitors",
    )

    keys: Sequence[str] = option(
        (),
        str,
        "FIELD[:n|d|v|i][r]",
        "A number from 1, or a name. n: numbers; d: dates; v: natural order; i: any case; r: reversed.",
        short="-k",
        long="--key",
        repeats=True,
        also_for=_SAMPLE,
    )
    numeric: bool = switch("Keys without modifiers are numbers.", short="-n", also_for=_SAMPLE)
    reverse: bool = switch("Reverse keys without modifiers.", also_for=_SAMPLE)
    unique: bool = switch("Keep only the first row of each key.", also_for=_SAMPLE)
    date_format: str | None = option(
        None, str, "FORMAT", "How :d keys are written, such as %d/%m/%Y.", also_for=_SAMPLE
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._asked = [parse_key(key) for key in self.keys or ["1"] * self.numeric]
        if self.date_format is not None:
            self._check_date_format(self.date_format)

    @property
    def fields(self) -> list[int | str]:
        """Of the keys, as they were given."""
        return [key.field for key in self._asked]

    def key_definition(self, table: Table | None = None, numbers: Sequence[int] = ()) -> dict[str, Any]:
        """`numbers` are those of the keys' fields. What version 1 lacked is there only where it is used.

        `--unique` is no part of it: rows then follow their key without its ties, which suits any plan.
        """
        table = table or self.plain_table()
        numbers = numbers or [each if isinstance(each, int) else 1 for each in self.fields]
        newer: dict[str, Any] = {"date_format": self.date_format, "escape": escape(table.escape)}
        if table.is_json:
            newer["json_paths"] = [table.name_of(number) for number in numbers]
            numbers = range(1, len(numbers) + 1)
        else:
            newer["paths"] = list(table.paths)
        return {
            "job": self.name,
            "separator": escape(table.separator),
            "csv": table.quoted,
            "keys": [self._key(number, key.modifiers).to_json() for number, key in zip(numbers, self._asked)],
            "reverse": self.reverse and not self._asked,
            "decimal_mark": self.decimal_mark,
            **{name: value for name, value in newer.items() if value},
        }

    def prepare(self, sources: Sequence[Source], setup: Setup) -> Work:
        return self.work_on(sources, setup.files)

    def work_on(self, sources: Sequence[Source], files: Files) -> Work:
        traits = Traits(ordered=True, shrinks=self.unique)
        if not self._reads_a_table(sources):
            are_json = bool(sources) and all(source.format == JSON_LINES for source in sources)
            layout = Layout(JSON_ROWS) if are_json else Layout(verbatim=True)
            return Work(
                self.key_definition(), _OF_LINES, sources, traits, {"unique": self.unique}, layout=layout
            )
        from mrjob_lelb._tables.preparing import prepare
        from mrjob_lelb._tables.rows import BLOCK_BYTES

        prepared = prepare(self, sources, files, self.fields)
        table = prepared.table
        return _Sorting(
            self.key_definition(table, prepared.fields),
            _OF_BATCHES if table.schema else _OF_LINES,
            prepared.sources,
            traits,
            {"unique": self.unique, "table": table.to_json(), "in_batches": bool(table.schema)},
            header=table.header,
            layout=_layout_of(table),
            block_bytes=BLOCK_BYTES if table.schema else 0,
            notes=[*prepared.notes, *self._numbers_as_text(prepared)],
            prepared=prepared,
            names=self.fields,
        )

    def _reads_a_table(self, sources: Sequence[Source]) -> bool:
        has_fields = self._asked or self.header or self.csv or self.skip or self.separator is not None
        return bool(has_fields) or any(
            source.reading.jsonl or source.partition or format_of(source).in_batches for source in sources
        )

    def _numbers_as_text(self, prepared: Prepared) -> Iterator[str]:
        """A key means the same in every format, which may surprise where the file knows better."""
        for number, asked in zip(prepared.fields, self._asked if prepared.table.schema else ()):
            from mrjob_lelb._io.arrow.schemas import is_number

            if (
                is_number(prepared.arrow_field(number).type)
                and self._key(number, asked.modifiers).is_plain_text
            ):
                yield f"key {asked.field} holds numbers, and was sorted as text; say -k {asked.field}:n"

    def _key(self, number: int, modifiers: str) -> Key:
        modifiers = modifiers or "n" * self.numeric + "r" * self.reverse
        return Key(number, "n" in modifiers, "r" in modifiers, "".join(sorted(set(modifiers) & set("div"))))

    def _check_date_format(self, date_format: str) -> None:
        if not any("d" in key.modifiers for key in self._asked):
            raise UsageError("--date-format needs a key with :d, as in -k 1:d")
        try:
            datetime.strptime(datetime(2000, 1, 2).astimezone().strftime(date_format), date_format)
        except Exception as error:  # strptime raises re.error too
            raise UsageError(f"--date-format {date_format!r}: {error}") from None
        if "%" not in date_format:
            raise UsageError(f"--date-format {date_format!r}: use the codes of strptime, as in '%d/%m/%Y'")


@dataclass
class _Sorting(Work):
    """A sort of a table, whose rows must turn out to have the keys."""

    prepared: Prepared = field(default=None)  # type: ignore[assignment]
    names: Sequence[int | str] = ()

    def verify(self, findings: Findings) -> list[str]:
        from mrjob_lelb._tables.sort.checks import notes_on

        return list(notes_on(findings, [Key(*key) for key in self.key["keys"]], self.names, self.prepared))


def _layout_of(table: Table) -> Layout:
    if table.schema:
        from mrjob_lelb._io.arrow.schemas import loaded
        from mrjob_lelb._io.writing.typed import typed_layout

        return typed_layout(loaded(table.schema))
    from mrjob_lelb._io.writing.fields import layout_of

    return layout_of(table)._replace(verbatim=not (table.quoted or table.is_json))
