"""One `apply`, prepared for its input: the columns to read, and what the driver does after the tasks."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Iterable, Iterator, Sequence

import pyarrow as pa

from mrjob_lelb._core.errors import UsageError
from mrjob_lelb._core.options import Options
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._engine.runs import SortedRuns
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.schemas import Schema
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.tables import Table
from mrjob_lelb._io.writing.fields import distinct_names
from mrjob_lelb._io.writing.rows import Layout, Piece
from mrjob_lelb._kind import Alert, Findings, Setup, Work
from mrjob_lelb._report.numbers import counted, size
from mrjob_lelb._tables.apply import results
from mrjob_lelb._tables.apply.settings import ADVICE_FOR_LARGE_GROUPS, Settings
from mrjob_lelb._tables.apply.text_types import inferred_types, parse_type
from mrjob_lelb._tables.preparing import Prepared, number_of, prepare
from mrjob_lelb._tables.ranking import merged_by_rank

_PUSHDOWN_OBSTACLE = "the function may return any number of rows"


def work_of(kind: Any, kernel: str, sources: Sequence[Source], setup: Setup) -> Work:
    """For an `ApplyKind`."""
    columns, files = kind.column_fields, setup.files
    named = [*kind.key_fields, *columns, *(key.field for key in kind.order)]
    prepared = prepare(kind, sources, files, named, only_fields=bool(columns))
    table, keys = prepared.table, list(dict.fromkeys(prepared.fields[: len(kind.keys)]))
    listed = prepared.fields[len(kind.keys) : len(kind.keys) + len(columns)]
    ordering = prepared.fields[len(kind.keys) + len(columns) :]
    own = listed or range(1, table.width + 1)
    given = list(dict.fromkeys([*(key for key in keys if key not in own), *own]))
    fields = list(dict.fromkeys([*given, *ordering]))
    declared = _declared_types(kind, prepared)
    read = _schema_of(prepared, named, fields, declared, files)
    blank = [] if table.schema else [field.name for field in read if field.type == pa.null()]
    read = pa.schema([field.with_type(pa.string()) if field.name in blank else field for field in read])
    notes = [f"the first rows have no value for {', '.join(blank)}: without --types, that is text"] * bool(
        blank
    )
    settings = Settings(
        table.to_json(),
        fields,
        schemas.serialised(read),
        len(given),
        list(map(fields.index, keys)),
        [(fields.index(number), key.modifiers) for number, key in zip(ordering, kind.order)],
        [place for place, number in enumerate(fields) if number in declared],
        not (columns or table.schema),
        kind.frames,
        "",
        kind.script,
        setup.runner.script_in_tasks()[0],
        os.getcwd(),
    )
    of_keys = pa.schema([read.field(place) for place in settings.keys])
    if kind.schema is not None:
        lacking = [field for field in of_keys if field.name not in kind.schema.names]
        settings = settings._replace(schema=schemas.serialised(pa.schema([*lacking, *kind.schema])))
    work = _Applying(
        {"job": kind.name, "keys": [table.name_of(number) for number in keys]},
        kernel,
        prepared.sources,
        Traits(shrinks=False, users_code=True, whole_keys=True),
        settings._asdict(),
        pushdown_obstacle=_PUSHDOWN_OBSTACLE,
        notes=[*_notes_on_tasks(kind, setup.options), *prepared.notes, *notes],
        prepared=prepared,
        asked=dict(zip(prepared.fields, named)),
    )
    work.set_columns(schemas.loaded(settings.schema) if settings.schema else of_keys, not settings.schema)
    return work


def _notes_on_tasks(kind: Any, options: Options) -> Iterator[str]:
    if kind.script and not (kind.script.path or options.in_process):
        yield "the function cannot be pickled, so tasks start as copies of this process"
    if options.runner in ("hadoop", "spark") and not options.requirements:
        needs = " and ".join(dict.fromkeys(["pyarrow", "pyarrow" if kind.frames == "arrow" else kind.frames]))
        yield Alert(f"to apply a function, the Python on every worker needs {needs}")


def _large_groups(findings: Findings) -> Iterator[Alert]:
    if large := sorted({tuple(group) for group in findings.listed("large_groups")}, reverse=True):
        (group_bytes, name), others = large[0], len(large) - 1
        yield Alert(
            f"the group {name} takes {size(group_bytes)}, which outgrows a task's share of --memory"
            f"{f', as do {others:,} more' * bool(others)}; {ADVICE_FOR_LARGE_GROUPS}"
        )


def _declared_types(kind: Any, prepared: Prepared) -> dict[int, Any]:
    if kind.types and prepared.table.schema:
        raise UsageError(f"--types is for CSV and JSON, and {prepared.where} has types of its own")
    parsed = map(parse_type, kind.types)
    return {number_of(field, prepared.table, prepared.where): own for field, own in parsed}


def _schema_of(
    prepared: Prepared,
    named: Sequence[int | str],
    fields: Sequence[int],
    declared: dict[int, Any],
    files: Files,
) -> Schema:
    table = prepared.table
    if table.schema:
        types = [schemas.plain_type(prepared.arrow_field(number).type) for number in fields]
    else:
        inferred = inferred_types(files, prepared.sources, table, fields)
        types = [declared.get(number, own) for number, own in zip(fields, inferred)]
    # An empty file has no header to take the names from.
    asked = {number: name for number, name in zip(prepared.fields, named) if isinstance(name, str)}
    names = [table.name_of(n) if table.names else asked.get(n, table.name_of(n)) for n in fields]
    return pa.schema(zip(distinct_names(names), types))


@dataclass
class _Applying(Work):
    """The result's columns are known once all groups have run."""

    merges = has_late_columns = True

    prepared: Any = None
    asked: Any = None  # how the user named each field

    def set_columns(self, schema: Schema, has_only_keys: bool = False) -> None:
        table: Table = self.prepared.table
        self._schema = schema
        self.layout = results.layout_of(schema, table, has_only_keys)
        self.header = results.header_of(schema, table)

    def verify(self, findings: Findings) -> list[str]:
        for number, name in self.asked.items() if findings.tally["input_records"] else ():
            if number not in findings.listed("fields"):
                raise self.prepared.missing(name)
        found = results.agreed(map(schemas.loaded, findings.listed("columns")))
        if found is not None and not self.settings["schema"]:
            self.set_columns(found)
        notes: list[str] = list(_large_groups(findings))
        if lines := findings.tally["printed_lines"]:
            notes.append(f"the function printed {counted(lines, 'line')}; -v or the tasks' logs show them")
        return notes

    def merged(
        self, spec: Spec, parts: Iterable[Iterable[Piece]], runs: SortedRuns[Any]
    ) -> Iterator[Piece] | None:
        if not spec.output.ordered or len(spec.plan.reducers) == 1:
            return None
        alike = ((results.conformed_to(self._schema, piece) for piece in part) for part in parts)
        merged = merged_by_rank(Layout(in_batches=True), alike, runs)
        return (piece.rename_columns(self._schema.names) for piece in merged)
