"""One `apply`, prepared for its input: what its tasks are told, and what the driver does after the tasks."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, Iterable, Iterator, Sequence

import pyarrow as pa

from mrjob_lelb._core.options import Options
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._engine.runs import SortedRuns
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.arrow import schemas
from mrjob_lelb._io.arrow.schemas import Schema
from mrjob_lelb._io.splits import Source
from mrjob_lelb._io.writing.rows import Layout, Piece
from mrjob_lelb._kind import Alert, Findings, Setup, Work
from mrjob_lelb._report.numbers import counted, size
from mrjob_lelb._tables.apply import results
from mrjob_lelb._tables.apply.columns import Columns
from mrjob_lelb._tables.apply.settings import ADVICE_FOR_LARGE_GROUPS, Settings
from mrjob_lelb._tables.ranking import merged_by_rank

_PUSHDOWN_OBSTACLE = "the function may return any number of rows"


def work_of(kind: Any, kernel: str, sources: Sequence[Source], setup: Setup) -> Work:
    """For an `ApplyKind`."""
    columns = Columns(kind, sources, setup.files)
    table, place_of = columns.prepared.table, columns.fields.index
    result = pa.schema([columns.schema.field(place_of(number)) for number in columns.keys])
    if kind.schema is not None:
        result = pa.schema([*(key for key in result if key.name not in kind.schema.names), *kind.schema])
    settings = Settings(
        table=table.to_json(),
        fields=columns.fields,
        read=schemas.serialised(columns.schema),
        width=columns.width,
        keys=list(map(place_of, columns.keys)),
        order=[(place_of(number), modifiers) for number, modifiers in columns.order],
        declared=[place_of(number) for number in columns.fields if number in columns.declared],
        reads_all=not (kind.column_fields or table.schema),
        frames=kind.frames,
        schema="" if kind.schema is None else schemas.serialised(result),
        script=kind.script,
        shipped_name=setup.runner.script_in_tasks()[0],
        directory=os.getcwd(),
    )
    work = _Applying(
        {"job": kind.name, "keys": list(map(table.name_of, columns.keys))},
        kernel,
        columns.prepared.sources,
        Traits(shrinks=False, users_code=True, whole_keys=True),
        settings._asdict(),
        pushdown_obstacle=_PUSHDOWN_OBSTACLE,
        notes=[*_notes_on_tasks(kind, setup.options), *columns.notes],
        columns=columns,
    )
    work.set_result(result, has_only_keys=kind.schema is None)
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


@dataclass
class _Applying(Work):
    """The result's columns are known once all groups have run."""

    merges = has_late_columns = True

    columns: Columns = field(default=None)  # type: ignore[assignment]

    def set_result(self, schema: Schema, has_only_keys: bool = False) -> None:
        table = self.columns.prepared.table
        self._schema = schema
        self.layout = results.layout_of(schema, table, has_only_keys)
        self.header = results.header_of(schema, table)

    def verify(self, findings: Findings) -> list[str]:
        for number, name in self.columns.asked.items() if findings.tally["input_records"] else ():
            if number not in findings.listed("fields"):
                raise self.columns.prepared.missing(name)
        found = results.agreed(map(schemas.loaded, findings.listed("columns")))
        if found is not None and not self.settings["schema"]:
            self.set_result(found)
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
