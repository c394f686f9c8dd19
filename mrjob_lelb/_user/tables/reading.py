"""`run` on a table, in the driver: the options, and sources that give the mapper each row as a dict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from mrjob_lelb._core.errors import LELBError, UsageError
from mrjob_lelb._core.flags import flags_of, option, switch
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.formats import JSON_LINES
from mrjob_lelb._io.splits import Source

_SAMPLE = ["sample"]


@dataclass(frozen=True)
class TableInput:
    """With any of these, the mapper gets None and a dict."""

    csv: bool = switch("Give the mapper each row of CSV as a dict.", also_for=_SAMPLE)
    header: bool = switch("Each file starts with the names of its columns.", also_for=_SAMPLE)
    separator: str | None = option(
        None, str, "SEP", "Default: a tab, or a comma under --csv.", short="-t", also_for=_SAMPLE
    )
    skip: int | None = option(
        None, int, "N", "Leave out the first N lines of each file.", least=0, also_for=_SAMPLE
    )
    columns: str | Sequence[str] | None = option(
        None, str, "A,B", "Give the mapper only these columns.", also_for=_SAMPLE
    )

    @property
    def given(self) -> list[str]:
        """The flags."""
        return [flag.long for flag in TABLE_FLAGS if flag.as_args(getattr(self, flag.name))]

    def prepared(self, sources: Sequence[Source], files: Files) -> tuple[Sequence[Source], list[str]]:
        """The sources as tasks read them, and the notes for the summary."""
        from mrjob_lelb._io.formats.rectangular import as_records
        from mrjob_lelb._io.writing.fields import distinct_names
        from mrjob_lelb._tables.options import TableOptions, parse_field
        from mrjob_lelb._tables.preparing import prepare

        names = (
            self.columns.split(",") if isinstance(self.columns, str) else list(map(str, self.columns or ()))
        )
        if self.columns is not None and not (names and all(names)):
            raise UsageError("--columns: give names or numbers, such as a,b")
        if self.given == ["--columns"] and all(source.format == JSON_LINES for source in sources):
            return [s.read_with(jsonl=True)._replace(settings={"columns": names}) for s in sources], []
        options = TableOptions(separator=self.separator, header=self.header, csv=self.csv, skip=self.skip)
        fields = [parse_field(name, "--columns") for name in names]
        found = prepare(options, sources, files, fields, only_fields=bool(fields))
        table = found.table
        if table.is_json:
            raise UsageError(f"{self.given[0]} is for separated text, and {found.where} is JSON lines")
        for field, number in zip(fields, found.fields):
            if number > table.width > 0:
                raise LELBError(f"{found.where}: it has no column {field}")
        if table.typed:
            return found.sources, list(found.notes)
        all_names = distinct_names([table.name_of(number + 1) for number in range(table.width)])
        places = [number - 1 for number in found.fields if table.width] or range(table.width)
        columns = {all_names[place]: place for place in places}
        return [as_records(each, table, columns) for each in found.sources], [*found.notes]


TABLE_FLAGS = flags_of(TableInput)
