"""In the driver: which columns of the input the tasks read, and with which names and types."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import pyarrow as pa

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.writing.fields import distinct_names
from mrjob_lelb._tables.apply.text_types import inferred_types, parse_type
from mrjob_lelb._tables.preparing import number_of, prepare


class Columns:
    """For an `ApplyKind`. `fields` are the numbers of all that are read: the function's, then the others."""

    def __init__(self, kind: Any, sources: Sequence[Source], files: Files) -> None:
        named = [*kind.key_fields, *kind.column_fields, *(key.field for key in kind.order)]
        self.prepared = prepare(kind, sources, files, named, only_fields=bool(kind.column_fields))
        table, numbers = self.prepared.table, dict(zip(named, self.prepared.fields))
        #: How the user named each field.
        self.asked: Mapping[int, int | str] = {number: name for name, number in numbers.items()}
        self.keys = list(dict.fromkeys(numbers[name] for name in kind.key_fields))
        own = [numbers[name] for name in kind.column_fields] or range(1, table.width + 1)
        given = list(dict.fromkeys([*(key for key in self.keys if key not in own), *own]))
        self.order = [(numbers[key.field], key.modifiers) for key in kind.order]
        self.fields = list(dict.fromkeys([*given, *(number for number, _ in self.order)]))
        self.width = len(given)
        self.declared = self._declared_types(kind.types)
        self.notes = list(self.prepared.notes)
        names = distinct_names(list(map(self._name_of, self.fields)))
        self.schema = pa.schema(zip(names, self._own_types() if table.schema else self._text_types(files)))

    def _name_of(self, number: int) -> str:
        """An empty file has no header to take the names from."""
        table, asked = self.prepared.table, self.asked.get(number)
        return asked if isinstance(asked, str) and not table.names else table.name_of(number)

    def _declared_types(self, types: Sequence[str]) -> dict[int, Any]:
        table, where = self.prepared.table, self.prepared.where
        if types and table.schema:
            raise UsageError(f"--types is for CSV and JSON, and {where} has types of its own")
        return {number_of(field, table, where): kind for field, kind in map(parse_type, types)}

    def _own_types(self) -> list[Any]:
        return [schemas.plain_type(self.prepared.arrow_field(number).type) for number in self.fields]

    def _text_types(self, files: Files) -> list[Any]:
        inferred = inferred_types(files, self.prepared.sources, self.prepared.table, self.fields)
        types = {number: self.declared.get(number, kind) for number, kind in zip(self.fields, inferred)}
        if blank := [self._name_of(number) for number, kind in types.items() if kind == pa.null()]:
            self.notes.append(
                f"the first rows have no value for {', '.join(blank)}: without --types, it is text"
            )
        return [pa.string() if kind == pa.null() else kind for kind in types.values()]
