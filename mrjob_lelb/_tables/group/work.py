"""One grouping, prepared for its input: its result's columns, and what the driver does after the tasks."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Iterable, Iterator, Mapping, Sequence

from mrjob_lelb._core.errors import LELBError
from mrjob_lelb._core.keytext import printable
from mrjob_lelb._core.traits import Traits
from mrjob_lelb._engine.runs import SortedRuns
from mrjob_lelb._engine.spec import Spec
from mrjob_lelb._io.files import Files
from mrjob_lelb._io.writing.fields import distinct_names, layout_of
from mrjob_lelb._io.writing.rows import Piece
from mrjob_lelb._kind import Findings, Work
from mrjob_lelb._tables.group.grouping import Grouping
from mrjob_lelb._tables.group.kernel import GroupKernel, shared_groups_of
from mrjob_lelb._tables.group.partial import ValueFiles, shared_groups
from mrjob_lelb._tables.preparing import Prepared
from mrjob_lelb._tables.ranking import merged_by_rank
from mrjob_lelb._tables.rows import BLOCK_BYTES

_TOP_OBSTACLE = "--top orders by an aggregate, so each reducer picks after grouping"
_COUNTING = ("count", "distinct")


def work_of(
    key: dict[str, Any], asked: Sequence[int | str], prepared: Prepared, has_header: bool, top: int | None
) -> Work:
    """`asked` are the keys' and the aggregates' fields, as the user named them."""
    table = prepared.table
    given = dict(zip(prepared.fields, asked))
    # An empty file has no header to take the names from.
    name_at = [
        table.name_of(n) if table.names or isinstance(name, int) else name
        for n, name in zip(prepared.fields, asked)
    ]
    of_aggregates = iter(name_at[len(key["keys"]) :])
    names = distinct_names(
        [
            *name_at[: len(key["keys"])],
            *(
                f"{function}_{next(of_aggregates)}" if number else function
                for function, number in key["aggregates"]
            ),
        ]
    )
    of_values = [
        [function, number]
        for function, number in key["aggregates"]
        if _counts_values(prepared, function, number)
    ]
    settings = {
        "table": table.to_json(),
        "names": names,
        "of_values": of_values,
        "in_batches": bool(table.schema),
    }
    if table.schema:
        from mrjob_lelb._io.writing.typed import typed_layout

        layout = typed_layout(_result_schema(key, prepared, names))
        settings["schema"] = layout.settings["schema"]
    else:
        types = ["text"] * len(key["keys"]) + [
            "integer" if f in _COUNTING else "number" for f, _ in key["aggregates"]
        ]
        layout = layout_of(replace(table, names=names), types)
    return _Grouping(
        key,
        "mrjob_lelb._tables.group.kernel:GroupKernel",
        prepared.sources,
        Traits(ordered=True),  # ranges keep the rows in key order, and cut a hot group by its values
        settings,
        header=table.style(names).header() if has_header or table.names else b"",
        layout=layout,
        block_bytes=BLOCK_BYTES,
        pushdown_obstacle=None if top is None else _TOP_OBSTACLE,
        outgrows_input=True,  # several reducers need ranges, however little there is to do
        notes=prepared.notes,
        prepared=prepared,
        asked=given,
    )


def _counts_values(prepared: Prepared, function: str, number: int | None) -> bool:
    """In typed input `count` counts what is not null, as in SQL. Among floats it leaves out NaN too."""
    if function != "count" or not number or not prepared.table.typed:
        return False
    own = prepared.arrow_field(number)
    return own is None or not str(own.type).endswith(("float", "double"))


def _result_schema(key: Mapping[str, Any], prepared: Prepared, names: Sequence[str]) -> Any:
    import pyarrow as pa
    from pyarrow import types

    def type_of(function: str, number: int) -> Any:
        if function in _COUNTING:
            return pa.int64()
        name, kind = (own := prepared.arrow_field(number)).name, own.type
        if function in ("sum", "mean") and types.is_temporal(kind) and not types.is_duration(kind):
            raise LELBError(f"{prepared.where}: the column {name!r} is {kind}, which has no {function}")
        is_exact = (
            types.is_integer(kind)
            or types.is_decimal(kind)
            or types.is_temporal(kind)
            or types.is_boolean(kind)
        )
        if function == "mean" or not is_exact:
            return pa.float64()
        if function != "sum" or types.is_duration(kind):
            return kind
        if types.is_decimal(kind):
            return pa.decimal256(76, kind.scale) if kind.precision > 38 else pa.decimal128(38, kind.scale)
        return pa.int64()

    fields = [
        *map(prepared.arrow_field, key["keys"]),
        *(pa.field("", type_of(*each)) for each in key["aggregates"]),
    ]
    return pa.schema([each.with_name(name) for each, name in zip(fields, names)])


@dataclass
class _Grouping(Work):
    """The driver finishes the groups that reducers shared, and picks the top from theirs."""

    prepared: Prepared | None = None
    asked: Mapping[int, int | str] = field(default_factory=dict)  # how the user named each field

    def settled(self, spec: Spec, files: Files, pending: str) -> Mapping[int, Piece]:
        grouping, top = Grouping(self.key, self.settings), spec.limit.stop if spec.limit.ranked else None
        cells = GroupKernel.load_twin(replace(spec, code=spec.code._replace(twin="stdlib"))).Cells(grouping)
        rows = {
            shared_groups_of(spec)[whole.group]: cells.finished_group(whole, ValueFiles(files, pending), top)
            for whole in shared_groups(grouping, files, pending)
        }
        return rows if top is None else {unit: row.as_piece() for unit, row in rows.items()}

    def merged(
        self, spec: Spec, parts: Iterable[Iterable[Piece]], runs: SortedRuns[Any]
    ) -> Iterator[Piece] | None:
        return merged_by_rank(self.layout, parts, runs) if spec.limit.ranked else None

    def verify(self, findings: Findings) -> list[str]:
        if not (self.prepared and findings.tally["input_records"]):
            return []
        for number, name in self.asked.items():
            if number not in findings.listed("fields"):
                raise self.prepared.missing(name)
        notes = []
        for number, is_number in Grouping(self.key, self.settings).inputs:
            shown = printable(str(self.asked[number]))
            if is_number and number not in findings.listed("numbers"):
                notes.append(f"field {shown} has no number in any row")
            elif is_number and number in findings.listed("digits"):
                notes.append(
                    f"some values of field {shown} have digits but are no number; they were left out"
                )
        return notes
